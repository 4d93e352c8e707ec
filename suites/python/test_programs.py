"""Whole scripts: how they are started, and how they exit."""

import sys
import unittest

from support import COMMAND, PACKAGE_PATH, SOURCE, LoopTest

METERS = {
    "LD_PRELOAD": COMMAND.parent / "libleakloop.so.0",
    "PYTHONMALLOC": "malloc",
    "PYTHONPATH": PACKAGE_PATH,
}


class Programs(LoopTest):
    def script(self, *lines):
        return self.write("script.py", "\n".join(["import leakloop", *lines]))

    def run_directly(self, *lines, status, **variables):
        """Without `leakloop run`, whose own status would cover for the script's."""
        return self.execute(
            sys.executable, self.script(*lines), status=status, **METERS | variables
        )

    def test_the_command_makes_the_package_work(self):
        script = self.script("kept = []", "for i in leakloop.loop('x'): kept.append(str(i))")
        output = self.execute(COMMAND, "run", "--", sys.executable, script, status=1)
        self.assertEqual(output.count("`kept` holds"), 1, output)
        self.assertIn("    script.py:3  for i in", output)

    def test_the_example(self):
        command = [COMMAND, "run", "--", sys.executable, SOURCE / "examples/running_loss.py"]
        self.assertIn("`total` holds a chain of Value", self.execute(*command, status=1))
        self.execute(*command, "fixed", status=0)

    def test_the_status_is_the_verdict(self):
        self.run_directly("for _ in leakloop.loop('x'): pass", status=0)
        self.run_directly("for _ in leakloop.loop('x', time_limit=1e-9): pass", status=3)
        self.run_directly("for _ in leakloop.loop('x', iterations=1): pass", status=2)

    def test_a_loop_that_is_left_early_fails_the_script(self):
        for lines in (
            ["for _ in leakloop.loop('x'): break"],
            ["kept = leakloop.loop('x')", "for _ in kept: break", "raise SystemExit(0)"],
            ["for _ in zip(leakloop.loop('x'), range(5)): pass"],
            ["for _ in zip([], leakloop.loop('x')): pass"],
            ["kept = leakloop.loop('x')", "next(kept)"],
            ["leakloop.loop('x')"],
            ["try:", "  for _ in leakloop.loop('x'): 1 / 0", "except Exception: pass"],
        ):
            with self.subTest(lines):
                output = self.run_directly(*lines, status=2)
                self.assertRegex(output, "left before it had a verdict|was never run")

    def test_the_script_still_runs_to_its_end(self):
        output = self.run_directly(
            "import atexit",
            "atexit.register(print, 'the last words')",
            "kept = leakloop.loop('first')",
            "for _ in kept: break",
            "for _ in leakloop.loop('second'): pass",
            status=2,
        )
        self.assertIn("the last words", output)
        self.assertEqual([each["reason"] for each in self.results()], ["left_early", "flat"])

    def test_a_leak_on_another_thread_fails_the_script(self):
        self.run_directly(
            "import threading",
            "kept = []",
            "threading.Thread(target=lambda: kept.extend(map(str, leakloop.loop('x')))).start()",
            status=1,
        )

    def test_a_forked_child_does_not_answer_for_the_loop(self):
        self.run_directly(
            "import os, sys",
            "for i in leakloop.loop('x'):",
            "  if i == 0 and os.fork() == 0: sys.exit(0)",
            "  if i == 0: assert os.wait()[1] == 0",
            status=0,
        )

    def test_plain_python_says_in_one_line_what_to_run(self):
        self.script("for _ in leakloop.loop('x'): pass")
        output = self.execute(sys.executable, "script.py", "a b", status=2, PYTHONPATH=PACKAGE_PATH)
        self.assertRegex(output.splitlines()[-1], r"leakloop run -- python\S* script.py 'a b'$")

    def test_pymalloc_is_an_error_and_no_pass(self):
        lines = ["kept = [0] * 5000", "for i in leakloop.loop('x'): kept[i] = i * 0.5"]
        output = self.run_directly(*lines, status=2, PYTHONMALLOC="pymalloc")
        self.assertIn("PYTHONMALLOC=malloc", output)
        self.assertEqual(self.results()[0]["reason"], "blind")

    def test_the_debug_allocator_is_kept_and_seen(self):
        script = self.script("kept = []", "for i in leakloop.loop('x'): kept.append(str(i))")
        command = [COMMAND, "run", "--", sys.executable, "-X", "dev", script]
        self.assertIn("`kept` holds", self.execute(*command, status=1, PYTHONMALLOC="debug"))

    def test_a_restart_gives_the_environment_that_the_command_gives(self):
        script = self.script(
            "import os",
            "if not leakloop._library.is_loaded():",
            "  from leakloop._launch import restart_with_meters",
            "  restart_with_meters()",
            "for _ in leakloop.loop('x'): pass",
            "own = 'LEAKLOOP_RUN', 'LEAKLOOP_RESTARTED', 'LEAKLOOP_FLAGGED'",
            "with open('environment', 'w') as out:",
            "  print(sorted(each for each in os.environ.items() if each[0] not in own), file=out)",
        )
        self.write("known.supp", "leak:nothing")
        relative = {"LEAKLOOP_RESULTS": "results", "LEAKLOOP_SUPPRESSIONS": "known.supp"}
        seen = []
        for launcher in [], [COMMAND, "run", "--"]:
            command = [*launcher, sys.executable, script]
            self.execute(*command, status=0, PYTHONPATH=PACKAGE_PATH, **relative)
            seen.append((self.scratch / "environment").read_text())
        self.assertEqual(seen[0], seen[1])
        self.assertIn(str(self.scratch.resolve() / "known.supp"), seen[0])

    def test_a_restart_that_does_not_help_is_not_repeated(self):
        script = self.script("import leakloop._launch as launch", "launch.restart_with_meters()")
        output = self.execute(sys.executable, script, status=1, PYTHONPATH=PACKAGE_PATH)
        self.assertIn("could not be preloaded", output)

    def test_the_worst_failure_sets_the_status(self):
        for first, second, status in (
            ("inconclusive", "leak", 1),
            ("leak", "inconclusive", 1),
            ("leak", "error", 2),
            ("error", "inconclusive", 2),
        ):
            self.run_directly(
                "from leakloop._register import register",
                "for _ in leakloop.loop('x'): pass",
                f"register.add_failure(leakloop.LeakError('a', {first!r}))",
                f"register.add_failure(leakloop.LeakError('b', {second!r}))",
                status=status,
            )

    def test_the_rank_is_a_label(self):
        self.run_directly("for _ in leakloop.loop('x'): pass", status=0, RANK=3, WORLD_SIZE=4)
        self.assertEqual(self.results()[0]["labels"], {"rank": "3"})


class SlowLoops(LoopTest):
    SCRIPT = """
        import os, time, leakloop
        kept = []
        {preparation}
        for i in leakloop.loop("slow", time_limit=8):
            kept.append(bytes(1000))
            time.sleep({{8: 5, 30: 3}}.get(i, 0))
    """

    def output(self, preparation=""):
        script = self.write("slow.py", self.SCRIPT.format(preparation=preparation))
        return self.execute(COMMAND, "run", "--", sys.executable, script, status=3)

    def test_a_log_shows_progress_and_then_the_suspect_with_its_holder(self):
        self.assertRegex(self.output(), r"running +\d+ of at most 4096, \d+ s  slow\n")
        site = self.results()[0]["suspects"][0]["sites"][0]
        self.assertEqual(self.own_line(site), "kept.append(bytes(1000))")
        self.assertIn("`kept` holds a growing list", site["holder"]["text"])

    def test_a_captured_stream_gets_no_progress(self):
        self.output("os.dup2(os.open('captured', os.O_CREAT | os.O_WRONLY), 2)")
        captured = (self.scratch / "captured").read_text()
        self.assertIn("INCONCLUSIVE", captured)
        self.assertNotIn("running", captured)


if __name__ == "__main__":
    unittest.main()
