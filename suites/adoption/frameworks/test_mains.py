"""Catch2, doctest, cmocka and Unity, through the CMake package of an install that has moved.

BUILD is the build to install. TEST_NEW_FRAMEWORKS has later releases than the system's, and
TEST_UNITY the source of Unity.
"""

import functools
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from harness import CommandTest

home = tempfile.TemporaryDirectory()
HOME = Path(home.name)
PREFIX = HOME / "moved prefix"
COMMAND = PREFIX / "bin/leakloop"
UNITY, NEW = (
    os.environ[name] if os.path.isdir(os.environ.get(name, "")) else ""
    for name in ("TEST_UNITY", "TEST_NEW_FRAMEWORKS")
)


def call(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout


def setUpModule():
    unittest.addModuleCleanup(home.cleanup)
    call("meson", "install", "-C", os.environ["BUILD"], "--no-rebuild", "--destdir", HOME / "root")
    next(HOME.glob("root/**/bin/leakloop")).parents[1].rename(PREFIX)


def need(is_there):
    if not is_there and not os.environ.get("CI"):
        raise unittest.SkipTest("ci/test installs the frameworks")


@functools.cache
def built(is_new):
    headers = Path(NEW if is_new else "/usr", "include")
    need(all((headers / each).exists() for each in ("catch2", "doctest", "cmocka.h")))
    folder = HOME / f"build-{is_new}"
    options = [f"-DCMAKE_PREFIX_PATH={PREFIX};{NEW if is_new else ''}", "-DCMAKE_BUILD_TYPE=Debug"]
    # The later releases need the C++ library that they come with.
    linking = f"-DCMAKE_EXE_LINKER_FLAGS=-L{NEW}/lib -Wl,-rpath,{NEW}/lib"
    options += [linking if is_new else f"-DUNITY={UNITY}"]
    call("cmake", "-S", Path(__file__).with_name("mains"), "-B", folder, "-GNinja", *options)
    call("cmake", "--build", folder)
    return folder


class EveryFramework:
    """Subclasses say how to select tests, and what one failure makes the status."""

    is_new, failed = False, 1

    def run_tests(self, *names, status, flags=(), launcher=(), **variables):
        command = [*launcher, built(self.is_new) / self.program, *self.select(names), *flags]
        return self.execute(*command, status=status, LEAKLOOP_RESULTS=self.folder, **variables)

    def verdicts(self):
        return {re.sub(".*/(test_)?", "", each["name"]): each["verdict"] for each in self.results()}

    def test_a_leak_fails_its_test_and_no_other(self):
        output = self.run_tests("healthy", "leaks", "opts_out", "fixture", status=self.failed)
        self.assertEqual(self.verdicts(), {"healthy": "clean", "leaks": "leak", "fixture": "clean"})
        self.assertRegex(output, r"(?s)24 B in 1 block per iteration.*in remember")
        self.assertNotRegex(output, r"called from.*(leakloop|run_again|__wrap)")
        self.assertIn("opts_out: it calls leakloop_once()", output)
        self.assertIn("looped 3 of 4 tests", output)

    def test_the_command_gives_the_verdict(self):
        self.run_tests("healthy", status=0, launcher=[COMMAND, "run", "--quick"])
        self.run_tests("healthy", "leaks", status=1, launcher=[COMMAND, "run", "--quick"])

    def test_a_failure_is_the_tests_own_and_spares_the_next(self):
        output = self.run_tests("fails", "fixture", status=self.failed)
        self.assertEqual(output.count("its own failure"), 1)
        self.assertEqual(self.verdicts(), {"fixture": "clean"})

    def test_a_later_failure_is_shown_with_its_run(self):
        output = self.run_tests("fails_later", "fixture", status=self.failed)
        self.assertRegex(" ".join(output.split()), r"passed at first, but in run 3 it failed")
        self.assertRegex(output, r"fails_in_run_3\(\)|Evaluated To FALSE|: false")
        self.assertEqual(self.verdicts(), {"fails_later": "error", "fixture": "clean"})

    def test_exit_does_not_pass(self):
        self.assertIn("passed at first, but in run 3", self.run_tests("exits", status=2))

    def test_a_test_is_repeated_with_its_seed_and_later_ones_draw_as_they_would(self):
        def drawn(**variables):
            return re.findall("drew .*", self.run_tests("seeded", "draws", status=0, **variables))

        repeated = drawn()
        self.assertEqual(self.verdicts(), {"seeded": "clean"})
        self.assertEqual(len(repeated), 1)
        self.assertEqual(repeated, drawn(LEAKLOOP_ONLY="no test"))

    def test_only_runs_the_others_once(self):
        launcher = [COMMAND, "run", "--results", self.folder, "--only", "fixture$"]
        output = self.run_tests("healthy", "leaks", "fixture", status=0, launcher=launcher)
        self.assertEqual(output.count("the healthy test runs"), 1)
        self.assertNotIn("not looped", output)
        self.assertEqual(self.verdicts(), {"fixture": "clean"})
        self.assertEqual(list(self.folder.glob("*unchecked*")), [])


class WithRetries(EveryFramework):
    def test_new_random_numbers_find_a_leak_that_the_first_did_not(self):
        self.run_tests("leaks_by_chance", status=self.failed)
        self.assertEqual(self.verdicts(), {"leaks_by_chance": "leak"})

    def test_one_that_fails_in_its_second_run_passes_unchecked(self):
        output = self.run_tests("passes_once", "healthy", status=0)
        self.assertIn("passes_once: it fails or skips when run a second time", output)
        self.assertEqual(self.verdicts(), {"healthy": "clean"})
        self.assertEqual(len(list(self.folder.glob("*.unchecked"))), 1)

    def report(self, *names, status):
        self.run_tests(*names, status=status, **self.junit)
        tests = ElementTree.parse(self.scratch / "log.xml").iter("testcase")
        return {test.get("name"): test for test in tests}

    def test_the_report_for_junit_has_each_test_once_and_the_finding(self):
        report = self.report("healthy", "leaks", "seeded", status=self.failed)
        failures = {name: test.findtext("failure") for name, test in report.items()}
        self.assertRegex(" ".join(failures.pop("leaks").split()), "24 B in 1 block per iteration")
        self.assertEqual(failures, {"healthy": None, "seeded": None})
        self.assertEqual((self.scratch / "log.xml").read_text().count("<testcase "), 3)


class WithSections(WithRetries):
    def test_every_section_is_repeated(self):
        self.run_tests("sections", status=self.failed)
        self.assertEqual(self.results()[0]["findings"][0]["per_iteration"], 24)

    def test_only_the_first_runs_assertions_are_counted(self):
        output = self.run_tests("healthy", "seeded", status=0)
        self.assertRegex(output, r"\(2 assertions in 2 test cases\)|assertions: 2 \|")

    def test_expected_failures(self):
        self.run_tests("known_leak", "known_failure", status=0, launcher=[COMMAND, "run"])
        self.run_tests("known_leak", "known_failure", status=0)
        self.assertEqual(self.verdicts(), {"known_leak": "leak"})

    def test_a_later_crash_is_reported(self):
        tests = self.report("crashes", status=-11).values()
        self.assertIn(b"SIGSEGV", b"".join(map(ElementTree.tostring, tests)))

    def test_a_loop_around_a_section_does_not_pass(self):
        self.assertIn(self.around, self.run_tests("loop_around_section", status=self.failed))

    def test_what_a_reporter_keeps_is_no_leak_and_hides_none(self):
        self.report("loop_with_assertions", "leaking_loop_with_assertions", status=self.failed)
        verdicts = {(each["name"], each["verdict"]) for each in self.results()}
        self.assertEqual(verdicts, {("healthy", "clean"), ("leaking", "leak")})
        (leaking,) = (each for each in self.results() if each["findings"])
        self.assertEqual(leaking["findings"][0]["sites"][0]["per_iteration"], 24)

    def test_a_filter_that_matches_nothing_does_not_pass(self):
        self.run_tests("mistyped", status=2)

    def test_listing_loops_nothing(self):
        self.assertNotIn("leakloop:", self.run_tests("leaks", status=0, flags=[self.listing]))


class Catch2(WithSections, CommandTest):
    program, listing, around = "catch2", "--help", "Put the loop inside"
    junit = {"flags": ["-r", "junit", "-o", "log.xml"]}  # noqa: RUF012

    def select(self, names):
        return ["--order", "decl", "--rng-seed", "0", ",".join(names)]

    def test_the_output_of_the_first_run_is_reported_once(self):
        self.report("sections", status=self.failed)
        output = ElementTree.parse(self.scratch / "log.xml").findtext("testsuite/system-out")
        self.assertEqual(re.findall(r"output of (\d)", output), ["1", "2"])

    def test_a_filter_of_sections_holds_in_every_run(self):
        self.run_tests("sections", status=0, flags=["-c", "first"])
        self.assertEqual(self.verdicts(), {"sections": "clean"})

    def test_ctest_runs_each_test_by_itself(self):
        ctest = ["ctest", "--test-dir", built(self.is_new)]
        output = self.execute(COMMAND, "run", "--results", self.folder, *ctest, status=1)
        self.assertIn("1 tests failed out of 3", output)
        self.assertEqual(self.verdicts(), {"healthy": "clean", "leaks": "leak"})


class Catch3(Catch2):
    is_new, failed = True, 42

    def test_a_section_that_skips_leaves_the_others_checked(self):
        self.assertIn("24 B in 1 block", self.run_tests("leaks_beside_a_skip", status=self.failed))

    def test_a_skipped_test_runs_once(self):
        self.assertIn("skips: it was skipped", self.run_tests("skips", "healthy", status=0))


class Doctest(WithSections, CommandTest):
    program, listing, around = "doctest", "--list-test-cases", "in remember"
    junit = {"flags": ["-r=junit", "-o=log.xml"]}  # noqa: RUF012

    def select(self, names):
        return [f"-tc={','.join(names)}"]

    def test_a_filter_of_subcases_holds_in_every_run(self):
        self.run_tests("sections", status=0, flags=["-sce=leaks"])
        self.assertEqual(self.verdicts(), {"sections": "clean"})


class NewDoctest(Doctest):
    is_new = True


class Cmocka(WithRetries, CommandTest):
    program, select = "cmocka", list
    junit = {"CMOCKA_MESSAGE_OUTPUT": "XML", "CMOCKA_XML_FILE": "log.xml"}  # noqa: RUF012

    def test_each_run_has_empty_mocks_and_only_the_first_is_reported(self):
        output = self.run_tests("mocks", "skips", status=0)
        self.assertEqual(self.verdicts(), {"mocks": "clean"})
        self.assertEqual(output.count("[ RUN      ]"), 2)

    def test_closing_a_plugin_that_was_linked_the_same_way_is_no_exit(self):
        self.run_tests("closes_a_plugin", status=0)
        self.assertEqual(self.verdicts(), {"closes_a_plugin": "clean"})

    def test_a_value_that_is_left_over_is_the_tests_own_failure(self):
        self.assertNotIn("passed at first", self.run_tests("leaves_a_value", status=1))
        self.assertEqual(self.verdicts(), {})


class NewCmocka(Cmocka):
    is_new = True


class Unity(EveryFramework, CommandTest):
    program, runner = "unity", "plain"

    def select(self, names):
        need(UNITY)
        return [self.runner, *names]

    def test_each_test_is_reported_once(self):
        output = self.run_tests("healthy", "leaks", "skips", status=1)
        self.assertIn("3 Tests 1 Failures 1 Ignored", output)
        self.assertEqual(re.findall(r":(PASS|FAIL|IGNORE)", output), ["PASS", "FAIL", "IGNORE"])


class UnityGenerated(Unity):
    runner = "generated"


class UnityFixtures(CommandTest):
    def test_a_leak_fails_its_test_and_no_other(self):
        need(UNITY)
        output = self.execute(
            built(False) / "unity", "fixtures", status=1, LEAKLOOP_RESULTS=self.folder
        )
        verdicts = {each["name"]: each["verdict"] for each in self.results()}
        self.assertEqual(verdicts, {"group/healthy": "clean", "group/leaks": "leak"})
        self.assertIn("3 Tests 1 Failures 1 Ignored", output)


if __name__ == "__main__":
    unittest.main()
