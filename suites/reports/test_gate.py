"""What `leakloop report` judges, with and without a baseline. SPECIMEN and EXPECTING are tests."""

import os
import shutil
import unittest

from made_up import clean, error, finding, frame, inconclusive, leak, outcome, site
from report_case import CLEAN, COMMAND, ERROR, INCONCLUSIVE, LEAK, ReportCase

SPECIMEN, EXPECTING = os.environ["SPECIMEN"], os.environ["EXPECTING"]


class Merging(ReportCase):
    def test_the_worst_verdict_of_any_folder_is_the_status(self):
        folders = []
        for make, status in (clean, CLEAN), (inconclusive, INCONCLUSIVE), (leak, LEAK):
            folders.append(self.folder(make(make.__name__)))
            self.report(*folders, status=status)
        reports = self.report(*folders, self.folder(error("error")), status=ERROR)
        self.assertEqual(list(reports.standings), ["error", "leak", "inconclusive", "clean"])

    def test_the_flag_allows_inconclusive_loops_and_nothing_else(self):
        flag = "--allow-inconclusive"
        reports = self.report(self.folder(inconclusive("a")), flag, status=CLEAN)
        self.assertEqual(reports.standings, {"a": "Inconclusive"})
        self.report(self.folder(inconclusive("a"), leak("b")), flag, status=LEAK)

    def test_a_shard_that_left_nothing_is_an_error(self):
        good, nested = self.folder(clean("a")), self.folder()
        (nested / "shard").mkdir()
        for folder, cause in (
            (self.folder(), "holds no result"),
            (nested, "name each of them"),
            ("absent", "No such file"),
        ):
            terminal = self.report(good, folder, status=ERROR).terminal
            self.assertRegex(terminal, f"{folder}: .*{cause}")
        self.assertIn("no loop", self.report(self.folder(outcome()), status=ERROR).terminal)

    def test_labels_and_occurrence_tell_loops_apart(self):
        first, second = clean("a"), leak("a")
        ranks = [clean("a", labels={"rank": rank, "device": "cpu"}) for rank in ("10", "2")]
        reports = self.report(self.folder(second, *ranks), self.folder(first), status=LEAK)
        titles = ["a #2", "a", "a [device=cpu, rank=2]", "a [device=cpu, rank=10]"]
        self.assertEqual(list(reports.standings), titles)

    def test_a_copied_folder_counts_once(self):
        folder = self.folder(leak("a"), outcome(1))
        copy = shutil.copytree(folder, self.scratch / "copy")
        reports = self.report(folder, copy, folder, "--baseline", folder, status=CLEAN)
        self.assertEqual(reports.standings, {"a": "Known"})

    def test_results_that_do_not_say_when_they_began_count_once_in_any_order(self):
        leaking, healthy = (
            self.folder(leak("a", started_us=0)),
            self.folder(clean("a", started_us=0)),
        )
        baseline = ["--baseline", leaking, "--baseline", healthy]
        reports = self.report(healthy, leaking, leaking, *baseline, status=CLEAN)
        self.assertEqual(reports.standings, {"a": "Known", "a #2": "Clean"})
        twice = self.folder(leak("a", started_us=0), leak("a", started_us=0))
        self.assertEqual(len(self.report(twice, status=LEAK).entries), 2)

    def test_an_expected_leak_is_listed_and_excuses_nothing_else(self):
        expected = leak("a", expect_leak=True)
        reports = self.report(self.folder(expected), status=CLEAN)
        self.assertEqual(reports.standings, {"a": "Expected"})
        self.report(self.folder(expected, outcome(1)), status=ERROR)
        self.report(self.folder(inconclusive("a", expect_leak=True)), status=INCONCLUSIVE)
        mended = error("a", expect_leak=True, reason="no_longer_leaks")
        self.report(self.folder(mended), "--baseline", self.folder(expected), status=ERROR)


