"""The shell steps of ci/templates, in a user's project of each kind."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
import zipfile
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
REPOSITORY = HOME / "leakloop's source"
PINNED = f"{REPOSITORY.as_uri()}#v1"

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
    "pytest": {"tests/test_user.py": TESTS, "user/__init__.py": ""},
}
HEALTHY, LEAKY, BROKEN = "0", "1", "not even code"


def setUpModule():
    if not yaml:
        raise unittest.SkipTest("PyYAML is not installed")
    unittest.addModuleCleanup(home.cleanup)
    commit_source(REPOSITORY)
    run(REPOSITORY, "git", "tag", "v1")
    # GitLab's image starts bare, and this machine has what it would install.
    (HOME / "bin").mkdir()
    (HOME / "bin/apt-get").symlink_to(shutil.which("true"))


def filled_in(name, kind, source, shards):
    """The template after a user's changes. Nothing is fetched, so pytest is the one at hand."""
    text = (SOURCE / "ci/templates" / name).read_text()
    (line,) = re.findall(rf"(?m)^ *(?:# )?(?:TEST|value): (.*\b{kind} .*)$", text)
    line = re.sub(r"python3 -m pip .*&& ", "", line)
    if shards > 1:
        line += re.search(r"`ctest( .*)`", text)[1]
    for pattern, value in (
        ("TEST:|value:", line),
        ("LEAKLOOP_FROM:", f'"{source}"'),
        ("shard:", list(range(1, shards + 1))),
        ("SHARDS: &leakloop-shards", shards),
    ):
        text = re.sub(rf"(?m)^( *(?:{pattern})) .*$", rf"\1 {value}", text)
    return yaml.safe_load(text)


