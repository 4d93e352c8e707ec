"""Which deaths a known leak or a shell may not hide. SPECIMEN and SIGNALLING are tests."""

import os
import shlex
import unittest
from signal import SIGALRM, SIGPIPE, SIGTERM, SIGXCPU

from report_case import CLEAN, ERROR, LEAK, ReportCase

SPECIMEN, SIGNALLING = os.environ["SPECIMEN"], os.environ["SIGNALLING"]


class Deaths(ReportCase):
    def shell(self, script):
        return "sh", "-c", "ulimit -c 0; " + script.replace("specimen", shlex.quote(SPECIMEN))

    def judge(self, *command, status):
        """The loop named "leak" is known."""
        folder, baseline = self.folder(), ["--baseline", self.scratch / "main"]
        if not baseline[1].exists():
            self.leakloop("run", "--results", "main", SPECIMEN, "leak", status=LEAK)
        self.leakloop("run", "--results", folder, *baseline, "--", *command, status=status)
        return self.report(folder, *baseline, status=status).terminal

    def test_a_shell_does_not_hide_a_test_that_ends_before_its_first_loop(self):
        for number in SIGTERM, SIGALRM, SIGXCPU, SIGPIPE:
            script = self.shell(f"specimen raise={number:d}; specimen leak")
            self.assertIn("was killed", self.judge(*script, status=ERROR))
        script = self.shell("specimen exit=1; specimen leak")
        self.assertIn("the shell that had started it went on", self.judge(*script, status=ERROR))

    def test_a_shell_does_not_hide_the_end_of_a_process_that_ran_loops(self):
        for ending in "abort", f"raise={SIGTERM:d}", f"raise={SIGPIPE:d}":
            script = self.shell(f"specimen clean {ending} | cat")
            self.assertIn("ran loops was killed", self.judge(*script, status=ERROR))
        self.judge(*self.shell("specimen leak exit=1 | cat"), status=ERROR)

    def test_a_script_may_end_or_test_other_programs(self):
        script = "yes | head -n 1; false; sleep 60 & kill $!; wait; specimen leak"
        self.judge(*self.shell(script), status=CLEAN)

    def test_a_test_may_stop_its_helper(self):
        self.judge(SPECIMEN, "leak", "fork", f"raise={SIGTERM:d}", "join", status=CLEAN)

    def test_a_pool_may_stop_a_worker_that_ran_loops_but_not_lose_one(self):
        self.judge(SPECIMEN, "fork", "clean", f"raise={SIGTERM:d}", "join", status=CLEAN)
        self.judge(SPECIMEN, "fork", "clean", "abort", "join", status=ERROR)

    def test_check_may_expect_a_signal(self):
        self.judge(SIGNALLING, status=CLEAN)


if __name__ == "__main__":
    unittest.main()
