"""An install by pip, used from outside the checkout."""

import shutil
import subprocess
import sys
import unittest

from support import SOURCE, LoopTest, need

LEAKY_TEST = """
    import pytest

    kept = []

    @pytest.mark.leakloop
    def test_it():
        kept.append(bytes(100))
"""


class Wheel(LoopTest):
    def repository(self):
        """The tree as it stands, committed or not."""
        copy = self.scratch / "repository"
        shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns(".*", "build", "build-*"))
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "All"]):
            subprocess.run(["git", "-C", copy, *arguments], check=True)
        return copy

    def environment_with(self, name, *requirements):
        self.execute(sys.executable, "-m", "venv", "--without-pip", name, status=0)
        programs = self.scratch / name / "bin"
        pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
        self.execute(*pip, "install", "--no-compile", *requirements, status=0)
        return programs

    def assert_runs_a_script(self, programs, python):
        self.write("train.py", "import leakloop\nfor i in leakloop.loop('train'): pass")
        self.execute(programs / "leakloop", "run", "--", python, "train.py", status=0)
        self.assertEqual(self.results()[-1]["name"], "train")

    def test_a_wheel_gives_the_package_the_library_the_command_and_the_plugin(self):
        repository = self.repository()
        self.execute(sys.executable, "-m", "pip", "wheel", "-w", "wheels", repository, status=0)
        shutil.rmtree(repository)
        (wheel,) = (self.scratch / "wheels").glob("*.whl")  # and no dependency
        programs = self.environment_with("with a space", wheel, "pytest")
        self.assertTrue(list(programs.parent.glob("lib/*/site-packages/leakloop/py.typed")))
        self.assert_runs_a_script(programs, programs / "python")
        self.assert_runs_a_script(programs, sys.executable)
        self.write("test_it.py", LEAKY_TEST)
        for launcher in ([], [programs / "leakloop", "run", "--"]):
            output = self.execute(*launcher, programs / "pytest", "--leakloop", status=1)
            self.assertIn("test_it.py:8  kept.append(bytes(100))", output)

    def test_a_git_url(self):
        repository = self.repository()
        programs = self.environment_with("venv", f"git+{repository.as_uri()}")
        shutil.rmtree(repository)
        self.assert_runs_a_script(programs, programs / "python")


if __name__ == "__main__":
    need("pip")
    unittest.main()
