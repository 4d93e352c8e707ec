"""`leakloop history`: what is recorded, and what the nightly report makes of it."""

import sqlite3
import unittest
from contextlib import closing

from made_up import clean, error, finding, inconclusive, leak, outcome, site
from report_case import CLEAN, ERROR, INCONCLUSIVE, LEAK, ReportCase

MAKERS = {"c": clean, "l": leak, "e": error, "i": inconclusive}


def at(night):
    return f"c{night} (2025-03-{night:02})"


class HistoryCase(ReportCase):
    def play(self, *stories):
        """Each story is a loop, and its name: a letter for each night, or "-" for absent."""
        for night, letters in enumerate(zip(*stories, strict=True), 1):
            loops = zip(letters, stories, strict=True)
            self.record(night, *(MAKERS[each](name) for each, name in loops if each != "-"))

    def prune(self, *flags):
        return self.leakloop("history", "prune", "h.db", "--keep-days", *flags, status=CLEAN)

    def forget(self, name, status=CLEAN):
        self.leakloop("history", "prune", "h.db", "--loop", name, status=status)

    def query(self, sql):
        with closing(sqlite3.connect(self.scratch / "h.db")) as history:
            return history.execute(sql).fetchall()


class Changes(HistoryCase):
    def test_four_nights(self):
        bounds = {"Last good": at(1), "First bad": at(2)}
        for night, make, status, category, facts in (
            (1, clean, CLEAN, "Clean", {}),
            (2, leak, LEAK, "New", bounds),
            (3, leak, LEAK, "Still open", bounds),
            (4, clean, CLEAN, "Fixed", bounds | {"Fixed in": at(4)}),
            (5, clean, CLEAN, "Clean", {}),
        ):
            self.record(night, make("a"))
            reports = self.nightly(status=status)
            self.assertEqual(reports.categories, {"a": category})
            for label, value in facts.items():
                self.assertIn(f"{label}: {value}", reports.markdown)
        self.assertEqual(reports.facts("a"), {})

    def test_categories_and_commits(self):
        stories = {
            "ccleil": ("Still open", at(2), at(3)),
            "cce-il": ("New", at(2), at(6)),
            "-----l": ("New", "none on record", at(6)),
            "llllll": ("Still open", "none on record", at(1)),
            "lcccll": ("Still open", at(4), at(5)),
            "clle-c": ("Fixed", at(1), at(2)),
            "cclcll": ("Flip-flopping", at(4), at(5)),
            "lclccc": ("Flip-flopping", None, None),
            "cclccc": ("Clean", None, None),
            "ccclle": ("Error", at(3), at(4)),
            "ccccc-": ("Missing", None, None),
        }
        self.play(*stories, "cccc--")
        reports = self.nightly(status=ERROR)
        found = {
            title: (category, *map(reports.facts(title).get, ("Last good", "First bad")))
            for title, category in reports.categories.items()
        }
        self.assertEqual(found, stories)

    def test_flip_flopping_fails_only_while_it_leaks_and_is_forgotten(self):
        self.play("clcl")
        self.nightly(status=LEAK)
        for night in range(5, 13):
            self.record(night, clean("clcl"))
            category = self.nightly(status=CLEAN).categories["clcl"]
            self.assertEqual(category, "Flip-flopping" if night < 12 else "Clean")

    def test_a_leak_that_goes_missing_is_not_fixed(self):
        self.record(1, clean("a"), leak("b", labels={"rank": "0"}), leak("c", expect_leak=True))
        self.record(2, clean("a"))
        failing = {each["title"]: each["fails"] for each in self.nightly(status=LEAK).entries}
        self.assertEqual(failing, {"b [rank=0]": True, "c": False, "a": False})

    def test_a_missing_leak_fails_until_it_is_forgotten(self):
        self.play("cccc", "li--", "l---", "lc--")
        self.assertEqual(
            self.nightly(status=LEAK).categories,
            {"li--": "Missing", "l---": "Missing", "cccc": "Clean"},
        )
        self.prune(1)
        self.forget("li--")
        self.assertEqual(self.nightly(status=LEAK).facts("l---")["First bad"], at(1))
        self.forget("l---")
        self.forget("misspelt", status=ERROR)
        self.assertEqual(self.nightly(status=CLEAN).categories, {"cccc": "Clean"})

    def test_a_leak_is_not_fixed_by_not_measuring_it(self):
        on_device = leak("a", finding(site(8, "f"), meter="cuda"))
        self.record(1, on_device)
        for night in 2, 3:
            self.record(night, clean("a"))
            self.assertIn("Missing: a: cuda was not measured", self.nightly(status=LEAK).terminal)
        self.record(4, on_device)
        self.assertEqual(self.nightly(status=LEAK).categories, {"a": "Still open"})
        self.record(5, clean("a"))
        self.forget("a")
        self.assertEqual(self.nightly(status=CLEAN).categories, {"a": "Clean"})

    def test_a_leak_that_creeps_up_or_is_replaced_has_its_own_commits(self):
        self.record(1, clean("a"))
        for night, rate, function, category, since in (
            (2, 100, "f", "New", None),
            (3, 115, "f", "Still open", None),
            (4, 130, "f", "Worse", 4),
            (5, 130, "f", "Still open", 4),
            (6, 130, "g", "Worse", 6),
            (7, 130, "g", "Still open", 6),
            (8, 130, "g", "Still open", 6),
        ):
            self.record(night, leak("a", finding(site(rate, function))))
            self.prune(1)
            reports = self.nightly(status=LEAK)
            self.assertEqual(reports.categories, {"a": category})
            labels = "Last good", "First bad", "Last unchanged", "Worse since"
            commits = [at(1), at(2), since and at(since - 1), since and at(since)]
            self.assertEqual(list(map(reports.facts("a").get, labels)), commits)

    def test_a_footprint_that_jumps_is_pointed_out_and_passes(self):
        for night in range(1, 12):
            late = night >= 5
            self.record(
                night,
                clean("steady", steady=90_000 if late else 10_000, peak=100_000),
                clean("peak", peak=2 << 20 if late else 1 << 20),
                clean("resident", resident=300 << 20 if late else 100 << 20),
                clean("tiny", steady=400 if late else 8),
                clean("slight", steady=1_100_000 if late else 1_000_000),
                clean("spike", steady=90_000 if night == 8 else 10_000),
                clean("noisy", resident=(100 << 20) * (1 + night % 2)),
            )
        reports = self.nightly(status=CLEAN)
        jumped = [title for title, each in reports.categories.items() if each == "Footprint jumped"]
        self.assertEqual(jumped, ["peak", "resident", "steady"])
        change = f"from 1 MiB to 2 MiB, at {at(5)}, after {at(4)}"
        self.assertEqual(reports.facts("peak"), {"Peak memory": change})
        self.record(12, clean("peak", peak=2 << 20))
        self.assertEqual(self.nightly(status=CLEAN).categories["peak"], "Clean")

    def test_lanes_have_their_own_timelines_and_a_silent_one_is_named(self):
        self.record(1, leak("a"), lane="gcc")
        self.record(1, clean("a", labels={"lane": "asan"}), lane="asan")
        self.record(2, leak("a", labels={"lane": "asan"}), lane="asan")
        self.record(2, leak("a"), lane="gcc")
        categories = {"a [lane=asan]": "New", "a [lane=gcc]": "Still open"}
        self.assertEqual(self.nightly(status=LEAK).categories, categories)
        self.record(3, clean("a"), lane="gcc")
        self.assertEqual(self.nightly(status=LEAK).categories["the lane 'asan'"], "Missing")

    def test_a_crash_or_a_lost_lane_is_an_error_until_its_loops_have_run(self):
        self.record(1, clean("a"), outcome(verdict="error", message="killed by signal 11"))
        self.assertIn("killed by signal 11", self.nightly(status=ERROR).markdown)
        self.record(2, inconclusive("a", excused=True), outcome())
        self.nightly(status=INCONCLUSIVE)
        self.nightly("--allow-inconclusive", status=CLEAN)
        for _ in range(2):
            self.leakloop("history", "record", "h.db", "unbuilt", "--commit", "c3", status=ERROR)
        self.assertEqual(self.query("SELECT count(*) FROM runs"), [(3,)])
        self.assertEqual(
            self.nightly(status=ERROR).categories, {"unbuilt": "Error", "a": "Missing"}
        )
        self.leakloop(
            "history",
            "record",
            "h.db",
            self.folder(clean("b", started_us=0)),
            "--commit",
            "c4",
            status=CLEAN,
        )
        self.assertIn("no result since an error at c3", self.nightly(status=ERROR).terminal)
        self.forget("a")
        self.nightly(status=CLEAN)


