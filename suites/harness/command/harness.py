"""Runs programs as a user would, and reads what they leave."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path


class CommandTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)
        self.folder = self.scratch / "results"

    def environment(self, **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("LEAKLOOP_")}
        return inherited | {key: str(value) for key, value in variables.items()}

    def execute(self, *command, status, **variables):
        done = subprocess.run(
            [str(word) for word in command],
            env=self.environment(**variables),
            cwd=self.scratch,
            capture_output=True,
            text=True,
            errors="replace",
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def results(self):
        found = [json.loads(path.read_bytes()) for path in self.folder.glob("*.json")]
        return sorted(found, key=lambda result: result["started_us"])
