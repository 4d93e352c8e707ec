"""Growth that no call of malloc shows, and growth that only the collector hides."""

import array
import ctypes
import gc
import mmap
import sys
import types
import unittest
from unittest import mock

from support import COMMAND, LoopTest, load_meters, need


class Fit:
    def __init__(self, size):
        self.data, self.objective = bytes(size), self.residual

    def residual(self):
        return 0


class Reserves(LoopTest):
    def test_a_buffer_that_fills_is_named_with_its_line_and_variable(self):
        state = types.SimpleNamespace()
        state.replay = mmap.mmap(-1, 1 << 28)
        (cause,) = self.causes_of(lambda i: state.replay.write(b"x" * 600))
        self.assert_cause(cause, "state.replay = mmap.mmap(-1, 1 << 28)", "mmap `state.replay`")
        self.assertAlmostEqual(cause["per_iteration"], 600)

    def test_a_gauge_with_a_capacity(self):
        used = array.array("q", [0])

        def step(i):
            used[0] += 10

        result = self.run_loop(step, gauges={"pool": (lambda: used[0], 300)})
        self.assertEqual((result["reason"], used[0]), ("capacity", 280))
        for wrong, error in (
            ((len, 0), ValueError),
            ((len, "1M"), ValueError),
            ((1, 2), TypeError),
        ):
            with self.assertRaisesRegex(error, "gauge 'pool'"):
                self.run_loop(step, gauges={"pool": wrong})

    def with_tensors_at(self, address):
        class UntypedStorage:
            def __init__(self, size, device):
                self.data_ptr = lambda: address

        torch = types.SimpleNamespace(UntypedStorage=UntypedStorage)
        return mock.patch.dict(sys.modules, torch=torch)

    def test_tensors_from_a_private_allocator_must_lie_in_counted_pages(self):
        arena = mmap.mmap(-1, 1 << 24)
        with self.with_tensors_at(ctypes.addressof(ctypes.c_char.from_buffer(arena)) + 4096):
            self.assert_clean(lambda i: None, quick=True)
            with mock.patch.dict("os.environ", LEAKLOOP_SKIP_METERS="touched"):
                result = self.run_loop(lambda i: None)
        self.assertEqual(result["reason"], "blind")
        self.assertIn("PyTorch takes its tensors from an allocator of its own", result["message"])


class Collector(LoopTest):
    def switch_off(self):
        gc.disable()
        self.addCleanup(gc.enable)

    def test_cycles_are_leaks_in_a_program_that_has_switched_it_off(self):
        self.switch_off()
        for has_frozen in (False, True):
            if has_frozen:
                gc.freeze()
                self.addCleanup(gc.unfreeze)
            with self.subTest(has_frozen=has_frozen):
                (cause,) = self.causes_of(lambda i: Fit(100), quick=True)
                self.assertEqual(cause["holder"]["kind"], "cycle")
                self.assert_clean(lambda i: [bytes(100), (i, 0.5 * i)])
                self.assertFalse(gc.isenabled())
                self.assertEqual((gc.garbage, gc.get_debug()), ([], 0))

    def test_also_by_its_threshold_or_in_the_first_step(self):
        self.addCleanup(gc.set_threshold, *gc.get_threshold())
        self.assert_leaks(lambda i: (gc.set_threshold(0), Fit(100)), quick=True)

    def test_not_if_it_collects_by_hand(self):
        self.switch_off()
        for generation in (1, 2):

            def step(i, generation=generation):
                Fit(100)
                if i % 50 == 49:
                    gc.collect(generation)

            self.assert_clean(step)

    def test_much_garbage_is_a_remark_and_a_little_is_not(self):
        result = self.assert_clean(lambda i: Fit(800_000), quick=True)
        (remark,) = result["remarks"]
        self.assertEqual(remark["kind"], "collected_garbage")
        self.assertRegex(remark["text"], r"leaves 78\d KiB .*Fit objects, test_hidden.py:\d+")
        self.assertLessEqual(result["iterations"], 8)
        self.assertEqual(self.assert_clean(lambda i: Fit(2000))["remarks"], [])

    def test_pytest_shows_the_remarks_of_tests_that_pass(self):
        test = """
            def test_fit():
                ring = [bytes(500_000)]
                ring.append(ring)
        """
        command = (sys.executable, "-m", "pytest", "--leakloop-all", self.write("test_it.py", test))
        output = self.execute(COMMAND, "run", "--", *command, status=0)
        self.assertRegex(
            output, r"leakloop: remark on .*test_fit.*: each iteration leaves 4\d\d KiB"
        )


if __name__ == "__main__":
    need("pytest")
    load_meters()
    unittest.main()