class Baseline(ReportCase):
    def compare(self, before, now, status):
        return self.report(self.folder(*now), "--baseline", self.folder(*before), status=status)

    def test_each_loop_gets_its_standing(self):
        before = [leak("known"), leak("fixed"), clean("gone"), clean("same")]
        now = [leak("known"), clean("fixed"), clean("same"), clean("added")]
        reports = self.compare(before, now, CLEAN)
        expected = {"gone": "Missing", "fixed": "Fixed", "known": "Known"}
        self.assertEqual(reports.standings, expected | {"added": "Clean", "same": "Clean"})
        for title, standing in expected.items():
            self.assertIn(f"### {standing} (1)\n\n- **`{title}`**", reports.markdown)
            self.assertIn(f"{standing}: {title}", reports.terminal)
        announced = ["::warning title=Missing (1)::gone", "::notice title=Fixed (1)::fixed"]
        self.assertEqual(reports.annotations, announced)

    def test_a_leak_is_new_unless_the_same_loop_leaked(self):
        other_rank = leak("a", labels={"rank": "1"})
        for before in [], [clean("a")], [error("a")], [inconclusive("a")], [other_rank]:
            self.assertEqual(self.compare(before, [leak("a")], LEAK).standings["a"], "New")
        swapped = self.compare([leak("a"), clean("a")], [clean("a"), leak("a")], LEAK)
        self.assertEqual(swapped.standings, {"a #2": "New", "a": "Fixed"})

    def test_the_order_of_labels_does_not_matter(self):
        before, now = leak("a", labels={"x": "1", "y": "2"}), leak("a", labels={"y": "2", "x": "1"})
        self.compare([before], [now], CLEAN)

    def test_what_is_clearly_worse(self):
        large, small = site(1e6, "grow", "step"), site(16, "log", "step")
        for findings, change in (
            ([finding(site(1.3e6, "grow", "step"), small)], "heap went from"),
            ([finding(large, small, site(1, "note", "step"))], "at note"),
            ([finding(large, small, site(8, "grow", "evaluate"))], "with these callers"),
            ([finding(large, site(48, "log", "step"))], "log (/ci/src/model.c:41) went from"),
            ([finding(site(1e6, "another", "step"))], "at another"),
            ([finding(large, small), finding(meter="fds", per_iteration=1)], "fds did not"),
        ):
            with self.subTest(change):
                before = leak("a", finding(large, small))
                reports = self.compare([before], [leak("a", *findings)], LEAK)
                self.assertEqual(reports.standings, {"a": "Worse"})
                self.assertIn(change, reports.facts("a")["What changed"])

    def test_what_is_still_the_same_leak(self):
        known = finding(site(100, "grow", "step"))
        many = [site(1000 - i, f"f{i}") for i in range(33)]
        for what, before, now in (
            ("a little faster", known, finding(site(115, "grow", "step"))),
            ("slower", known, finding(site(10, "grow", "step"))),
            ("moved", known, finding(site(100, frame("grow", "new.c", 7), "step"))),
            ("caller renamed", known, finding(site(100, "grow", "train_step"))),
            ("had no symbols", finding(site(100, frame("", "", 0, False))), known),
            ("was not listed", finding(*many[:32]), finding(*many[1:])),
            (
                "doubling",
                known | {"reason": "stair"},
                finding(site(190, "grow", "step"), reason="stair"),
            ),
        ):
            with self.subTest(what):
                self.compare([leak("a", before)], [leak("a", now)], CLEAN)

    def test_errors_and_inconclusive_loops_are_never_known(self):
        for make, status in (error, ERROR), (inconclusive, INCONCLUSIVE):
            self.compare([make("a")], [make("a")], status)
            self.compare([leak("a")], [make("a")], status)

    def test_a_known_leak_explains_only_a_status_that_means_tests_failed(self):
        known = [leak("a"), leak("b"), leak("c")]
        for ending, status in (
            (outcome(1), CLEAN),
            (outcome(3), CLEAN),
            (outcome(4), ERROR),
            (outcome(8), ERROR),
            (outcome(8, "/usr/bin/ctest -j2"), CLEAN),
            (outcome(1, run="another"), ERROR),
            (outcome(1, verdict="leak", message="definitely lost"), LEAK),
        ):
            with self.subTest(ending):
                self.compare([*known, ending], [*known, ending], status)
        self.compare(known[:1], [known[0], outcome(2, "make check")], CLEAN)
        self.compare(known[:1], [known[0], outcome(2, "cmake --build .")], ERROR)

    def test_a_failed_command_that_ran_fewer_loops_may_have_crashed(self):
        before = [leak("a"), clean("b"), clean("other shard", run="another")]
        self.assertIn("may have crashed", self.compare(before, [leak("a"), outcome(1)], 2).terminal)
        self.compare(before, [leak("a"), outcome(0)], CLEAN)
        self.compare(before, [leak("a"), clean("b"), outcome(1)], CLEAN)
        self.compare(before, [leak("a"), clean("b renamed"), outcome(1)], CLEAN)

    def test_a_baseline_that_cannot_be_read_is_an_error(self):
        now, before = self.folder(clean("a")), self.folder(clean("a"), outcome(verdict="error"))
        self.report(now, "--baseline", before, status=CLEAN)
        self.report(now, "--baseline", "absent", status=ERROR)
        self.report(now, "--baseline", self.folder(), status=CLEAN)
        (self.scratch / "nested/shard").mkdir(parents=True)
        self.assertIn("name each", self.report(now, "--baseline", "nested", status=ERROR).terminal)
        (before / "cut.json").write_text('{"format": 1')
        terminal = self.report(now, "--baseline", before, status=ERROR).terminal
        self.assertIn("cut.json: in the baseline", terminal)

    def test_the_baseline_may_be_sharded_too(self):
        shards = ["--baseline", self.folder(leak("a")), "--baseline", self.folder(leak("b"))]
        self.report(self.folder(leak("a"), leak("b")), *shards, status=CLEAN)


