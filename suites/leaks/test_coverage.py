"""Every op and optimizer that the engine's public headers declare has loops in the gate.

Usage: test_coverage.py INCLUDE_DIR LEAKLOOP GATE

It compares the headers with the loops that really ran, so there is no list to forget.
"""

import json
import re
import subprocess
import sys
import tempfile
import unittest
from fnmatch import fnmatchcase
from pathlib import Path

INCLUDE_DIR, LEAKLOOP, GATE = sys.argv[1:4]

# Any other function from tensors to a tensor counts as an op.
NOT_OPS = {
    "hold",
    "release_after",
    "tensor_retain",
    "tensor_detach",
    "tensor_grad",
    "metric_forward",
}

DECLARATION = re.compile(r"^(tensor|optimizer)\s*\*\s*(\w+)\s*\(([^;{]*)\)", re.MULTILINE)


def required_loops(headers):
    """Yields a pattern for each loop that the headers call for."""
    for returns, function, parameters in DECLARATION.findall(headers):
        if returns == "optimizer":
            yield f"optim/{function.removesuffix('_create')}/*"
        elif re.search(r"\btensor\s*\*", parameters) and function not in NOT_OPS:
            yield f"op/{function.removeprefix('tensor_')}/forward"
            yield f"op/{function.removeprefix('tensor_')}/backward"


def loops_of_gate():
    with tempfile.TemporaryDirectory() as results:
        # The verdicts are another test's business.
        run = subprocess.run(
            [LEAKLOOP, "run", "--results", results, "--", GATE], capture_output=True
        )
        names = [json.loads(path.read_bytes())["name"] for path in Path(results).glob("*.json")]
    if not names:
        raise AssertionError(f"the gate ran no loop:\n{run.stderr.decode(errors='replace')}")
    return names


class Coverage(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.headers = "\n".join(path.read_text() for path in Path(INCLUDE_DIR).rglob("*.h"))
        cls.loops = loops_of_gate()

    def missing(self, headers):
        return [
            pattern
            for pattern in required_loops(headers)
            if not any(fnmatchcase(loop, pattern) for loop in self.loops)
        ]

    def test_every_op_and_optimizer_has_its_loops(self):
        self.assertEqual(
            self.missing(self.headers),
            [],
            "add rows to op_cases.c or optimizer_cases.c in suites/engine/support",
        )

    def test_the_headers_are_understood(self):
        """Each op and optimizer with loops is found in the headers, so the parser misses none."""
        declared = {tuple(pattern.split("/")[:2]) for pattern in required_loops(self.headers)}
        looped = {
            tuple(loop.split("/")[:2]) for loop in self.loops if re.match("op(tim)?/.*/", loop)
        }
        self.assertEqual(looped - declared, set())

    def test_a_forgotten_op_is_noticed(self):
        self.assertEqual(
            self.missing("tensor *tensor_forgotten(float k,\n    const tensor *x);"),
            ["op/forgotten/forward", "op/forgotten/backward"],
        )

    def test_a_forgotten_optimizer_is_noticed(self):
        self.assertEqual(
            self.missing("optimizer *ada_create(tensor *const *parameters, size_t count);"),
            ["optim/ada/*"],
        )

    def test_loop_names_are_unique(self):
        self.assertCountEqual(self.loops, set(self.loops))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