def pack_wheel(prefix):
    """Lays an install out as ci/wheel does, which takes minutes."""
    wheel, python = HOME / "leakloop-0-py3-none-any.whl", prefix / "lib/leakloop-python"
    (entry_points,) = python.glob("*.dist-info/entry_points.txt")
    script = "\n[console_scripts]\nleakloop = leakloop._launch:run_command\n"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path in python.glob("leakloop/**/*.py"):
            archive.write(path, path.relative_to(python))
        for path in prefix / "bin/leakloop", prefix / "lib/libleakloop.so.0":
            archive.write(path, f"leakloop/_native/{path.name}")
        for name, text in {
            "entry_points.txt": entry_points.read_text() + script,
            "METADATA": "Metadata-Version: 2.1\nName: leakloop\nVersion: 0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"leakloop-0.dist-info/{name}", text)
    return wheel


class Service:
    """Runs each job in a fresh checkout, with only caches and artifacts kept between them."""

    def __init__(self, kind, source=PINNED, shards=1, home=HOME):
        self.kind, self.shards, self.home = kind, shards, home
        self.template = filled_in(self.FILE, kind, source, shards)
        self.caches, self.origin = (Path(tempfile.mkdtemp(dir=HOME)) for _ in range(2))
        self.is_installed, self.lost_shard = False, None
        run(self.origin, "git", "init", "--quiet", "--initial-branch=main")
        self.commit(HEALTHY, "main", "--orphan", "main")

    def commit(self, code, branch, *checkout):
        """By default on top of the main branch."""
        run(self.origin, "git", "checkout", "--quiet", *(checkout or ("-B", branch, "main")))
        for name, text in PROJECTS[self.kind].items():
            (self.origin / name).parent.mkdir(exist_ok=True)
            (self.origin / name).write_text(text.replace("%s", code))
        run(self.origin, "git", "add", "--all")
        run(self.origin, "git", "commit", "--quiet", "--allow-empty", "--message", code)

    def run_pipeline(self, name, branch, **variables):
        self.artifacts = Path(tempfile.mkdtemp(dir=HOME))
        self.sha = run(self.origin, "git", "rev-parse", branch).strip()
        self.log = ""
        for shard in range(1, self.shards + 1) if name == "gate" else ():
            if shard != self.lost_shard:
                self.start_job("shard", branch, shard, variables)
        return self.start_job(name, branch, None, variables)

    def start_job(self, name, branch, shard, variables):
        self.folder = Path(tempfile.mkdtemp(dir=HOME))
        run(HOME, "git", "clone", "--quiet", "--branch", branch, self.origin, self.folder)
        return self.run_job(name, branch, shard, variables)

    def copy(self, name, source, target):
        if (source / name).exists():
            run(HOME, "cp", "-r", source / name, target)

    def save(self, name):
        run(HOME, "rm", "-rf", self.caches / name)
        self.copy(name, self.folder, self.caches)

    def shell(self, script, variables):
        if self.is_installed:  # Every job installs alike, and takes seconds over it.
            script = re.sub(r"(?ms)^python3 -m venv .*?^esac$", "", script)
        done = subprocess.run(
            ["bash", "-e", "-c", script],
            cwd=self.folder,
            env=users_environment(PYTHONPATH=Path(yaml.__file__).parents[1], **variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.is_installed = True
        self.log += done.stdout
        return done.returncode


class GitHub(Service):
    FILE = "github.yml"

    def run_job(self, name, branch, shard, _):
        files = {each: self.folder / each for each in ("GITHUB_PATH", "GITHUB_ENV")}
        files["GITHUB_STEP_SUMMARY"] = self.folder / "summary"
        for each in files.values():
            each.touch()
        variables = self.template["env"] | files
        variables |= {"RUNNER_TEMP": self.home, "GITHUB_SHA": self.sha}
        expressions = {
            "${{ matrix.shard }}": shard,
            "${{ strategy.job-total }}": self.shards,
            "${{ needs.shard.outputs.count }}": self.shards,
        }
        status = 0
        for step in self.template["jobs"][name]["steps"]:
            condition, action = step.get("if", ""), step.get("uses", "").partition("@")[0]
            path = step.get("with", {}).get("path")
            if (status and "!cancelled()" not in condition) or (
                "ref_name" in condition and f"'{branch}'" not in condition
            ):
                continue
            if action == "actions/cache/save":
                self.save(path)
            elif action == "actions/upload-artifact":
                self.copy(path, self.folder, self.artifacts)
            elif path:
                self.copy(path, self.caches if "cache" in action else self.artifacts, self.folder)
            elif "run" in step:
                own = {key: expressions[value] for key, value in step.get("env", {}).items()}
                status = self.shell(step["run"], variables | own) or status
                added = files["GITHUB_PATH"].read_text().splitlines()
                variables["PATH"] = ":".join([*added, os.environ["PATH"]])
                lines = files["GITHUB_ENV"].read_text().splitlines()
                variables.update(line.split("=", 1) for line in lines)
        self.report = (self.folder / "summary").read_text()
        return status


def first_rule(job, variables):
    """The one that puts a GitLab job in the pipeline, or None."""
    for rule in job["rules"]:
        for alternative in rule["if"].split(" || "):
            left, *right = (
                variables.get(each[1:]) if each[0] == "$" else each.strip('"')
                for each in alternative.split(" == ")
            )
            if left and right in ([], [left]):
                return rule
    return None


def on_branch(branch):
    return {"CI_COMMIT_BRANCH": branch, "CI_DEFAULT_BRANCH": "main", "CI_PIPELINE_SOURCE": "push"}


MERGE_REQUEST = on_branch("") | {
    "CI_PIPELINE_SOURCE": "merge_request_event",
    "CI_MERGE_REQUEST_IID": "7",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
}


class GitLab(Service):
    FILE = "gitlab-ci.yml"

    def job(self, name):
        own = self.template[name]
        base = self.template.get(own.get("extends"), {})
        return base | own | {"variables": base.get("variables", {}) | own.get("variables", {})}

    def run_job(self, name, branch, shard, given):
        job = self.job("leak-" + name)
        variables = on_branch(branch) | given
        variables |= {"CI_PIPELINE_SOURCE": "schedule"} if name == "nightly" else {}
        variables |= job["variables"] | first_rule(job, variables).get("variables", {})
        variables |= {
            "TEST": variables["TEST"]["value"],
            "HOME": self.home,
            "PATH": f"{HOME}/bin:{os.environ['PATH']}",
            # Python finds a Meson that pip put in the real home only through PYTHONUSERBASE.
            "PYTHONUSERBASE": os.environ.get("PYTHONUSERBASE", Path.home() / ".local"),
            "CI_COMMIT_SHA": self.sha,
            "CI_NODE_INDEX": shard or "",
        }
        (cached,) = job["cache"]["paths"]
        self.copy(cached, self.caches, self.folder)
        for needed in job["needs"]:
            for path in self.job(needed)["artifacts"]["paths"]:
                self.copy(path, self.artifacts, self.folder)
        start = len(self.log)
        status = self.shell("\n".join(job["before_script"] + job["script"]), variables)
        policy = job["cache"].get("policy", "")
        if variables.get(policy[1:], policy) != "pull":
            self.save(cached)
        for path in job["artifacts"]["paths"]:
            self.copy(path, self.folder, self.artifacts)
        self.report = self.log[start:]
        return status


class Templates(unittest.TestCase):
    def expect(self, service, name, branch, status, said, **variables):
        if not shutil.which(service.kind) and not os.environ.get("CI"):
            self.skipTest(f"{service.kind} is not installed")
        self.assertEqual(service.run_pipeline(name, branch, **variables), status, service.log)
        self.assertIn(said, service.report)
        self.assertTrue((service.folder / "leaks.html").is_file())
        # setuptools refuses a flat layout with a second folder that could be a package.
        folders = {each.name for each in service.folder.iterdir() if each.is_dir()}
        self.assertLessEqual(set(filter(str.isidentifier, folders)), {"build", "tests", "user"})

    def play(self, service, *pipelines):
        for name, code, branch, status, said in pipelines:
            service.commit(code, branch)
            self.expect(service, name, branch, status, said)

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
        self.play_pull_requests(GitHub("meson", REPOSITORY.as_uri()))

    def test_cmake_on_gitlab(self):
        self.play_pull_requests(GitLab("cmake"))

    def test_pytest_from_git_and_from_a_wheel(self):
        self.play(
            GitHub("pytest"),
            ("gate", HEALTHY, "main", 1, "1 new"),
            ("gate", HEALTHY, "topic", 0, "1 known"),
        )
        wheel = pack_wheel(HOME / "leakloop")
        for service in GitHub, GitLab:
            fresh = Path(tempfile.mkdtemp(dir=HOME))
            self.play(service("pytest", wheel, home=fresh), ("nightly", LEAKY, "main", 1, "2 new"))

    def test_nights_on_github(self):
        service = GitHub("cmake")
        self.play_nights(service)
        line = re.search("git bisect start.*", service.report)[0]
        prefix = HOME / "leakloop"
        path = f"{prefix}/bin:{os.environ['PATH']}"
        service.commit(HEALTHY, "main")
        # The commit before it does not build, so git can only narrow it down to the two.
        output = run(service.origin, "sh", "-c", line + "; true", PATH=path)
        self.assertRegex(output, rf"(?s)could be any of:.*{service.sha}")

    def test_nights_on_gitlab(self):
        self.play_nights(GitLab("meson"))

    def test_shards_are_judged_together_and_none_may_be_missing(self):
        for service in GitHub("cmake", shards=2), GitLab("cmake", shards=2):
            self.play(service, ("gate", LEAKY, "main", 1, "2 loops: 2 new"))
            self.expect(service, "gate", "main", 0, "2 loops: 2 known")
            service.lost_shard = 2
            self.expect(service, "gate", "main", 2, "leakloop-results/2")

    def test_where_leakloop_comes_from_must_be_set(self):
        for service in GitHub("meson", ""), GitLab("meson", ""):
            self.assertNotEqual(service.run_pipeline("nightly", "main"), 0)
            self.assertIn("LEAKLOOP_FROM: set it to the git URL", service.log)

    def test_gitlab_checks_an_old_branch_with_what_main_has_fixed(self):
        service = GitLab("cmake")
        service.commit(LEAKY, "main")
        service.commit(LEAKY, "old")
        service.commit(f"{LEAKY} + 1", "conflicting")
        self.play(service, ("gate", HEALTHY, "main", 1, "1 new"))
        service.commit("2", "main")  # A leak that the baseline does not know yet.
        for variables in {}, MERGE_REQUEST:
            self.expect(service, "gate", "old", 0, "1 known, 1 clean", **variables)
        self.expect(service, "gate", "conflicting", 1, "1 new")
        self.assertIn("cannot be merged in", service.log)

    def test_gitlab_joins_a_merge_requests_pipeline_and_never_starts_it(self):
        service = GitLab("meson")
        jobs = {name: service.job(name) for name in service.template if name[0] != "."}
        for variables, starts in (MERGE_REQUEST, False), (on_branch("topic"), True):
            stages = {
                name: job["stage"] for name, job in jobs.items() if first_rule(job, variables)
            }
            self.assertLessEqual({"leak-shard", "leak-gate"}, set(stages))
            self.assertEqual(set(stages.values()) != {".post"}, starts)

    def test_every_job_has_a_timeout(self):
        for job in GitHub("meson").template["jobs"].values():
            self.assertIn("timeout-minutes", job)
        for name, job in GitLab("meson").template.items():
            self.assertEqual("timeout" in job, name[0] != ".")


if __name__ == "__main__":
    unittest.main()
