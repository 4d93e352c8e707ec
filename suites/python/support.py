"""What the Python tests share. COMMAND is the leakloop command in a build folder."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path
from unittest import mock

SOURCE = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ["COMMAND"]).resolve()
PACKAGE_PATH = COMMAND.parent / "python"
SKIPPED = 77

sys.path.insert(0, str(PACKAGE_PATH))

import leakloop  # noqa: E402
from leakloop import _launch, _library  # noqa: E402


def need(*modules, even_in_ci=True):
    """An interpreter that was chosen for the test must have them too."""
    missing = [name for name in modules if not importlib.util.find_spec(name)]
    if missing:
        print(f"not installed: {', '.join(missing)}")
        is_required = os.environ.get("TEST_PYTHON") or (even_in_ci and os.environ.get("CI"))
        sys.exit(1 if is_required else SKIPPED)


def load_meters():
    if not _library.is_loaded():
        _launch.restart_with_meters()


class LoopTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)
        self.folder = self.scratch / "results"
        # Each loop stands for a run of its own, and hears of no other's holders.
        variables = mock.patch.dict(
            os.environ, LEAKLOOP_RESULTS=str(self.folder), LEAKLOOP_FLAGGED=os.devnull
        )
        variables.start()
        self.addCleanup(variables.stop)

    def results(self):
        found = [json.loads(path.read_bytes()) for path in self.folder.glob("*.json")]
        return sorted(found, key=lambda result: result["started_us"])

    def run_loop(self, step, **options):
        """Returns the result, having checked that the loop raised accordingly."""
        verdict = "clean"
        try:
            for i in leakloop.loop("loop", **options):
                step(i)
        except leakloop.LeakError as error:
            verdict = error.verdict
            self.assertEqual(str(error), self.results()[-1]["message"])
        result = self.results()[-1]
        self.assertEqual(result["verdict"], verdict)
        return result

    def assert_clean(self, step, **options):
        result = self.run_loop(step, **options)
        self.assertEqual(result["verdict"], "clean", result["message"])
        return result

    def assert_leaks(self, step, **options):
        """Returns the site that grows fastest."""
        result = self.run_loop(step, **options)
        self.assertEqual(result["verdict"], "leak", result["message"])
        self.message = result["message"]
        return result["findings"][0]["sites"][0]

    def causes_of(self, step, **options):
        self.assert_leaks(step, **options)
        return self.results()[-1]["causes"]

    def assert_cause(self, cause, line, holder):
        self.assertEqual(cause["at"]["source"], line, self.message)
        self.assertRegex(cause["holder"]["text"], holder)

    def own_line(self, site):
        frame = next(frame for frame in site["stack"] if frame["own"])
        return Path(frame["file"]).read_text().splitlines()[frame["line"] - 1].strip()

    def write(self, name, text):
        path = self.scratch / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text))
        os.utime(path, (0, 0))  # Source that is newer than this process would not be read.
        return path

    def execute(self, *command, status, **variables):
        ours = ("LD_PRELOAD", "PYTHONMALLOC", "PYTHONPATH", "LEAKLOOP_RUN", "TORCH_FR_BUFFER_SIZE")
        ours += ("LEAKLOOP_FLAGGED",)
        inherited = {key: value for key, value in os.environ.items() if key not in ours}
        done = subprocess.run(
            [str(word) for word in command],
            env=inherited | {key: str(value) for key, value in variables.items()},
            cwd=self.scratch,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=600,
        )
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout


class CureTest(LoopTest):
    options = {"quick": True, "patience": 8}

    def assert_cure(self, make_step, line, holder, hint, *arguments):
        """`make_step` is told whether to apply the cure. Returns the one cause without that."""
        causes = self.causes_of(make_step(False, *arguments), **self.options)
        self.assertEqual(len(causes), 1, self.message)
        self.assertIn(line, causes[0]["at"]["source"], self.message)
        self.assertRegex(causes[0]["holder"]["text"], holder)
        self.assertRegex(causes[0]["holder"]["hint"], hint)
        self.assert_clean(make_step(True, *arguments), **self.options)
        return causes[0]


class WatchTest(LoopTest):
    def watch(self, program, *options, status, **variables):
        """Returns the one result, if there is just one. The program's output is in `output`."""
        shutil.rmtree(self.folder, ignore_errors=True)
        command = [sys.executable, "-B", self.write("train.py", program)]
        self.output = self.message = self.execute(
            COMMAND, "watch", *options, "--", *command, status=status, **variables
        )
        results = self.results()
        return results[0] if len(results) == 1 else results

    def remarks_of(self, result):
        return {each["kind"]: each["text"] for each in result["remarks"]}
