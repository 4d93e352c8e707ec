"""ci/gate and ci/nightly in a scratch clone, on the CPU."""

import json
import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from scratch import commit_source, run

home = tempfile.TemporaryDirectory()
CLONE = Path(home.name) / "a clone"

PATCH = "fixtures/regressions/ignored-flag.patch"
LEAKY_LOOPS = ["autograd/running_mean/data", "autograd/running_mean/frozen"]
CHANGES = ("New", "Still open", "Fixed", "Flip-flopping")

# The scripts would install what is missing, which a test must not do.
LIST_MISSING = """
source ci/common.sh
for package in "${BUILD_PACKAGES[@]}" meson; do is_present "$package" || echo "$package"; done
"""

FIELD_WITH_AN_ERROR = """#!/bin/sh
mkdir -p build-field/results
echo 'leaks/osqp/healthy ERROR: cannot be installed' >build-field/failures
exit 2
"""


def setUpModule():
    unittest.addModuleCleanup(home.cleanup)
    original = commit_source(Path(home.name) / "original")
    run(original, "git", "clone", "--quiet", ".", CLONE)
    missing = run(CLONE, "bash", "-c", LIST_MISSING).split()
    if missing:
        failure = AssertionError if os.environ.get("CI") else unittest.SkipTest
        raise failure(f"these are not installed: {missing}")


def git(*words):
    return run(CLONE, "git", *words).strip()


def gate(*flags, status):
    return run(CLONE, "ci/gate", "--device", "cpu", *flags, status=status, CFLAGS="-Og")


def nightly(history, *words, status):
    """From another folder, to which the history's path is relative."""
    command = [CLONE / "ci/nightly", "--history", history, "--device", "cpu", *words]
    return run(CLONE.parent, *command, status=status, CFLAGS="-Og")


def results_in(pattern):
    return [json.loads(path.read_bytes()) for path in CLONE.glob(f"{pattern}/*.json")]


def replace_script(path, status):
    (CLONE / path).write_text(f"#!/usr/bin/env python3\nraise SystemExit({status})\n")


def changes_in(markdown):
    """For each heading that tells of a change, its loops and the commits given for each."""
    changes = {}
    for heading, body in re.findall(
        r"^### ([^\n]*?) \(\d+\)$(.*?)(?=^#|\Z)", markdown, re.M | re.S
    ):
        if heading in CHANGES:
            entries = re.findall(r"^- (.*?)(?=^- |\Z)", body, re.M | re.S)
            commits = r"(Last good|First bad|Fixed in): `?(\w+) "
            changes[heading] = {
                name: dict(re.findall(commits, text))
                for text in entries
                for name in re.findall(r"\*\*`([^`\s]+)", text)
            }
    return changes


class Jobs(unittest.TestCase):
    def setUp(self):
        self.addCleanup(git, "reset", "--quiet", "--hard", git("rev-parse", "HEAD"))

    def play_night(self, status):
        output = gate(status=status)
        self.assertEqual(output.splitlines()[-1], "Report: build/gate-report.html")
        self.assertEqual("5 of 5 historic leaks caught" in output, status == 0)
        self.assertLess(len(output.splitlines()), 60, output)
        leaks = sorted(r["name"] for r in results_in("build/results") if r["verdict"] == "leak")
        self.assertEqual(leaks, LEAKY_LOOPS if status else [])
        for name in leaks:
            self.assertIn(name, (CLONE / "build/gate-report.md").read_text())

        nightly("nights.sqlite", "--no-tests", "plain", status=status)
        horizons = {result["horizon"] for result in results_in("build-nightly/results/plain")}
        self.assertEqual(horizons, {1000})
        self.assertIn(git("rev-parse", "HEAD"), (CLONE / "build-nightly/report.html").read_text())
        return changes_in((CLONE / "build-nightly/report.md").read_text())

    def test_four_nights(self):
        self.assertEqual(self.play_night(status=0), {})
        commits = {"Last good": git("rev-parse", "HEAD")}

        git("apply", PATCH)
        git("commit", "--all", "--message=Ignore the flag")
        commits["First bad"] = git("rev-parse", "HEAD")
        self.assertEqual(self.play_night(status=1), {"New": dict.fromkeys(LEAKY_LOOPS, commits)})

        git("commit", "--allow-empty", "--message=Change nothing")
        still_open = {"Still open": dict.fromkeys(LEAKY_LOOPS, commits)}
        self.assertEqual(self.play_night(status=1), still_open)

        git("revert", "--no-edit", commits["First bad"])
        commits["Fixed in"] = git("rev-parse", "HEAD")
        self.assertEqual(self.play_night(status=0), {"Fixed": dict.fromkeys(LEAKY_LOOPS, commits)})
        self.assertTrue((CLONE.parent / "nights.sqlite").is_file())

    def test_shards_add_up_to_the_gate_and_none_may_be_missing(self):
        replace_script("fixtures/regressions/check.py", 0)
        gate(status=0)
        whole = sorted(result["name"] for result in results_in("build/results"))
        for number in (1, 2, 3):
            gate("--shard", f"{number}/3", status=0)
        self.assertEqual(sorted(result["name"] for result in results_in("build/shards/*")), whole)
        self.assertIn(f"{len(whole)} clean", gate("--merge", "3", status=0))
        gate("--merge", "2", status=2)

        replace_script("fixtures/regressions/check.py", 1)
        gate("--merge", "3", status=2)
        self.assertIn("was not caught", (CLONE / "build/gate-report.md").read_text())

        replace_script("fixtures/regressions/check.py", 0)
        shutil.rmtree(CLONE / "build/shards/2-of-3")
        self.assertIn("2-of-3", gate("--merge", "3", status=2))
        self.assertIn("The shard must be", gate("--shard", "4/3", status=2))

    def test_the_nightly_carries_on_past_failures_and_reports_them(self):
        (CLONE / "ci/field").write_text(FIELD_WITH_AN_ERROR)
        replace_script("ci/test", 1)
        replace_script("ci/pytorch", 0)
        replace_script("ci/wheel", 0)
        nightly("failures.sqlite", "field", "plain", status=2)
        report = (CLONE / "build-nightly/report.md").read_text()
        self.assertIn("field failed; see build-nightly/logs/field.log", report)
        self.assertIn("leaks/osqp/healthy: ERROR: cannot be installed", report)
        self.assertIn("plain-tests failed", report)
        self.assertIn(f"{len(results_in('build-nightly/results/plain'))} clean", report)
        self.assertIn(git("rev-parse", "HEAD") + "-dirty", report)

    def test_bad_arguments_are_errors(self):
        for command in (
            ["ci/gate", "--device"],
            ["ci/gate", "--shard", "1/2", "--merge", "2"],
            ["ci/nightly", "plain field"],
            ["ci/nightly", "--history"],
        ):
            self.assertIn("Usage:", run(CLONE, *command, status=2))


if __name__ == "__main__":
    unittest.main()