class Recording(HistoryCase):
    def test_recording_twice_changes_nothing(self):
        shards = [self.folder(leak("a")), self.folder(clean("b"), outcome())]
        self.leakloop("history", "record", "h.db", *shards, "--commit", "c1", status=CLEAN)
        before = (self.scratch / "h.db").read_bytes()
        again = ["history", "record", "h.db", *reversed(shards), "--commit", "c1"]
        self.assertIn("already recorded", self.leakloop(*again, status=CLEAN))
        self.assertEqual((self.scratch / "h.db").read_bytes(), before)
        self.assertEqual(self.nightly(status=LEAK).facts("a")["First bad"], at(1))

    def add(self, folder, *flags, commit="c1", status=CLEAN):
        flags = ["--commit", commit, *flags]
        return self.leakloop("history", "record", "h.db", folder, *flags, status=status)

    def test_results_without_a_date_are_known_by_their_findings(self):
        first, faster = (leak("a", finding(site(rate, "f")), started_us=0) for rate in (8, 80))
        self.add(self.folder(first))
        self.add(self.folder(clean("a", started_us=0)), commit="c2")
        self.assertIn("already", self.add(self.folder(first)))
        self.assertNotIn("already", self.add(self.folder(faster)))

    def test_shards_that_are_recorded_apart_are_one_run(self):
        shards = [self.folder(each) for each in (leak("a"), error("b"), clean("c"))]
        for shard in shards + shards:
            self.add(shard)
        categories = {"a": "New", "b": "Error", "c": "Clean"}
        self.assertEqual(self.nightly(status=ERROR).categories, categories)
        for name in categories:
            self.add(self.folder(clean(name)))
        self.assertEqual(self.nightly(status=LEAK).categories, categories | {"b": "Clean"})
        self.assertEqual(self.query("SELECT count(*) FROM runs"), [(1,)])

    def test_only_the_same_work_replaces_a_failed_command(self):
        failed = {"verdict": "error", "run": "first", "labels": "shard=1", "folder": "r"}
        good = failed | {"verdict": "clean", "run": "second"}
        for i, (loops, again, status) in enumerate(
            (
                ([], outcome(**good), CLEAN),
                ([], outcome(**good | {"labels": "shard=2"}), ERROR),
                ([], outcome(**good | {"folder": "r2"}), ERROR),
                ([clean("a", run="first")], outcome(**good | {"folder": "r2"}), CLEAN),
                ([clean("a", run="first")], outcome(0, "./tests a", **good), ERROR),
            )
        ):
            with self.subTest(i):
                self.add(
                    self.folder(*loops, outcome(**failed)),
                    "--date=2025-03-01",
                    status=CLEAN if loops else ERROR,
                )
                self.add(self.folder(clean("a", run="second"), again), "--date=2025-03-01T01:00")
                self.nightly(status=status)
            (self.scratch / "h.db").unlink()

    def test_a_shard_that_looks_like_a_retry_clears_no_loop_that_it_lacks(self):
        self.record(1, clean("a"), clean("b"))
        self.add(
            self.folder(outcome(verdict="error")), "--date=2025-03-02", commit="c2", status=ERROR
        )
        self.record(2, clean("b", run="other"), outcome(run="other"))
        self.assertEqual(self.nightly(status=ERROR).categories, {"a": "Missing", "b": "Clean"})

    def test_a_leak_is_fixed_by_another_commit_and_a_loop_as_thorough(self):
        self.record(1, leak("a"))
        self.add(self.folder(clean("a")), "--date", "2025-03-02")
        self.assertEqual(self.nightly(status=LEAK).categories, {"a": "Flip-flopping"})
        self.record(3, clean("a", quick=True))
        self.assertEqual(self.nightly(status=LEAK).categories, {"a": "Missing"})
        self.record(4, clean("a"))
        self.assertEqual(self.nightly(status=CLEAN).categories, {"a": "Fixed"})

    def test_a_date_in_the_future_hides_no_later_night_and_ages_no_other_lane(self):
        self.record(1, clean("a"), lane="other")
        self.record(2, clean("a"), lane="other")
        self.assertIn("in the future", self.add(self.folder(clean("a")), "--date", "2999-01-01"))
        self.assertIn("dropped 0 runs", self.prune(14))
        self.record(2, leak("a"))
        self.assertEqual(self.nightly(status=LEAK).categories["a"], "New")

    def test_shards_that_share_a_name_must_be_recorded_together(self):
        self.add(self.folder(leak("both"), clean("a")))
        self.add(self.folder(clean("both"), clean("b")), status=ERROR)
        self.assertIn("in one command", self.nightly(status=ERROR).terminal)

    def test_a_run_that_will_not_be_judged_is_said_to_be(self):
        self.record(2, clean("a"))
        self.assertRegex(self.add(self.folder(leak("a"))), "not be judged.* c2 ")

    def test_a_date_may_lack_seconds_or_have_fractions(self):
        for time in "T02:30Z", "T02:30:00.123Z", "T04:30:00,5+02:00", " 01:30 -0100", "T02:30":
            self.add(self.folder(clean("a")), "--date", "2025-03-01" + time)
        self.assertEqual(self.query("SELECT DISTINCT date FROM runs"), [(1_740_796_200,)])

    def test_a_retry_can_show_a_leak(self):
        self.record(1, clean("a"))
        self.record(1, leak("a"))
        self.assertEqual(self.nightly(status=LEAK).categories, {"a": "New"})

    def test_runs_are_in_order_of_date_not_of_recording(self):
        for night, make in (3, leak), (1, clean), (2, leak):
            self.record(night, make("a"))
        reports = self.nightly(status=LEAK)
        self.assertEqual(reports.facts("a"), {"Last good": at(1), "First bad": at(2)})

    def test_names_are_never_taken_for_sql_or_for_a_uri(self):
        words = "x'); DROP TABLE runs; --"
        for name in ":memory:", "file:a?mode=memory":
            flags = ["--commit", words, "--lane", words]
            self.leakloop("history", "record", name, self.folder(leak(words)), *flags, status=0)
            reports = self.publish("history", "report", name, status=LEAK)
            self.assertEqual(reports.categories, {f"{words} [lane={words}]": "New"})


