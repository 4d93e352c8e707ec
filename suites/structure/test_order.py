"""No folder of the harness, and no module of the Python package, is in a ring."""

import ast
import graphlib
import re
import unittest
from pathlib import Path

HARNESS = Path(__file__).resolve().parents[2] / "harness"
PACKAGE = HARNESS / "python/leakloop"

SHARED = ["base", "model", "verdict", "result", "symbols"]
LIBRARY = [*SHARED, "arch", "stacks", "hooks", "meters", "explain", "session", "drivers"]
COMMAND = [
    *SHARED,
    "cli/support",
    "cli/results",
    "cli/report",
    "cli/formats",
    "cli/history",
    "cli/run",
    "cli",
]


def folder_of(path):
    parts = Path(path).parent.parts
    return "/".join(parts[:2]) if parts[0] == "cli" else parts[0]


def includes():
    """The path of each source, and of each of the harness's headers that it includes."""
    for source in HARNESS.rglob("*.[ch]"):
        for header in re.findall(r'^#include "(.+/.+)"', source.read_text(), re.MULTILINE):
            if (HARNESS / header).exists():
                yield source.relative_to(HARNESS), header


def module_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


def imports(path, modules):
    """Wherever they stand, also in a function or for type checking alone."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in modules else node.module


class Order(unittest.TestCase):
    def test_a_folder_includes_only_those_before_it(self):
        found = list(includes())
        self.assertGreater(len(found), 300)
        for source, header in found:
            order = COMMAND if source.parts[0] == "cli" else LIBRARY
            allowed = order[: order.index(folder_of(source)) + 1]
            self.assertIn(folder_of(header), allowed, f"{source} includes {header}")

    def test_only_arch_knows_a_processor(self):
        marks = re.compile(
            r"__x86_64__|__aarch64__|R_X86_64|R_AARCH64|REG_R|__asm__ volatile|arch/\w+/"
        )
        knowing = {
            source.relative_to(HARNESS).parts[0]
            for source in HARNESS.rglob("*.[ch]")
            if marks.search(source.read_text())
        }
        self.assertEqual(knowing, {"arch"})

    def test_the_verdict_has_no_means_of_input_or_output(self):
        for source in (HARNESS / "verdict").iterdir():
            system = set(re.findall(r"^#include <(.+)>", source.read_text(), re.MULTILINE))
            self.assertLessEqual(
                system,
                {"leakloop.h", "math.h", "stdbool.h", "stddef.h", "stdint.h", "string.h"},
                source,
            )

    def test_no_python_module_imports_itself_by_way_of_others(self):
        modules = {module_of(path): path for path in PACKAGE.rglob("*.py")}
        graph = {name: set(imports(path, modules)) for name, path in modules.items()}
        self.assertIn("leakloop._measurement", graph["leakloop._loop"])
        graphlib.TopologicalSorter(graph).prepare()


if __name__ == "__main__":
    unittest.main()
