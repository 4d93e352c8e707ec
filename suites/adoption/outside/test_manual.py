"""The sessions that the README and the task pages show, in a fresh clone. It needs PyTorch."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from scratch import commit_source, run, users_environment

PAGES = ["README.md"] + [
    f"docs/{name}.md" for name in ("audit", "training", "tests", "suites", "gate", "fixes")
]


def comparable(line):
    """Without charts and the sizes that differ between releases of PyTorch, but with lines."""
    line = re.sub(r"(?<=/iter) +\S+", "", line.removesuffix("..."))
    return " ".join(re.sub(r"[\d.,]+(?= (B|KiB|blocks?|nodes)\b)", "N", line).split())


class Manual(unittest.TestCase):
    def test_each_command_prints_what_is_shown(self):
        home = tempfile.TemporaryDirectory()
        self.addCleanup(home.cleanup)
        clone, venv, prefix = (Path(home.name, each) for each in ("clone", "venv", "prefix"))
        commit_source(clone)
        run(clone, sys.executable, "-m", "venv", "--system-site-packages", venv)
        # A copy of its own, or the command would start another interpreter.
        run(clone, venv / "bin/pip", "install", "--ignore-installed", "pytest")
        run(clone, venv / "bin/pip", "install", ".")
        run(clone, "ci/install", prefix)
        variables = users_environment(
            PATH=f"{venv}/bin:{os.environ['PATH']}", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
        )
        for page in PAGES:
            blocks = re.findall(r"(?s)```console\n(.*?)```", (clone / page).read_text())
            self.assertTrue(blocks, page)
            for block in blocks:
                # A block without a command quotes from the first of the page.
                if block.startswith("$ "):
                    outputs = []
                    for session in re.split(r"(?m)^\$ ", block)[1:]:
                        command, *shown = session.splitlines()
                        outputs.append(self.execute(command, clone, variables))
                        self.assert_shows(outputs[-1], shown)
                else:
                    self.assert_shows(outputs[0], block.splitlines())

    def execute(self, command, folder, variables):
        done = subprocess.run(
            command, shell=True, cwd=folder, env=variables, capture_output=True, text=True
        )
        output = f"$ {command}\n{done.stdout}\n{done.stderr}"
        self.assertIn(done.returncode, (0, 1), output)
        return output

    def assert_shows(self, output, shown):
        printed = "\n".join(map(comparable, output.splitlines()))
        for line in shown:
            with self.subTest(line):
                self.assertIn(comparable(line), printed)


if __name__ == "__main__":
    unittest.main()
