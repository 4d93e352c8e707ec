"""From a bad night to the bad commit. SPECIMEN is a test."""

import os
import shlex
import unittest
from pathlib import Path

from report_case import CLEAN, COMMAND, ERROR, LEAK, ReportCase

SPECIMEN = os.environ["SPECIMEN"]
CANNOT_TELL = 125
GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "leakloop tests" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "" for who in ("AUTHOR", "COMMITTER")},
    "PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}",
}


class Bisecting(ReportCase):
    def shell(self, script):
        return self.finish(self.start("sh", "-ec", script, **GIT), 0)[0].strip()

    def commit(self, *actions):
        """The test of that commit begins with an old leak, and stops at any failure."""
        steps = [f"{shlex.quote(SPECIMEN)} {each}\n" for each in ("leak", *actions)]
        (self.scratch / "my tests").write_text("ulimit -c 0\n" + "".join(steps))
        return self.shell("git add 'my tests'; git commit -qm. --allow-empty; git rev-parse HEAD")

    def night(self, commit, status):
        baseline = ["--baseline", "known"] if (self.scratch / "known").exists() else []
        run = ["run", "--results", commit, *baseline, "--horizon=200", "--", "sh", "-e", "my tests"]
        self.leakloop(*run, status=status)
        self.leakloop("history", "record", "h.db", commit, "--commit", commit, status=CLEAN)

    def test_the_printed_command_passes_a_crash_and_an_older_leak(self):
        self.shell("git init -q")
        self.leakloop("run", "--results", "known", SPECIMEN, "leak", status=LEAK)
        name = shlex.quote("it's $1")
        self.night(self.commit(f"{name}+0"), CLEAN)
        for actions in "abort", f"{name}+0", f"{name}+0 abort", "exit=1", f"{name}+0":
            self.commit(actions)
        guilty = self.commit(f"{name}+40")
        self.commit("abort")
        self.night(self.commit(f"{name}+40"), LEAK)
        command = self.nightly(status=LEAK).facts("it's $1")["To find the commit"]
        self.assertIn("--horizon=200", command)
        self.assertIn(f"{guilty} is the first bad commit", self.shell(command))

    def test_the_status_says_only_what_is_sure(self):
        for actions, status in (
            ("clean", CLEAN),
            ("leak", LEAK),
            ("leak abort", LEAK),
            ("clean abort", CANNOT_TELL),
            ("clean exit=1", CANNOT_TELL),
            ("late", CANNOT_TELL),
            ("", CANNOT_TELL),
        ):
            with self.subTest(actions):
                self.leakloop("run", "--bisect", SPECIMEN, *actions.split(), status=status)
        self.leakloop("run", "--bisect", "./not-built", status=CANNOT_TELL)
        self.leakloop("run", "--bisect", "--horizon", "far", SPECIMEN, status=CANNOT_TELL)

    def test_only_the_loops_that_match_are_judged_or_stored(self):
        only = ["run", "--results", "r", "--only"]
        self.leakloop(*only, "cle", SPECIMEN, "leak", "clean", status=CLEAN)
        self.assertEqual(self.report("r", status=CLEAN).categories, {"clean": "Clean"})
        self.leakloop(*only, "^l*k$", SPECIMEN, "leak", "clean", status=LEAK)
        said = self.leakloop(*only, "typo", SPECIMEN, "clean", status=ERROR)
        self.assertIn("no loop that matches 'typo'", said)


if __name__ == "__main__":
    unittest.main()
