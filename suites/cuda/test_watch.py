"""A watched program on the stand-ins, with the model of CuPy for a pool."""

import unittest

from support import SOURCE, WatchTest

PROGRAM = """
    import atexit, ctypes, os
    driver = ctypes.CDLL("libcuda.so.1")
    driver.stand_in_refuse_subscribers(int(os.environ["REFUSAL"]))
    # The first to be registered is the last to run, after the watch has ended.
    atexit.register(lambda: print("waits:", driver.stand_in_calls_that_may_wait()))
    import cupy
    cupy.cuda.runtime.malloc(1)
    kept = []

    def step():
        {}

    for i in range(100):
        step()
        if i == 1:
            print("training goes on", flush=True)
"""
BROKEN, TAKEN = 999, 39


class Watch(WatchTest):
    def watch_step(self, step, refusal, status):
        packages = SOURCE / "fixtures/gpu/stand_in/site-packages"
        program = PROGRAM.format(step)
        return self.watch(
            program, "--step", "step", status=status, PYTHONPATH=packages, REFUSAL=refusal
        )

    def why_not_measured(self, result):
        return {each["meter"]: each["why"] for each in result["not_measured"]}["cuda"]

    def test_it_makes_no_call_that_may_wait_for_the_device(self):
        result = self.watch_step("cupy.ndarray(4096)", 0, status=0)
        self.assertIn("cuda", [each["meter"] for each in result["meters"]])
        self.assertIn("waits: 0", self.output)

    def test_a_refusal_is_said_at_once_and_the_pool_gives_the_verdict(self):
        for step, status in (("cupy.ndarray(4096)", 0), ("kept.append(cupy.ndarray(4096))", 1)):
            result = self.watch_step(step, BROKEN, status)
            self.assertLess(self.output.index("error 999"), self.output.index("training goes on"))
            self.assertIn("error 999", self.why_not_measured(result))
            self.assertEqual(
                [each["meter"] for each in result["findings"]], ["gauge:cupy:0"] * status
            )

    def test_without_a_pool_in_use_it_is_an_error_unless_the_host_leaks(self):
        self.assertEqual(self.watch_step("pass", BROKEN, status=2)["reason"], "blind")
        result = self.watch_step("kept.append(bytearray(5000))", BROKEN, status=1)
        self.assertIn("error 999", self.why_not_measured(result))

    def test_code_on_the_cpu_may_have_used_a_profiler(self):
        self.assertIn("profiler", self.why_not_measured(self.watch_step("pass", TAKEN, status=0)))


if __name__ == "__main__":
    unittest.main()
