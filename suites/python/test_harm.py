"""What the searches of `leakloop watch` do to a program with threads, signals and forks."""

import re
import sys
import unittest

from support import COMMAND, SOURCE, WatchTest

BUSY = SOURCE / "suites/python/specimens/busy_program.py"
STEP = ("--step", "step")


def printed(output):
    return re.findall(r"^(?:digests|faults|swallowed) .*", output, re.MULTILINE)


class Stress(WatchTest):
    def test_a_busy_program_prints_what_it_does_in_a_plain_run(self):
        for seed in range(4):
            with self.subTest(seed=seed):
                command = (sys.executable, "-B", "-W", "ignore", BUSY, seed)
                plain = printed(self.execute(*command, status=0))
                self.assertEqual(plain[1:], ["faults []", "swallowed 0"])
                watch = (COMMAND, "watch", *STEP, "--")
                self.message = self.execute(*watch, *command, status=1)
                self.assertEqual(printed(self.message), plain)
                self.assertRegex(self.message, r"interrupted [1-9]")
                self.assertNotIn("no longer reach", self.message)
                line = "kept.append(Thing([bytes(4000), Touchy()]))"
                self.assert_cause(self.results()[-1]["causes"][0], line, "`kept` holds")


class Signals(WatchTest):
    def test_a_librarys_handler_gets_its_exception_through(self):
        for handler in ("def stop(number, frame):", "def stop(number, frame):\n    del frame"):
            with self.subTest(handler):
                self.write(
                    "site-packages/trainer.py",
                    f"import signal, sys\nraised = []\n{handler}\n"
                    "    if '_holders' in sys._getframe(1).f_code.co_filename and not raised:\n"
                    "        raised.append(1)\n"
                    "        raise RuntimeError('preempted')\n"
                    "signal.signal(signal.SIGALRM, stop)\n",
                )
                text = """
                    import signal, trainer
                    kept = []
                    def step(): kept.append(bytes(4000))
                    signal.setitimer(signal.ITIMER_REAL, 5e-5, 5e-5)
                    for _ in range(300):
                        try: step()
                        except RuntimeError: print("saved a checkpoint")
                    signal.setitimer(signal.ITIMER_REAL, 0)
                """
                path = self.scratch / "site-packages"
                result = self.watch(text, *STEP, status=1, PYTHONPATH=path)
                self.assertEqual(self.output.count("saved a checkpoint"), 1)
                self.assertIn("`kept` holds", result["causes"][0]["holder"]["text"])


class Forks(WatchTest):
    def test_a_child_that_is_searched_does_not_copy_its_parents_objects(self):
        text = """
            import os
            records = [{"id": each, "box": [each * 0.5]} for each in range(300_000)]
            kept = []
            def step(): kept.append(bytes(4000))
            def copied():
                with open("/proc/self/smaps_rollup") as file:
                    return next(int(line.split()[1]) for line in file if "Private_Dirty" in line)
            step()
            if os.fork() == 0:
                for _ in range(100): step()
                print("copied", copied() >> 10, flush=True)
                os._exit(0)
            os.wait()
        """
        _, child = self.watch(text, *STEP, status=1)
        self.assertIn("`kept` holds", child["causes"][0]["holder"]["text"])
        # The records take 110 MiB.
        self.assertLess(int(re.search(r"copied (\d+)", self.output)[1]), 30)


class Sizes(WatchTest):
    def test_a_bound_counts_beside_gibibytes_of_shared_memory(self):
        text = """
            import collections, mmap, os
            file = os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR)
            os.ftruncate(file, 1 << 24)
            flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
            maps = [mmap.mmap(file, 1 << 24, flags=flags) for _ in range(560)]
            replay = collections.deque(maxlen=100_000)
            def step(): replay.append(bytes(4000))
            for _ in range(200): step()
        """
        result = self.watch(text, *STEP, status=0)
        self.assertIn("declared bound", self.remarks_of(result)["bounded_growth"])

    def test_lost_memory_does_not_pass_where_a_thread_runs_and_nothing_can_be_copied(self):
        text = """
            import ctypes, hashlib, threading, time
            libc = ctypes.CDLL(None)
            libc.malloc.restype = ctypes.c_void_p
            assert libc.mlock(ctypes.c_void_p(libc.malloc(4096)), 1) == 0
            data, losses = bytes(1 << 18), []
            def digest():
                while True: hashlib.sha256(data)
            threading.Thread(target=digest, daemon=True).start()
            def step(): {}
            for _ in range(100):
                step()
                time.sleep(0.001)
        """
        self.watch(text.format("libc.free(ctypes.c_void_p(libc.malloc(100)))"), *STEP, status=0)
        self.watch(text.format("libc.malloc(100)"), *STEP, status=3)
        self.assertIn("no telling whether they are lost: other threads", self.output)
        self.watch(text.format("losses.append(time.time())"), *STEP, status=0)


if __name__ == "__main__":
    unittest.main()
