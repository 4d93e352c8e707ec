"""leakloop::run_all_tests() on a suite with known faults, judged by GoogleTest's own XML."""

import os
import unittest
from xml.etree import ElementTree

from harness import CommandTest

COMMAND, SPECIMEN, OPTED_OUT = (os.environ[name] for name in ("COMMAND", "SPECIMEN", "OPTED_OUT"))


class GoogleTest(CommandTest):
    def run_tests(self, pattern, *arguments, status, launcher=()):
        flags = [f"--gtest_filter={pattern}", "--gtest_output=xml:log.xml", *arguments]
        return self.execute(
            *launcher, SPECIMEN, *flags, status=status, LEAKLOOP_RESULTS=self.folder
        )

    def log(self):
        tests = ElementTree.parse(self.scratch / "log.xml").iter("testcase")
        return {f"{test.get('classname')}.{test.get('name')}": test for test in tests}

    def failures(self):
        texts = {
            name: "\n".join(failure.text for failure in test.iter("failure"))
            for name, test in self.log().items()
        }
        return {name: text for name, text in texts.items() if text}

    def verdicts(self):
        return {result["name"]: result["verdict"] for result in self.results()}

    def test_a_leak_fails_its_test_and_no_other(self):
        output = self.run_tests("Plain.*", status=1)
        self.assertEqual(self.verdicts(), {"Plain.Leaks": "leak", "Plain.IsHealthy": "clean"})
        ((name, message),) = self.failures().items()
        self.assertEqual(name, "Plain.Leaks")
        self.assertRegex(message, r"(?s)24 B in 1 block per iteration.*in remember")
        self.assertRegex(output, r"\[  FAILED  \] Plain.Leaks \(")
        self.assertIn("Plain.OptsOut: it calls leakloop_once()", output)
        self.assertIn("looped 2 of 3 tests", output)

    def test_the_launcher_gives_the_verdict(self):
        self.run_tests("Plain.*", status=1, launcher=[COMMAND, "run"])
        self.run_tests("Deaths.*", status=0, launcher=[COMMAND, "run"])

    def test_quick_loops(self):
        self.run_tests("Plain.*", status=1, launcher=[COMMAND, "run", "--quick", "--patience=8"])
        found = {each["verdict"]: each["iterations"] for each in self.results()}
        self.assertEqual(found, {"clean": 4, "leak": 32})

    def test_each_run_has_a_new_fixture_and_the_suite_is_set_up_once(self):
        output = self.run_tests("Fixture.*", "20", status=0)
        self.assertEqual([result["iterations"] for result in self.results()], [20])
        self.assertEqual(output.count("torn down"), 22)

    def test_a_leak_in_a_fixture_counts(self):
        self.run_tests("LeakyFixture.*", status=1)
        self.assertEqual(self.results()[0]["findings"][0]["per_iteration"], 56)

    def test_each_value_and_type_has_its_own_verdict(self):
        self.run_tests("Generic*", status=1)
        leaky = {"Generic/Values.Keeps/1", "GenericTypes/1.KeepsWideOnes"}
        healthy = {"Generic/Values.Keeps/0", "GenericTypes/0.KeepsWideOnes"}
        expected = dict.fromkeys(leaky, "leak") | dict.fromkeys(healthy, "clean")
        self.assertEqual(self.verdicts(), expected)
        self.assertEqual(set(self.failures()), leaky)

    def test_bookkeeping_is_not_blamed(self):
        self.run_tests("Bookkeeping.*", status=0)
        self.assertEqual(list(self.verdicts().values()), ["clean"] * 3)
        properties = self.log()["Bookkeeping.Property"].iter("property")
        self.assertEqual([each.attrib for each in properties], [{"name": "key", "value": "value"}])

    def test_mocks(self):
        if "Mocks." not in self.execute(SPECIMEN, "--gtest_list_tests", status=0):
            self.skipTest("gMock is not installed")
        self.run_tests("Mocks.*", status=1)
        self.assertEqual(self.verdicts()["Mocks.AreHealthy"], "clean")
        self.assertIn("never called", self.failures()["Mocks.AreVerifiedInEachRun"])

    def test_the_expectations_of_a_mock_that_outlives_the_runs_are_no_leak_and_hide_none(self):
        if "SharedMock." not in self.execute(SPECIMEN, "--gtest_list_tests", status=0):
            self.skipTest("gMock is not installed")
        for flags in ([], ["--quick"]):
            self.folder = self.scratch / f"results{len(flags)}"
            self.run_tests("SharedMock.*", status=1, launcher=[COMMAND, "run", *flags])
            healthy, beside, more = self.results()
            self.assertIn("the expectations of a mock", str(healthy["remarks"]))
            self.assertEqual((healthy["verdict"], more["verdict"]), ("clean", "leak"))
            self.assertEqual(beside["findings"][0]["per_iteration"], 24)

    def test_a_test_draws_new_numbers_unless_it_fails_with_them(self):
        self.assertNotIn("Failure", self.run_tests("Random.ReliesOnItsSeed", status=0))
        self.run_tests("Random.LeaksByChance", status=1)
        self.assertEqual([result["verdict"] for result in self.results()], ["clean", "leak"])

    def test_a_loop_that_a_test_leaves_open_spares_the_next(self):
        self.run_tests("LeftLoop.*", status=1)
        self.assertEqual(self.verdicts(), {"left": "error", "LeftLoop.SparesTheNext": "clean"})

    def test_death_tests_run_once(self):
        output = self.run_tests("Deaths.*", status=0)
        self.assertEqual(self.verdicts(), {"Deaths.Survives": "clean"})
        self.assertEqual(output.count("it is a death test"), 2)

    def test_failures_keep_their_messages_and_spare_the_next_test(self):
        self.run_tests("Failures*", status=1)
        failures = self.failures()
        self.assertNotIn("leakloop", failures.pop("Failures.AtOnce").split("\n", 1)[1])
        self.assertEqual(self.log()["Failures.Skips"].get("result"), "skipped")
        causes = {
            "Failures.WhenRepeated": "ran too often",
            "Failures.SkipsWhenRepeated": "it was skipped",
            "Failures.ThrowsWhenRepeated": "from the body",
            "FailuresInFixture.WhenRepeated": "from the constructor",
        }
        self.assertEqual(set(failures), set(causes))
        for name, cause in causes.items():
            self.assertIn(cause, failures[name])
            self.assertRegex(failures[name], r"passed at first, but in run 3 .*leakloop_once\(\)")
        expected = dict.fromkeys(causes, "error") | {"FailuresAreOver.IsHealthy": "clean"}
        self.assertEqual(self.verdicts(), expected)

    def test_a_test_with_a_loop_of_its_own_is_left_alone(self):
        self.assertIn("looped 1 of 1", self.run_tests("OwnLoop.*", status=0))
        self.assertEqual(self.verdicts(), {"own": "clean"})

    def test_exit_does_not_pass(self):
        self.assertIn("passed at first, but in run 5", self.run_tests("Exit.*", status=2))

    def test_a_whole_suite_that_loops_nothing_is_an_error(self):
        self.assertIn("no test was looped", self.execute(OPTED_OUT, status=2))

    def test_shards_share_the_loops(self):
        for index in (0, 1):
            shard = {"GTEST_TOTAL_SHARDS": 2, "GTEST_SHARD_INDEX": index}
            flag = "--gtest_filter=Bookkeeping.*"
            self.execute(SPECIMEN, flag, status=0, LEAKLOOP_RESULTS=self.folder, **shard)
        self.assertEqual((len(self.results()), len(self.verdicts())), (3, 3))

    def test_a_shard_may_be_empty(self):
        shard = {"GTEST_TOTAL_SHARDS": 2, "GTEST_SHARD_INDEX": 1}
        self.execute(SPECIMEN, "--gtest_filter=Plain.Leaks", status=0, **shard)

    def test_a_filter_that_matches_nothing_is_an_error(self):
        self.assertIn("no test ran", self.run_tests("Mistyped.*", status=2))

    def test_an_opted_out_test_may_be_selected_by_itself(self):
        self.assertIn("looped 0 of 1 test", self.run_tests("Plain.OptsOut", status=0))
        self.run_tests("Plain.OptsOut", status=2, launcher=[COMMAND, "run"])

    def test_listing_and_help_loop_nothing_and_pass(self):
        for flag in ("--gtest_list_tests", "--help"):
            self.assertNotIn("leakloop:", self.run_tests("*", flag, status=0))
        self.assertEqual(self.results(), [])

    def test_repeating_and_shuffling(self):
        self.run_tests("Bookkeeping.*", "--gtest_repeat=2", "--gtest_shuffle", status=0)
        self.assertEqual([result["verdict"] for result in self.results()], ["clean"] * 6)

    def test_a_loop_that_cannot_start_fails_the_test(self):
        self.run_tests("Plain.IsHealthy", "3", status=1)
        self.assertIn("16", self.failures()["Plain.IsHealthy"])


if __name__ == "__main__":
    unittest.main()
