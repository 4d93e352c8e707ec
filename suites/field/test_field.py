"""The runner of ci/field, on programs that need nothing installed. COMMAND is leakloop."""

import contextlib
import dataclasses
import io
import os
import re
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

if sys.version_info < (3, 11):  # noqa: UP036
    print("The runner needs Python 3.11, which ci/field installs for it.")
    sys.exit(77)

import install
import judge
import rows
import run
import tools
from rows import Case

LOOP = """
import probe
kept = []
def step():
    block = bytearray(1000)
    kept[:] = [block]
    return 7
probe.repeat(step)
"""
LEAK = {"edit": ["kept[:] = [block]", "kept.append(block)"], "grows": 1100}
LEAK |= {"fix": r"kept\.append", "holder": "`kept`"}

SUITE = """
import pytest
kept, runs = [], []
def test_healthy():
    bytearray(1000)
def test_leaks():
    kept.append(bytearray(1000))
def test_counts():
    runs.append(0)
    assert len(runs) == 1
@pytest.mark.skip
def test_skipped(): ...
"""


class Runner(unittest.TestCase):
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.home / "loop.py").write_text(LOOP)
        (self.home / "test_suite.py").write_text(SUITE)
        (self.home / "bin").mkdir()
        (self.home / "bin/python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        (self.home / "bin/python").chmod(0o755)
        leakloop = Path(os.environ["COMMAND"]).resolve().parent
        for module, changes in {
            install: {"conda": lambda _: self.home, "HOME": self.home, "FIXTURES": self.home},
            tools: {"LEAKLOOP": leakloop},
            run: {"HOME": self.home, "ROOT": self.home},
        }.items():
            self.enterContext(mock.patch.multiple(module, **changes))

    def main(self, cases, *arguments, status):
        printed = io.StringIO()
        with (
            mock.patch.object(run, "read_cases", lambda: cases),
            mock.patch.object(sys, "argv", ["field", *arguments]),
            contextlib.redirect_stdout(printed),
        ):
            self.assertEqual(run.main(), status, printed.getvalue())
        return re.sub(" +", " ", printed.getvalue())

    def loop(self, name="leaks/row/healthy", **settings):
        return Case(name, "loop", **{"source": "loop.py"} | settings)

    def test_right_rows_pass_and_are_summed_up(self):
        cases = [self.loop(), self.loop("leaks/row/leaking", **LEAK)]
        table = self.main(cases, "--tool", "leakloop", "--tool", "truth", status=0)
        self.assertRegex(table, r"healthy leakloop healthy clean no [\d.]+ s .*x right")
        self.assertRegex(table, r"leaking leakloop leaks 1,100 B leak yes first .* right")
        self.assertRegex(table, r"leaking truth leaks 1,100 B leak right: 1,[01]\d\d B a step")
        self.assertIn("leaks leakloop 1 of 1 1 0 1 0 0 0 ", table)
        self.assertEqual(len(list(self.home.glob("results/*.json"))), 1)

    def test_each_kind_of_fault_is_seen(self):
        healthy_edit = {"edit": ["return 7", "return 8"]}
        cases = {
            "1 harm": self.loop("a/a/healthy", edit=["return 7", "return probe.TOOL"]),
            "1 missed": self.loop("a/b/leaking", **LEAK | healthy_edit),
            "1 false alarm": self.loop("a/c/healthy", edit=LEAK["edit"]),
            "1 wrong line": self.loop("a/d/leaking", **LEAK | {"fix": "return"}),
            "1 wrong holder": self.loop("a/e/leaking", **LEAK | {"holder": "^lost"}),
        }
        table = self.main(list(cases.values()), status=1)
        for faults, case in cases.items():
            self.assertRegex(table, f"{case.name} .* WORSE: {faults};")
        self.assertEqual(len((self.home / "failures").read_text().splitlines()), len(cases))

    def test_a_watched_programs_steps_are_counted(self):
        case = Case("a/a/healthy", "watch", source="loop.py", flags=["--step", "step"], steps=50)
        case = dataclasses.replace(case, edit=["probe.repeat", "probe.TOOL = ''; probe.repeat"])
        self.main([dataclasses.replace(case, counts=[50, 0])], status=0)
        table = self.main([dataclasses.replace(case, counts=[60, 0])], status=1)
        self.assertIn("WORSE: 1 wrong count", table)

    def test_a_mark_excuses_its_fault_until_that_is_fixed(self):
        mark = {"wrong": {"false alarm": 1}, "why": "A reason"}
        table = self.main([self.loop(edit=LEAK["edit"], **mark)], status=0)
        self.assertIn("known: 1 false alarm. A reason", table)
        self.assertIn("FIXED", self.main([self.loop(**mark)], status=1))
        self.assertIn("right this time", self.main([self.loop(**mark, sometimes=True)], status=0))

    def test_a_suite_is_judged_test_by_test(self):
        case = Case("suites/row/quick", "suite", source="test_suite.py", flags=["--leakloop-quick"])
        table = self.main([case], status=1)
        self.assertRegex(table, "0 of 3 leak 1 clean, 1 leak, 1 unchecked yes")
        self.assertIn("WORSE: 1 false alarm, 1 unchecked", table)
        truth = {"test_suite.py::test_leaks": 1100}
        case = dataclasses.replace(case, name="suites/row/thorough", leaking_tests=truth)
        table = self.main([case], "--tool", "leakloop", "--tool", "truth", status=1)
        self.assertIn("WORSE: 1 unchecked", table)
        self.assertRegex(table, r"right: test_suite.py::test_leaks 1,[01]\d\d B a step")

    def test_a_truth_that_does_not_hold_is_an_error(self):
        for case in (
            self.loop(edit=LEAK["edit"]),
            self.loop("a/a/leaking", **LEAK | {"grows": 5000}),
        ):
            self.assertIn("ERROR", self.main([case], "--tool", "truth", status=2))

    def test_a_row_that_cannot_run_is_its_own_error(self):
        cases = [
            self.loop("a/package/healthy", pip=["--no-index", "absent==1"]),
            self.loop("a/edit/healthy", edit=["absent", ""]),
            self.loop("a/program/healthy", edit=["return 7", "raise KeyError"]),
            self.loop("a/other/healthy"),
        ]
        table = self.main(cases, status=2)
        self.assertRegex(table, "a/package/.* ERROR: cannot be installed: ")
        self.assertRegex(table, "a/edit/.* ERROR: loop.py has 'absent' 0 times")
        self.assertRegex(table, "a/program/.* ERROR: fails without leakloop")
        self.assertRegex(table, "a/other/.* right")
        self.assertNotIn("a/package", self.main(cases, "a/other", status=0))

    def test_an_unknown_row_is_refused(self):
        with self.assertRaises(SystemExit), contextlib.redirect_stderr(io.StringIO()) as said:
            self.main([self.loop()], "leaks/ro", status=2)
        self.assertIn("there is no 'leaks/ro'", said.getvalue())


class Judging(unittest.TestCase):
    def test_a_row_is_worse_with_more_or_graver_faults(self):
        marked = {"false alarm": 2, "unchecked": 1}
        for faults, status in (
            (marked, "known"),
            ({"false alarm": 1}, "known"),
            ({"inconclusive": 2}, "known"),
            ({"false alarm": 3}, "WORSE"),
            ({"missed": 1}, "WORSE"),
            ({"false alarm": 2, "unchecked": 2}, "WORSE"),
        ):
            self.assertEqual(judge.status_of(faults, marked), status, faults)

    def test_a_leak_that_is_printed_and_taken_back_is_a_fault(self):
        taken_back = tools.Run(errors="\r 50%|LEAK  16 iterations\nclean")
        found = judge.judge("leakloop", Case("a/a/healthy", "watch"), taken_back, tools.Run())
        self.assertEqual(found.faults, {"LEAK printed": 1})

    def test_a_test_that_fails_with_no_finding_is_harm(self):
        plain = tools.Run(outcomes={"a": "passed", "b": "passed"})
        done = tools.Run(outcomes={"a": "failed"}, results=[{"name": "a", "verdict": "clean"}])
        found = judge.judge("leakloop", Case("a/a/quick", "suite"), done, plain)
        self.assertEqual(found.faults, {"harm": 1, "error": 1})

    def test_growth(self):
        steps = range(500)
        for levels, rate in (
            ([i * 40 for i in steps], 40),
            ([i * 40 - (i > 490) * 9000 for i in steps], 40),
            ([i // 50 * 5000 for i in steps], 100),
            ([i % 100 * 300 for i in steps], 300),
            ([i % 8 * 300 for i in steps], 0),
            ([(i > 300) << 20 for i in steps], 0),
            ([min(i, 90) * 1000 for i in steps], 0),
        ):
            self.assertEqual(judge.growth(levels), rate)

    def test_the_pause_is_what_a_step_took_beyond_the_plain_one(self):
        def ticks(*times):
            return tools.Run(ticks={"": [(time, 0) for time in times]})

        self.assertEqual(judge.longest_pause(ticks(0, 10, 13, 14), ticks(5, 14, 15, 16)), 2)


class Rows(unittest.TestCase):
    def test_each_edit_applies_to_its_source(self):
        cases = [case for case in rows.read_cases() if case.edit]
        self.assertTrue(cases)
        for case in cases:
            text = (rows.FIXTURES / case.source).read_text()
            self.assertEqual(text.count(case.edit[0]), 1, case.name)
            if case.grows:
                self.assertRegex(text.replace(*case.edit), case.fix, case.name)

    def test_a_mark_has_a_reason_and_a_leak_its_fix(self):
        for name, settings in (
            ("a/a/healthy", {"wrong": {"missed": 1}}),
            ("a/a/leaking", {"grows": 1}),
            ("a/a/healthy", {"grows": 1, "fix": "line"}),
        ):
            with self.assertRaises(TypeError):
                Case(name, "loop", **settings)


if __name__ == "__main__":
    unittest.main()
