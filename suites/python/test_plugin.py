"""The pytest plugin, on the suites in specimens/."""

import shutil
import sys
import unittest
from pathlib import Path
from xml.etree import ElementTree

from support import COMMAND, PACKAGE_PATH, LoopTest, need

SPECIMENS = Path(__file__).resolve().parent / "specimens"


class Plugin(LoopTest):
    def pytest(self, specimen, *arguments, status, launcher=()):
        """Returns each test's outcome, and keeps pytest's output and each test's message."""
        shutil.copy(SPECIMENS / f"{specimen}.py", self.scratch / "test_it.py")
        command = [*launcher, sys.executable, "-m", "pytest", "--junit-xml=out.xml", *arguments]
        path = {} if launcher else {"PYTHONPATH": PACKAGE_PATH}
        self.output = self.execute(*command, "--strict-markers", status=status, **path)
        outcomes, self.messages = {}, {}
        for case in ElementTree.parse(self.scratch / "out.xml").iter("testcase"):
            ends = [each for each in case if each.tag in ("failure", "error", "skipped")]
            is_xfail = ends and ends[0].get("type") == "pytest.xfail"
            outcomes[case.get("name")] = "xfail" if is_xfail else ends[0].tag if ends else "passed"
            self.messages[case.get("name")] = ends[0].get("message") if ends else ""
        return outcomes

    def assert_as_named(self, outcomes):
        """A specimen's name says what must become of it."""
        words = {"passes": "passed", "fails": "failure", "skips": "skipped", "xfails": "xfail"}
        self.assertTrue(outcomes)
        self.assertEqual(
            outcomes, {name: words[name.split("_")[1]] for name in outcomes}, self.output
        )

    def verdicts(self):
        return {each["name"].split("::")[-1]: each["verdict"] for each in self.results()}

    def test_marked_tests(self):
        self.assert_as_named(self.pytest("marked", "--leakloop", status=1))
        self.assertIn("`history` holds a growing list", self.messages["test_fails_by_leaking"])
        self.assertIn("left before", self.messages["test_fails_by_leaving_its_loop"])
        self.assertIn("when it is repeated", self.messages["test_fails_when_repeated"])
        self.assertEqual(self.verdicts()["a name of its own"], "clean")
        self.assertNotIn("test_passes_once_without_a_mark", self.verdicts())

    def test_xdist(self):
        self.assert_as_named(self.pytest("marked", "--leakloop", "-n", "2", status=1))
        self.assertEqual(len({each["run"] for each in self.results()}), 1)
        self.assertRegex(self.output, r"leakloop: \d+ tests ran under a loop")

    def test_an_existing_suite(self):
        for capture in ("fd", "sys"):
            with self.subTest(capture):
                arguments = ["--leakloop-all", f"--capture={capture}", "-rP"]
                self.assert_as_named(self.pytest("existing", *arguments, status=1))
                self.assertEqual(self.output.count("printed by the test"), 1)
                self.assertIn("1 test not checked for leaks", self.output)
        clean = [name for name, verdict in self.verdicts().items() if verdict == "clean"]
        self.assertEqual(set(clean), {name for name in self.messages if "_passes_" in name})

    def test_tests_that_change_their_fixtures(self):
        launcher = [COMMAND, "run", "--patience=8", "--"]
        for flags in [], ["--leakloop-quick"]:
            with self.subTest(flags):
                outcomes = self.pytest(
                    "with_fixtures", "--leakloop-all", *flags, status=1, launcher=launcher
                )
                if sys.version_info < (3, 12):
                    del outcomes["test_fails_in_a_loop_that_ends_by_a_flag"]
                self.assert_as_named(outcomes)
                for name in (name for name in outcomes if "_fails_" in name):
                    self.assertIn("holds a growing list", self.messages[name])
                self.assertIn("uses up `shared_batches`", "".join(self.messages.values()))
                self.assertIn("fixtures are set up for each run, since it uses", self.output)

    def test_the_finding_comes_first_in_a_unittest_class(self):
        self.pytest("marked", "--leakloop", "-k", "test_fails_in_a_class", status=1)
        self.assertRegex(self.output, r"test_fails_in_a_class _+\n+E +leakloop.LeakError")

    def test_a_timeout_holds_for_each_run(self):
        self.write(
            "test_it.py",
            """
            import itertools, time
            runs = itertools.count()
            def test_slow(): time.sleep(0.02)
            def test_hangs_later(): time.sleep(1000 * (next(runs) == 5))
        """,
        )
        command = [COMMAND, "run", "--", sys.executable, "-m", "pytest", "--leakloop-all"]
        self.execute(*command, "--timeout=2", "--timeout-method=thread", "-k", "slow", status=0)
        said = self.execute(*command, "--timeout=1", "-k", "hangs", status=2)
        self.assertIn("Timeout", said)

    def test_tests_that_only_leaves_out_run_once(self):
        self.write(
            "test_it.py",
            """
            import leakloop
            runs = []
            def test_other(): runs.append("other")
            def test_own_loop(): runs.extend(leakloop.loop("own", expect_leak=True))
            def test_wanted(): assert runs == ["other", 0]
        """,
        )
        run = [COMMAND, "run", "--only=wanted", "--", sys.executable, "-m", "pytest"]
        self.assertNotIn("unchecked", self.execute(*run, "--leakloop-all", status=0))
        self.assertEqual(self.verdicts(), {"test_wanted": "clean"})

    def test_a_test_that_is_not_checked_is_in_every_report(self):
        self.write(
            "test_it.py",
            """
            import pytest
            seen = set()
            def test_once():
                assert not seen
                seen.add(1)
            @pytest.mark.leakloop(skip=True)
            def test_skipped(): pass
            def test_fine(): pass
        """,
        )
        run = [COMMAND, "run", "--", sys.executable, "-m", "pytest", "--leakloop-all"]
        self.assertIn("2 unchecked", self.execute(*run, status=0))
        files = {"--html": "r.html", "--junit": "r.xml", "--markdown": "r.md"}
        flags = [word for pair in files.items() for word in pair]
        said = self.execute(COMMAND, "report", self.folder, *flags, "--github", status=0)
        self.assertIn("::warning title=Unchecked (2)", said)
        for text in said, *((self.scratch / name).read_text() for name in files.values()):
            self.assertIn("test_once", text)
            self.assertIn("test_skipped", text)

    def test_quick_suites(self):
        arguments = ["--leakloop-all", "--leakloop-quick", "-k", "passes"]
        self.assert_as_named(self.pytest("existing", *arguments, status=0))
        self.assertEqual({each["quick"] for each in self.results()}, {True})
        self.assertLessEqual(max(each["iterations"] for each in self.results()), 8)

    def test_under_the_command_an_xfailed_leak_is_an_expected_one(self):
        launcher = [COMMAND, "run", "--"]
        self.assert_as_named(self.pytest("marked", "-k", "xfails", status=0, launcher=launcher))
        leaks = [each["expect_leak"] for each in self.results() if each["verdict"] == "leak"]
        self.assertEqual(leaks, [True, True])

    def test_without_the_meters_a_marked_test_does_not_pass(self):
        outcomes = self.pytest("marked", "-k", "test_fails_by_leaking or without_a_mark", status=0)
        self.assertEqual(sorted(outcomes.values()), ["passed", "skipped"])
        self.assertIn("pytest --leakloop", self.messages["test_fails_by_leaking"])

    def test_a_run_that_checks_nothing_fails(self):
        self.pytest("marked", "--leakloop", "-k", "without_a_mark", status=1)
        self.assertIn("nothing was checked", self.output)

    def test_pytest_main_is_not_restarted(self):
        program = "import pytest, sys; sys.exit(pytest.main(['--leakloop']))"
        output = self.execute(sys.executable, "-c", program, status=4, PYTHONPATH=PACKAGE_PATH)
        self.assertIn("leakloop run -- ", output)


if __name__ == "__main__":
    need("pytest", "xdist", "pytest_mock", "pytest_asyncio", "pytest_timeout")
    unittest.main()
