"""The examples of docs/install.md, run as they stand there."""

import json
import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from scratch import SOURCE, commit_source, run

home = tempfile.TemporaryDirectory()
HOME = Path(home.name)
REPOSITORY = HOME / "repository"


def setUpModule():
    unittest.addModuleCleanup(home.cleanup)
    commit_source(REPOSITORY)


def example(start):
    blocks = re.findall(r"```\w+\n(.*?)```", (SOURCE / "docs/install.md").read_text(), re.DOTALL)
    (block,) = (block for block in blocks if block.startswith(start))
    return block


def verdicts(folder):
    results = (json.loads(path.read_bytes()) for path in folder.glob("*.json"))
    return {result["name"]: result["verdict"] for result in results}


def add_cmocka_test(project):
    """To a Meson project. Returns whether cmocka is there."""
    if not run(project, "sh", "-c", "pkg-config --modversion cmocka 2>/dev/null || true"):
        assert not os.environ.get("CI"), "cmocka is not installed"
        return False
    specimen = SOURCE / "suites/adoption/frameworks/mains/cmocka.c"
    with (project / "meson.build").open("a") as build:
        mains = "[dependency('leakloop-cmocka'), dependency('cmocka')]"
        print(f"executable('mocked', '{specimen}', dependencies: {mains})", file=build)
    return True


def repeats_tests(program):
    return "looped 2 of 2" in run(program.parent, program, "healthy", "leaks", status=1)


class Subproject(unittest.TestCase):
    def test_a_wrap_gives_the_library_and_the_command(self):
        project = HOME / "meson-user"
        (project / "subprojects").mkdir(parents=True)
        wrap = example("[wrap-git]").replace("URL", REPOSITORY.as_uri())
        (project / "subprojects/leakloop.wrap").write_text(wrap)
        (project / "meson.build").write_text(example("project("))
        shutil.copy(SOURCE / "examples/running_loss.c", project)
        has_cmocka = add_cmocka_test(project)

        run(project, "meson", "setup", "build", "--force-fallback-for=leakloop")
        output = run(project, "meson", "test", "-C", "build", "--print-errorlogs", status=1)

        log = (project / "build/meson-logs/testlog.json").read_text().splitlines()
        statuses = {test["name"]: test["returncode"] for test in map(json.loads, log)}
        self.assertEqual(statuses, {"plain": 0, "with results": 1})
        self.assertEqual(verdicts(project / "build/results"), {"train/running_loss": "leak"})
        self.assertRegex(output, r"running_loss\.c:\d+  total = add")
        if has_cmocka:
            run(project, "meson", "compile", "-C", "build", "mocked")
            self.assertTrue(repeats_tests(project / "build/mocked"))


class Source(unittest.TestCase):
    def test_what_is_missing_is_one_message_with_the_line_that_installs_it(self):
        hidden = {"PKG_CONFIG_LIBDIR": os.devnull, "PKG_CONFIG_PATH": "", "CMAKE": "false"}
        output = run(REPOSITORY, "meson", "setup", "build-bare", status=1, **hidden)
        (error,) = re.findall(r"ERROR: .*", output)
        self.assertIn("apt-get install pkg-config libdw-dev libjansson-dev libsqlite3-dev", error)


class Tarball(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        run(REPOSITORY, "meson", "setup", "build", "-Dengine=disabled", "-Dtests=disabled")
        run(REPOSITORY, "meson", "dist", "-C", "build", "--no-tests", "--formats=gztar")
        (tarball,) = (REPOSITORY / "build/meson-dist").glob("*.tar.gz")
        run(HOME, "tar", "xf", tarball)
        unpacked = HOME / tarball.name.removesuffix(".tar.gz")
        # Python finds a Meson that pip put in the real home only through PYTHONUSERBASE.
        user_base = os.environ.get("PYTHONUSERBASE", Path.home() / ".local")
        script = example("meson setup build-install")
        run(unpacked, "sh", "-ec", script, HOME=HOME, PYTHONUSERBASE=user_base)
        shutil.move(unpacked / "running_loss", HOME)
        shutil.rmtree(unpacked)

    def test_a_program_built_with_pkg_config_needs_nothing_set(self):
        self.assertIn("grows by 16 B", run(HOME, "./running_loss", status=1))
        run(HOME, "./running_loss", "fixed")

    def test_meson_has_the_mains_through_pkg_config(self):
        project = HOME / "meson-installed"
        project.mkdir()
        (project / "meson.build").write_text("project('user', 'c')\n")
        if not add_cmocka_test(project):
            self.skipTest("cmocka is not installed")
        run(project, "meson", "setup", "build", PKG_CONFIG_PATH=HOME / ".local/lib/pkgconfig")
        run(project, "meson", "compile", "-C", "build")
        self.assertTrue(repeats_tests(project / "build/mocked"))

    def test_cmake_with_googletest(self):
        project = HOME / "cmake-user"
        project.mkdir()
        has_gtest = run(project, "sh", "-c", "pkg-config gtest && command -v cmake || true")
        if not has_gtest and not os.environ.get("CI"):
            self.skipTest("CMake or GoogleTest is not installed")
        (project / "CMakeLists.txt").write_text(example("cmake_minimum_required"))
        (project / "tests.cc").write_text(example("#include <gtest/gtest.h>"))
        installed = {
            "PATH": f"{HOME}/.local/bin:{os.environ['PATH']}",
            "CXXFLAGS": "-Wall -Wextra -Wpedantic -Wshadow -Werror -fno-exceptions",
        }
        output = run(project, "sh", "-ec", example("cmake -B"), status=1, **installed)
        expected = {"Trainer.KeepsEveryLoss": "leak", "Trainer.KeepsTheLastLoss": "clean"}
        self.assertEqual(verdicts(project / "results"), expected, output)

        run(project / "build", "ctest", "--output-junit", "log.xml", status=8)
        tests = ElementTree.parse(project / "build/log.xml").findall("testcase")
        failed = [test for test in tests if test.find("failure") is not None]
        self.assertEqual(len(tests), 3)
        self.assertEqual([test.get("name") for test in failed], ["Trainer.KeepsEveryLoss"])
        self.assertRegex(failed[0].findtext("system-out"), r"tests\.cc:7  TEST.*KeepsEveryLoss")


if __name__ == "__main__":
    unittest.main()
