"""The shell steps of ci/templates, in a user's project of each kind."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from scratch import SOURCE, commit_source, run, users_environment

try:
    import yaml
except ImportError:
    if os.environ.get("CI"):
        raise
    yaml = None

home = tempfile.TemporaryDirectory()
HOME = Path(home.name)

PROGRAM = """#include <leakloop.h>
#include <stdlib.h>
#include <string.h>
static void *volatile kept;
int main(int argc, char **argv) {
    leakloop_run *run = leakloop_begin(argv[argc - 1], NULL);
    while (leakloop_next(run)) {
        if (!strcmp(argv[argc - 1], "old") || %s) {
            kept = malloc(100);
        }
    }
    return leakloop_end(run);
}
"""
TESTS = """kept = []
def test_old():
    kept.append(bytes(100))
def test_new():
    if %s:
        kept.append(bytes(100))
"""
PROJECTS = {
    "meson": {
        "tests.c": PROGRAM,
        "meson.build": """project('user', 'c')
tests = executable('tests', 'tests.c', dependencies: dependency('leakloop'))
test('old', tests, args: 'old')
test('new', tests, args: 'new')
""",
    },
    "cmake": {
        "tests.c": PROGRAM,
        "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project(user C)
enable_testing()
find_package(PkgConfig REQUIRED)
pkg_check_modules(leakloop REQUIRED IMPORTED_TARGET leakloop)
add_executable(tests tests.c)
target_link_libraries(tests PRIVATE PkgConfig::leakloop)
add_test(NAME old COMMAND tests old)
add_test(NAME new COMMAND tests new)
""",
    },
    "pytest": {"test_user.py": TESTS},
}
HEALTHY, LEAKY, BROKEN = "0", "1", "not even code"


def setUpModule():
    if not yaml:
        raise unittest.SkipTest("PyYAML is not installed")
    unittest.addModuleCleanup(home.cleanup)
    commit_source(HOME / "leakloop's source")


def with_line_for(kind, name):
    """The template, after the one change. Nothing is fetched, so pytest is the one at hand."""
    text = (SOURCE / "ci/templates" / name).read_text()
    (line,) = re.findall(rf"(?m)^ *(?:# )?TEST: (.*\b{kind} .*)$", text)
    line = line.rpartition(".venv/bin/")[2]
    return yaml.safe_load(re.sub(r"(?m)^( *TEST:) .*$", rf"\1 {line}", text))


class Service:
    """Runs each job in a fresh checkout, with only the caches kept between them."""

    def __init__(self, kind):
        self.kind, self.caches, self.commits = kind, Path(tempfile.mkdtemp(dir=HOME)), 0

    def check_out(self, code):
        self.folder = Path(tempfile.mkdtemp(dir=HOME))
        self.commits += 1
        for name, text in PROJECTS[self.kind].items():
            (self.folder / name).write_text(text.replace("%s", code))
        (self.folder / "subprojects").mkdir()
        (self.folder / "subprojects/leakloop").symlink_to(HOME / "leakloop's source")

    def restore(self, name):
        if (self.caches / name).exists():
            run(HOME, "cp", "-r", self.caches / name, self.folder)

    def save(self, name):
        run(HOME, "rm", "-rf", self.caches / name)
        run(HOME, "cp", "-r", self.folder / name, self.caches)

    def shell(self, script, variables):
        done = subprocess.run(
            ["bash", "-e", "-c", script],
            cwd=self.folder,
            env=users_environment(**variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.log = done.stdout
        return done.returncode


class GitHub(Service):
    def run_job(self, name, code, branch):
        workflow = with_line_for(self.kind, "github.yml")
        self.check_out(code)
        files = {each: self.folder / each for each in ("GITHUB_PATH", "GITHUB_ENV")}
        files["GITHUB_STEP_SUMMARY"] = self.folder / "summary"
        variables = workflow["env"] | files | {"RUNNER_TEMP": HOME, "GITHUB_SHA": self.commits}
        status = 0
        for step in workflow["jobs"][name]["steps"]:
            condition, action = step.get("if", ""), step.get("uses", "")
            if (status and "!cancelled()" not in condition) or (
                "ref_name" in condition and f"'{branch}'" not in condition
            ):
                continue
            if action.startswith("actions/cache/"):
                (self.save if "save" in action else self.restore)(step["with"]["path"])
            elif "run" in step:
                status = self.shell(step["run"], variables) or status
                variables["PATH"] = (
                    f"{files['GITHUB_PATH'].read_text().strip()}:{os.environ['PATH']}"
                )
                variables.update([files["GITHUB_ENV"].read_text().strip().split("=", 1)])
        self.report = (self.folder / "summary").read_text()
        return status


class GitLab(Service):
    def run_job(self, name, code, branch):
        pipeline = with_line_for(self.kind, "gitlab-ci.yml")
        job = pipeline[".leakloop"] | pipeline["leak-" + name]
        self.check_out(code)
        (cached,) = job["cache"]["paths"]
        self.restore(cached)
        # Python finds a Meson that pip put in the real home only through PYTHONUSERBASE.
        user_base = os.environ.get("PYTHONUSERBASE", Path.home() / ".local")
        variables = {"HOME": HOME, "PYTHONUSERBASE": user_base, "CI_COMMIT_SHA": self.commits}
        script = "\n".join(job["before_script"] + job["script"])
        status = self.shell(script, job["variables"] | variables)
        rule = job["rules"][-1 if branch == "main" else 0]
        if rule.get("variables", {}).get("BASELINE_POLICY") != "pull":
            self.save(cached)
        self.report = self.log
        return status


class Templates(unittest.TestCase):
    def play(self, service, *jobs):
        if not shutil.which(service.kind) and not os.environ.get("CI"):
            self.skipTest(f"{service.kind} is not installed")
        for name, code, branch, status, said in jobs:
            with self.subTest(job=name, code=code, branch=branch):
                self.assertEqual(service.run_job(name, code, branch), status, service.log)
                self.assertIn(said, service.report)
                self.assertTrue((service.folder / "leaks.html").is_file())

    def play_pull_requests(self, service):
        self.play(
            service,
            ("gate", HEALTHY, "main", 1, "New"),
            ("gate", LEAKY, "topic", 1, "1 known"),
            ("gate", LEAKY, "topic", 1, "1 new"),
            ("gate", BROKEN, "main", 2, "Error"),
            ("gate", HEALTHY, "topic", 0, "quick"),
        )

    def play_nights(self, service):
        self.play(
            service,
            ("nightly", HEALTHY, "main", 1, "New"),
            ("nightly", BROKEN, "main", 2, "Error"),
            ("nightly", LEAKY, "main", 1, "git bisect start"),
        )

    def test_meson_on_github(self):
        self.play_pull_requests(GitHub("meson"))

    def test_cmake_on_gitlab(self):
        self.play_pull_requests(GitLab("cmake"))

    def test_pytest_on_github(self):
        self.play_pull_requests(GitHub("pytest"))

    def test_nights_on_github(self):
        self.play_nights(GitHub("cmake"))

    def test_nights_on_gitlab(self):
        self.play_nights(GitLab("meson"))


if __name__ == "__main__":
    unittest.main()
