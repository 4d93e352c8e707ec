"""What `leakloop report` judges, with and without a baseline. SPECIMEN and EXPECTING are tests."""

import os
import shutil
import unittest

from made_up import clean, error, finding, frame, inconclusive, leak, outcome, site
from report_case import CLEAN, ERROR, INCONCLUSIVE, LEAK, ReportCase

SPECIMEN, EXPECTING = os.environ["SPECIMEN"], os.environ["EXPECTING"]


class Merging(ReportCase):
    def test_the_worst_verdict_of_any_folder_is_the_status(self):
        folders = []
        for make, status in (clean, CLEAN), (inconclusive, INCONCLUSIVE), (leak, LEAK):
            folders.append(self.folder(make(make.__name__)))
            self.report(*folders, status=status)
        reports = self.report(*folders, self.folder(error("error")), status=ERROR)
        self.assertEqual(list(reports.categories), ["error", "leak", "inconclusive", "clean"])

    def test_the_flag_allows_inconclusive_loops_and_nothing_else(self):
        flag = "--allow-inconclusive"
        reports = self.report(self.folder(inconclusive("a")), flag, status=CLEAN)
        self.assertEqual(reports.categories, {"a": "Inconclusive"})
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
        self.assertEqual(list(reports.categories), titles)

    def test_a_copied_folder_counts_once(self):
        folder = self.folder(leak("a"), outcome())
        copy = shutil.copytree(folder, self.scratch / "copy")
        reports = self.report(folder, copy, folder, "--baseline", folder, status=CLEAN)
        self.assertEqual(reports.categories, {"a": "Known"})

    def test_results_that_do_not_say_when_they_began_count_once_in_any_order(self):
        leaking, healthy = (
            self.folder(leak("a", started_us=0)),
            self.folder(clean("a", started_us=0)),
        )
        baseline = ["--baseline", leaking, "--baseline", healthy]
        reports = self.report(healthy, leaking, leaking, *baseline, status=CLEAN)
        self.assertEqual(reports.categories, {"a": "Known", "a #2": "Clean"})
        twice = self.folder(leak("a", started_us=0), leak("a", started_us=0))
        self.assertEqual(len(self.report(twice, status=LEAK).entries), 2)

    def test_an_expected_leak_is_listed_and_excuses_nothing_else(self):
        expected = leak("a", expect_leak=True)
        reports = self.report(self.folder(expected), status=CLEAN)
        self.assertEqual(reports.categories, {"a": "Expected"})
        self.report(self.folder(expected, outcome(1)), status=ERROR)
        self.report(self.folder(inconclusive("a", expect_leak=True)), status=INCONCLUSIVE)
        mended = error("a", expect_leak=True, reason="no_longer_leaks")
        self.report(self.folder(mended), "--baseline", self.folder(expected), status=ERROR)


