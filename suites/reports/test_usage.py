"""Help, the man page and bad command lines. MAN_PAGE is the page's source."""

import os
import re
import shlex
import unittest
from pathlib import Path

from made_up import clean, write
from report_case import CLEAN, ERROR, ReportCase

MAN_PAGE = os.environ["MAN_PAGE"]
COMMANDS = ["", "audit", "watch", "run", "report", "history"]
COMMANDS += ["history record", "history report", "history prune"]


class Usage(ReportCase):
    def helps(self):
        return [self.leakloop(*each.split(), "--help", status=CLEAN) for each in COMMANDS]

    def test_the_man_page_has_exactly_the_flags_of_the_help(self):
        def flags(text):
            return set(re.findall(r"(?m)^(?:  |\.BI? )(--[a-z-]+)", text))

        page = Path(MAN_PAGE).read_text().replace("\\-", "-")
        self.assertEqual(flags(page) | {"--help", "--version"}, flags("\n".join(self.helps())))

    def test_the_man_page_renders_without_warnings(self):
        page, warnings = self.finish(self.start("man", "--warnings", "-l", MAN_PAGE), 0)
        self.assertEqual(warnings, "")
        self.assertIn("EXAMPLES", page)

    def test_every_help_has_examples_and_those_of_reports_work(self):
        for folder in "results", "main-results", "shard1", "shard2":
            write(self.scratch / folder, clean("a"))
        for text in self.helps():
            examples = re.findall(r"(?m)^  leakloop (.*)", text.partition("Example")[2])
            self.assertTrue(examples, text)
            for example in examples:
                if not example.startswith(("run", "watch", "audit")):
                    self.leakloop(*shlex.split(example), status=CLEAN)

    def test_a_bad_command_line_is_explained_and_changes_nothing(self):
        write(self.scratch / "r", clean("a"))
        self.record(1, clean("a"))
        before = {path: path.read_bytes() for path in self.scratch.rglob("*") if path.is_file()}
        for line, cause in (
            ("report", "no folder"),
            ("report r --pdf x", "'--pdf' is not an option"),
            ("report r --html", "--html needs a value"),
            ("report r --baseline --github", "--baseline needs a value"),
            ("report r --html a --html b", "given twice"),
            ("report r --html a --junit a", "another report"),
            ("report r --html r/a.json", "like a result file"),
            ("report r --peak-margin 20", "needs a --baseline"),
            ("report r --baseline r --peak-margin much", "must be a percentage"),
            ("history", "Usage"),
            ("history forget", "'forget' is not an action"),
            ("history report h.db --html ./h.db", "the history itself"),
            ("history report h.db r", "one history file"),
            ("history record h.db r", "give --commit"),
            ("history record r --commit c", "a history file and a folder"),
            ("history record r r --commit c", "not a regular file"),
            ("history record h.db r --commit c --date 01/02/2025", "like 2025-03-01"),
            ("history record h.db r --commit c --date 01-02-03", "like 2025-03-01"),
            ("history record h.db r --commit c --date 2025-02-30", "like 2025-03-01"),
            ("history prune h.db", "give --keep-days"),
            ("history prune h.db --keep-days 0", "from 1"),
            ("history prune h.db --keep-days 1y", "whole number"),
            ("history prune h.db --keep-days 0 --lane typo", "no lane 'typo'"),
        ):
            with self.subTest(line):
                self.assertIn(cause, self.leakloop(*line.split(), status=ERROR))
        after = {path: path.read_bytes() for path in self.scratch.rglob("*") if path.is_file()}
        self.assertEqual(after, before)

    def test_help_is_a_command_too(self):
        for each, expected in zip(COMMANDS, self.helps(), strict=True):
            self.assertEqual(self.leakloop("help", *each.split(), status=CLEAN), expected)

    def test_a_report_takes_a_single_file(self):
        first, _ = sorted(self.folder(clean("a"), clean("b")).iterdir())
        self.assertEqual(self.report(first, status=CLEAN).categories, {"a": "Clean"})

    def test_a_flag_after_the_command_gets_a_hint_unless_dashes_came_first(self):
        hint = "--horizon comes after the command"
        self.assertIn(hint, self.leakloop("run", "true", "--horizon=9", status=ERROR))
        self.assertNotIn(hint, self.leakloop("run", "--", "true", "--horizon=9", status=ERROR))

    def test_a_report_can_go_to_standard_output(self):
        said = self.leakloop("report", self.folder(clean("a")), "--markdown=/dev/stdout", status=0)
        self.assertIn("leakloop: clean\n\n1 loop", said)


if __name__ == "__main__":
    unittest.main()
