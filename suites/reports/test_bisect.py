"""From a bad night to the bad commit. SPECIMEN is a test."""

import os
import re
import shlex
import unittest
from pathlib import Path
from urllib.parse import unquote

from made_up import cause, caused, clean, leak, line, outcome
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

    def commands(self, start, status=LEAK):
        """Those of the nightly, which are the same in the terminal, Markdown and annotations."""
        reports = self.nightly(status=status)
        found = re.findall(rf"(?m): ({start}.*)$", reports.terminal)
        self.assertEqual(re.findall(rf"(?m)```text\n +({start}.*)\n +```", reports.markdown), found)
        annotations = unquote("\n".join(reports.annotations))
        self.assertEqual(re.findall(rf"(?m): ({start}.*)$", annotations), found)
        return found

    def test_a_bug_has_one_line_for_the_loop_that_tells_most(self):
        other = cause(key="held other", at=line("/ci/other.py", 3, "other.append(x)"))
        self.record(1, *map(clean, ("late", "two bugs", "early")), outcome())
        self.record(2, clean("late"), caused("two bugs", other), clean("early"), outcome())
        rest = caused("two bugs", cause(), other), caused("early", cause(8)), outcome()
        self.record(3, clean("late"), *rest)
        for night in 4, 5:
            self.record(night, caused("late"), *rest)
        command = "git bisect start {} && git bisect run leakloop run --bisect --only {} -- ./tests"
        self.assertCountEqual(
            self.commands("git bisect"),
            [command.format("c3 c2", "'^early$'"), command.format("c2 c1", "'^two bugs$'")],
        )

    def test_the_nights_command_reaches_the_shell_as_it_was(self):
        words = [
            "",
            "it's",
            "a\nb\\x0a 100%",
            "-\t'",
            "##[x]",
            "$(x) `y` !z *",
            "\u202e損",
            "x" * 900,
        ]
        for night, make in (1, clean), (2, leak):
            self.record(night, make("a"), outcome() | {"command": words})
        (command,) = self.commands("git bisect")
        echoed = self.shell("git() { printf '%s|' \"$@\"; }; " + command)
        self.assertEqual(echoed.partition("|--|")[2].split("|")[:-1], words)

    def test_markdown_has_no_part_of_a_command(self):
        for night, make in (1, clean), (2, leak):
            self.record(night, make("a"), outcome(command="x" * 3000))
        reports = self.nightly(status=LEAK)
        self.assertNotIn("git bisect", reports.markdown)
        self.assertIn("too long for here", reports.markdown)
        self.assertIn("x" * 3000, reports.facts("a")["To find the commit"])

    def test_the_printed_command_forgets_a_retired_loop_in_its_lane(self):
        names = "it's $1", "--flag", "a\nb"
        for lane in "gcc 12", "clang":
            self.record(1, clean("stays"), *map(leak, names), lane=lane)
            self.record(2, clean("stays"), lane=lane)
        commands = self.commands("leakloop history prune")
        self.assertEqual(len(commands), 6)
        self.shell(commands[0])
        self.assertEqual(self.commands("leakloop history prune"), commands[1:])
        self.shell("\n".join(commands[1:]))
        self.nightly(status=CLEAN)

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
