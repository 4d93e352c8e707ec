"""How a test program starts on a device: skips, failures, and what it compiles.

Usage: test_device_choice.py TEST_PARITY
"""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = sys.argv[1]
EXIT_FAILED, EXIT_USAGE, EXIT_SKIPPED = 1, 2, 77


def run(*arguments, **variables):
    environment = os.environ | variables
    return subprocess.run([PROGRAM, *arguments], env=environment, capture_output=True, text=True)


def run_without_platform(ci):
    with tempfile.TemporaryDirectory() as empty:
        return run("--device", "opencl", OCL_ICD_VENDORS=empty, OCL_ICD_FILENAMES="", CI=ci)


class DeviceChoice(unittest.TestCase):
    def test_a_missing_platform_is_a_skip_with_a_reason(self):
        outcome = run_without_platform(ci="")
        self.assertEqual(outcome.returncode, EXIT_SKIPPED, outcome.stderr)
        self.assertRegex(outcome.stderr, "Skipped: .*OpenCL")

    def test_a_missing_platform_fails_in_ci(self):
        outcome = run_without_platform(ci="true")
        self.assertEqual(outcome.returncode, EXIT_FAILED, outcome.stderr)
        self.assertRegex(outcome.stderr, "OpenCL.*CI=true")

    def test_a_mistyped_device_runs_nothing(self):
        for arguments in [["--device"], ["--device", "gpu"], ["opencl"]]:
            with self.subTest(arguments=arguments):
                outcome = run(*arguments)
                self.assertEqual((outcome.returncode, outcome.stdout), (EXIT_USAGE, ""))

    def test_a_kernel_that_does_not_compile_is_no_skip(self):
        with tempfile.TemporaryDirectory() as cache:
            broken = {"POCL_CACHE_DIR": cache, "POCL_EXTRA_BUILD_FLAGS": "-Dcount=+"}
            outcome = run("--device", "opencl", **broken)
        if outcome.returncode == 0 or re.search("no OpenCL|without OpenCL", outcome.stderr):
            self.skipTest("the device is not PoCL's")
        self.assertEqual(outcome.returncode, EXIT_FAILED, outcome.stderr)
        self.assertRegex(outcome.stderr, "cannot build the kernels.*error:")

    def test_pocl_compiles_each_kernel_once_whatever_the_shapes(self):
        with tempfile.TemporaryDirectory() as cache:
            outcome = run("--device", "opencl", POCL_CACHE_DIR=cache)
            compiled = sorted(path.stem for path in Path(cache).rglob("*.so"))
        if outcome.returncode == EXIT_SKIPPED:
            self.skipTest(outcome.stderr)
        self.assertEqual(outcome.returncode, 0, outcome.stdout + outcome.stderr)
        if not compiled:
            self.skipTest("the device is not PoCL's")
        self.assertEqual(compiled, ["map", "matmul", "reduce"])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
