"""leakloop_check_run_all() on a suite with known faults, judged by Check's own XML log."""

import os
import unittest
from xml.etree import ElementTree

from harness import CommandTest

COMMAND, SPECIMEN, LAYOUTS = (os.environ[name] for name in ("COMMAND", "SPECIMEN", "LAYOUTS"))


class CheckTest(CommandTest):
    forks = "yes"

    def run_case(self, case, *arguments, status, launcher=(), **variables):
        if case:
            variables["CK_RUN_CASE"] = case
        return self.execute(
            *launcher,
            SPECIMEN,
            *arguments,
            status=status,
            CK_FORK=self.forks,
            CK_XML_LOG_FILE_NAME="log.xml",
            LEAKLOOP_RESULTS=self.folder,
            **variables,
        )

    def log(self):
        """Each test's name, result and message, as Check reports them."""
        tests = ElementTree.parse(self.scratch / "log.xml").findall(".//{*}test")
        return [(t.findtext("{*}id"), t.get("result"), t.findtext("{*}message")) for t in tests]

    def failures(self):
        return [(name, message) for name, result, message in self.log() if result != "success"]

    def verdicts(self):
        return [(result["name"].split("/")[-1], result["verdict"]) for result in self.results()]


class Forked(CheckTest):
    def test_a_test_is_repeated_with_its_seed(self):
        self.run_case("seeded", status=0)
        self.assertEqual(self.verdicts(), [("is_seeded", "clean")])

    def test_a_leak_fails_its_test_and_no_other(self):
        output = self.run_case("plain", status=1)
        rows = [(f"leaks_in_one_row[{i}]", "leak" if i == 4 else "clean") for i in (3, 4, 5)]
        self.assertEqual(self.verdicts(), [("leaks", "leak"), ("is_healthy", "clean"), *rows])
        self.assertEqual(len(self.log()), 6)
        (first, first_message), (second, second_message) = self.failures()
        self.assertEqual((first, second), ("leaks", "leaks_in_one_row"))
        self.assertIn("100% %s/plain/leaks: leak", first_message)
        self.assertRegex(first_message, r"(?s)24 B in 1 block per iteration.*in remember")
        self.assertIn("grows by 40 B", second_message)
        self.assertIn("plain/opts_out: it calls leakloop_once()", output)
        self.assertIn("looped 5 of 6 tests", output)

    def test_the_launcher_gives_the_verdict(self):
        self.run_case("plain", status=1, launcher=[COMMAND, "run"])
        self.run_case("fixtures", status=0, launcher=[COMMAND, "run"])

    def test_quick_loops(self):
        self.run_case("plain", status=1, LEAKLOOP_QUICK=1, LEAKLOOP_PATIENCE=8)
        found = {(each["verdict"], each["iterations"]) for each in self.results()}
        self.assertEqual(found, {("clean", 4), ("leak", 32)})

    def test_checked_fixtures_run_each_time_and_unchecked_ones_once(self):
        output = self.run_case("fixtures", "twenty", status=0)
        self.assertEqual([result["iterations"] for result in self.results()], [20])
        self.assertEqual(output.count("torn down"), 21)
        self.assertNotIn("out of order", output)

    def test_a_leak_in_a_fixture_counts(self):
        self.run_case("leaky fixture", status=1)
        self.assertEqual(self.results()[0]["findings"][0]["per_iteration"], 56)

    def test_a_failing_fixture_fails_the_test(self):
        for case in ("failing set-up", "failing teardown"):
            self.assertNotIn("torn down", self.run_case(case, status=1))
            self.assertEqual(self.failures(), [("is_healthy", "the fixture's own failure")])

    def test_failures_keep_their_messages_and_spare_the_next_test(self):
        output = self.run_case("failures", status=1)
        expected = [
            ("fails", "its own failure"),
            ("fails_when_repeated", "ran too often"),
            ("fails_in_its_loop", "its own failure"),
        ]
        self.assertEqual(self.failures(), expected)
        self.assertEqual(
            self.verdicts(),
            [("fails_when_repeated", "error"), ("own", "error"), ("is_healthy", "clean")],
        )
        self.assertRegex(output, r"fails_when_repeated passed at first, but in run 3 .*_once\(\)")
        # Check itself tears down after a failure only when it does not fork.
        after_failures = 0 if self.forks == "yes" else 3
        self.assertEqual(output.count("torn down"), 2 + 129 + after_failures)

    def test_a_test_with_a_loop_of_its_own_is_left_alone(self):
        self.assertIn("looped 3 of 3", self.run_case("own loops", status=0))
        self.assertEqual(self.verdicts(), [("own", "clean")] * 3)

    def test_one_whose_own_loop_leaks_has_been_checked(self):
        output = self.run_case("own leak", status=1)
        self.assertIn("looped 1 of 1", output)
        self.assertNotIn("not looped", output)

    def test_a_run_that_loops_nothing_is_an_error(self):
        self.assertIn("no test was looped", self.run_case("", "only-opted-out", status=2))
        self.assertIn("no test ran", self.run_case("mistyped", status=2))

    def test_an_opted_out_test_may_be_selected_by_itself(self):
        self.assertIn("looped 0 of 1 test", self.run_case("opted out", status=0))
        self.run_case("opted out", status=2, launcher=[COMMAND, "run"])

    def test_a_loop_that_cannot_start_fails_the_test(self):
        self.run_case("fixtures", status=1, LEAKLOOP_HORIZON="far")
        self.assertIn("LEAKLOOP_HORIZON", self.failures()[0][1])

    def test_the_runner_is_left_as_it_was(self):
        self.run_case("leaky fixture", "then-plainly", status=1)
        self.assertEqual(self.log(), [("is_healthy", "success", "Passed")])
        self.assertEqual(len(self.results()), 1)

    def test_exit_in_a_later_run_does_not_pass(self):
        output = self.run_case("exit", status=1 if self.forks == "yes" else 2)
        self.assertIn("exits_when_repeated passed at first, but in run 5", output)


class Unforked(Forked):
    forks = "no"


class Endings(CheckTest):
    def test_signal_and_exit_tests_run_once(self):
        output = self.run_case("expected", status=0)
        self.assertEqual([result for _, result, _ in self.log()], ["success"] * 5)
        self.assertEqual(self.verdicts(), [("returns", "clean")])
        self.assertEqual(output.count("not looped"), 4)
        self.assertEqual(len(list(self.folder.glob("*.unchecked"))), 4)

    def test_a_missing_signal_still_fails(self):
        self.run_case("no signal", status=1)
        self.assertEqual(self.results(), [])

    def test_an_exit_that_check_passes_fails_the_run(self):
        self.assertIn("its loop never ended", self.run_case("_exit", status=2))

    def test_the_timeout_is_for_each_run(self):
        self.run_case("slow", status=0)
        self.assertEqual(self.verdicts(), [("is_slow", "clean")])

    def test_a_hang_is_ended(self):
        self.run_case("hang", status=1)
        self.assertEqual(self.failures(), [("hangs_when_repeated", "Test timeout expired")])
        self.run_case("deaf", status=1)
        self.assertEqual([result for _, result, _ in self.log()], ["error"])


class Layouts(CommandTest):
    def test_only_the_known_layout_is_accepted(self):
        self.execute(LAYOUTS, status=0)
        self.execute(LAYOUTS, status=0, CK_TIMEOUT_MULTIPLIER=7, CK_DEFAULT_TIMEOUT=0)
        for change in ("runner", "test", "fixtures", "timeout"):
            self.assertIn("this version of Check", self.execute(LAYOUTS, change, status=1))


if __name__ == "__main__":
    unittest.main()