class RealRuns(ReportCase):
    def run_specimen(self, folder, *actions):
        run = self.start(COMMAND, "run", "--results", folder, SPECIMEN, *actions)
        self.finish(run, LEAK, ERROR)
        return folder

    def test_a_known_leak_passes_and_no_crash_hides_behind_it(self):
        baseline = ["--baseline", self.run_specimen("main", "leak")]
        self.report(self.run_specimen("again", "leak"), *baseline, status=CLEAN)
        for ending, cause in (
            ("abort", "signal 6"),
            ("crash", "never ended"),
            ("child_aborts", "one of its processes crashed"),
            ("exit=139", "status 139"),
            ("exit=42", "status 42"),
        ):
            folder = self.run_specimen(ending, "leak", ending)
            self.assertIn(cause, self.report(folder, *baseline, status=ERROR).markdown)

    def test_a_crash_that_the_command_expects_is_no_error(self):
        folder = self.folder()
        self.leakloop("run", "--results", folder, SPECIMEN, "clean", "child_aborts", status=CLEAN)
        self.report(folder, status=CLEAN)

    def test_run_and_report_agree_on_an_expected_leak(self):
        for size, code, status, said in (
            (40, 0, CLEAN, r"(?is)expected:? +marked\b.*heap grows by 40 B"),
            (40, 1, ERROR, "no verdict accounts for it"),
            (0, 0, ERROR, "Remove the mark"),
        ):
            folder = self.folder()
            run = self.leakloop("run", "--results", folder, EXPECTING, size, code, status=status)
            self.assertRegex(run.rpartition("\n\n")[2], said)
            self.assertRegex(self.report(folder, status=status).terminal, said)

    def test_the_annotation_is_on_the_line_that_allocates(self):
        (annotation,) = self.report(self.run_specimen("now", "leak"), status=LEAK).annotations
        self.assertRegex(annotation, r"^::error file=[^,]*specimen\.c,line=\d+,.*specimen\.c:\d+  ")


if __name__ == "__main__":
    unittest.main()