class Pruning(HistoryCase):
    def test_old_runs_go_and_an_open_leak_keeps_its_commits(self):
        self.play("ccclllllll", "clcccccccc", "clc-------")
        before = self.nightly(status=LEAK).facts("ccclllllll")
        self.assertIn("dropped 6 runs", self.prune(2))
        self.assertIn("dropped 0 runs", self.prune(2))
        commits = self.query("SELECT commit_id FROM runs ORDER BY date")
        self.assertEqual(commits, [("c3",), ("c4",), ("c9",), ("c10",)])
        self.assertEqual(self.query("SELECT count(*) FROM loops"), [(2,)])
        self.assertEqual(self.nightly(status=LEAK).facts("ccclllllll"), before)

    def test_a_last_good_commit_outlasts_nights_that_say_nothing(self):
        for night, letter in enumerate("cceeell", 1):
            self.record(night, MAKERS[letter]("a"))
            self.prune(2)
        bounds = {"Last good": at(2), "First bad": at(6)}
        self.assertEqual(self.nightly(status=LEAK).facts("a"), bounds)

    def test_a_lane_that_has_stalled_keeps_its_latest_run(self):
        self.record(1, leak("a"), lane="stalled")
        self.record(20, clean("a"), lane="running")
        self.prune(14)
        self.assertEqual(self.nightly(status=LEAK).categories["a [lane=stalled]"], "New")

    def test_a_retired_lane_can_be_removed_and_the_file_shrinks(self):
        self.record(1, *(leak(f"a{i}") for i in range(50)), lane="retired")
        self.record(1, clean("a"), lane="kept")
        size = (self.scratch / "h.db").stat().st_size
        self.prune(0, "--lane", "retired")
        self.assertEqual(self.nightly(status=CLEAN).categories, {"a [lane=kept]": "Clean"})
        self.assertLess((self.scratch / "h.db").stat().st_size, size / 2)


if __name__ == "__main__":
    unittest.main()