class Baseline(ReportCase):
    def compare(self, before, now, status):
        return self.report(self.folder(*now), "--baseline", self.folder(*before), status=status)

    def test_each_loop_gets_its_category(self):
        before = [leak("known"), leak("fixed"), clean("gone"), clean("same")]
        now = [leak("known"), clean("fixed"), clean("same"), clean("added")]
        reports = self.compare(before, now, CLEAN)
        expected = {"gone": "Missing", "fixed": "Fixed", "known": "Known"}
        self.assertEqual(reports.categories, expected | {"added": "Clean", "same": "Clean"})
        for title, category in expected.items():
            self.assertIn(f"### {category} (1)\n\n- **`{title}`**", reports.markdown)
            self.assertIn(f"{category}: {title}", reports.terminal)
        announced = ["::warning title=Missing (1)::gone", "::notice title=Fixed (1)::fixed"]
        self.assertEqual(reports.annotations, announced)

    def test_a_leak_is_new_unless_the_same_loop_leaked(self):
        other_rank = leak("a", labels={"rank": "1"})
        for before in [], [clean("a")], [error("a")], [inconclusive("a")], [other_rank]:
            self.assertEqual(self.compare(before, [leak("a")], LEAK).categories["a"], "New")
        swapped = self.compare([leak("a"), clean("a")], [clean("a"), leak("a")], LEAK)
        self.assertEqual(swapped.categories, {"a #2": "New", "a": "Fixed"})

    def test_the_order_of_labels_does_not_matter(self):
        before, now = leak("a", labels={"x": "1", "y": "2"}), leak("a", labels={"y": "2", "x": "1"})
        self.compare([before], [now], CLEAN)

    def test_what_is_clearly_worse(self):
        large, small = site(1e6, "grow", "step"), site(16, "log", "step")
        for findings, change in (
            ([finding(site(1.3e6, "grow", "step"), small)], "went from 977 KiB"),
            ([finding(large, small, site(1, "note", "step"))], "at note"),
            ([finding(large, site(48, "log", "step"))], "log (/ci/src/model.c:41) went from"),
            ([finding(site(1e6, "another", "step"))], "at another"),
            ([finding(large, small), finding(meter="fds", per_iteration=1)], "fds is new"),
        ):
            with self.subTest(change):
                before = leak("a", finding(large, small))
                reports = self.compare([before], [leak("a", *findings)], LEAK)
                self.assertEqual(reports.categories, {"a": "Worse"})
                self.assertIn(change, reports.facts("a")["What changed"])

    def test_what_is_still_the_same_leak(self):
        known = finding(site(100, "grow", "step"))
        many = [site(1000 - i, f"f{i}") for i in range(33)]
        for what, before, now in (
            ("a little faster", known, finding(site(115, "grow", "step"))),
            ("slower", known, finding(site(10, "grow", "step"))),
            ("moved", known, finding(site(100, frame("grow", "new.c", 7), "step"))),
            ("caller renamed", known, finding(site(100, "grow", "train_step"))),
            ("was not listed", finding(*many) | {"sites": many[:32]}, finding(*many[1:])),
        ):
            with self.subTest(what):
                self.compare([leak("a", before)], [leak("a", now)], CLEAN)

    def test_errors_and_inconclusive_loops_are_never_known(self):
        for make, status in (error, ERROR), (inconclusive, INCONCLUSIVE):
            self.compare([make("a")], [make("a")], status)
            self.compare([leak("a")], [make("a")], status)

    def test_a_known_leak_excuses_no_failed_command_and_the_cure_is_given(self):
        for ending in outcome(1), outcome(8, "ctest"), outcome(program_failed=True):
            with self.subTest(ending):
                said = self.compare([leak("a")], [leak("a"), ending], ERROR).terminal
                self.assertIn("Give --baseline to `leakloop run`", said)
        said = self.compare([leak("a")], [leak("a", excused=True), outcome(1)], ERROR).terminal
        self.assertIn("no verdict accounts for it", said)
        lost = outcome(verdict="leak", message="definitely lost")
        self.compare([leak("a"), lost], [leak("a"), lost], LEAK)

    def test_a_clean_test_may_be_deleted_or_renamed(self):
        before = [leak("a"), clean("b"), clean("c")]
        self.compare(before, [leak("a"), clean("b renamed"), outcome()], CLEAN)

    def test_a_quick_pass_fixes_only_a_leak_that_a_quick_loop_saw(self):
        for is_quick, category in (False, "Missing"), (True, "Fixed"):
            reports = self.compare([leak("a", quick=is_quick)], [clean("a", quick=True)], CLEAN)
            self.assertEqual(reports.categories, {"a": category})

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
    def run_specimen(self, folder, *actions, status=LEAK):
        self.leakloop("run", "--results", folder, *actions, status=status)
        return folder

    def test_a_known_leak_passes_and_nothing_hides_behind_it(self):
        baseline = ["--baseline", self.run_specimen("main", SPECIMEN, "leak")]
        for actions, status, cause in (
            ("leak clean", CLEAN, "1 known"),
            ("leak abort", ERROR, "signal 6"),
            ("leak crash", ERROR, "never ended"),
            ("leak exit=1", ERROR, "status 1"),
            ("leak exit=139", ERROR, "status 139"),
            ("leak later+40", LEAK, "1 new"),
            ("leak leak", LEAK, "1 new"),
            ("leak+80", LEAK, "1 worse"),
            ("leak late", INCONCLUSIVE, "1 inconclusive"),
        ):
            with self.subTest(actions):
                command = [*baseline, SPECIMEN, *actions.split()]
                folder = self.run_specimen(actions, *command, status=status)
                self.assertIn(cause, self.report(folder, *baseline, status=status).markdown)

    def test_an_inconclusive_loop_is_allowed_inside_the_program_too(self):
        flag = "--allow-inconclusive"
        self.report(
            self.run_specimen("a", flag, SPECIMEN, "late", status=CLEAN), flag, status=CLEAN
        )
        self.run_specimen("b", SPECIMEN, "late", status=INCONCLUSIVE)
        self.assertIn(f"Give {flag} to", self.report("b", flag, status=ERROR).terminal)

    def test_a_run_that_refuses_its_options_leaves_a_trace(self):
        for i, flags in enumerate((["--horizon", "far"], ["--pdf"], ["--baseline", "absent"])):
            folder = self.run_specimen(f"r{i}", SPECIMEN, "clean", status=CLEAN)
            self.run_specimen(folder, *flags, "--", SPECIMEN, "clean", status=ERROR)
            self.assertIn("was not run", self.report(folder, status=ERROR).terminal)

    def test_a_name_is_no_command_to_a_ci_runner(self):
        said = self.leakloop("run", SPECIMEN, "##[error]a+40", "##[group]", status=LEAK)
        self.assertIn("error]a", said)
        self.assertNotIn("##[", said)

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
        (annotation,) = self.report(
            self.run_specimen("now", SPECIMEN, "leak"), status=LEAK
        ).annotations
        self.assertRegex(annotation, r"^::error file=[^,]*specimen\.c,line=\d+,.*specimen\.c:\d+  ")


if __name__ == "__main__":
    unittest.main()
