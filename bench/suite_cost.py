"""Prints what repeating a whole suite costs, when it is clean and when it has a leak."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROUNDS = 3


def cpu_seconds(command: list[object], status: int = 0, **variables: str) -> float:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    done = subprocess.run(
        list(map(str, command)),
        env=os.environ | variables | {"PYTHONDONTWRITEBYTECODE": "1", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode != status:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return used() - before


def one_round(leakloop: object, baseline: str) -> dict[str, float]:
    def plain(suite: Path) -> list[object]:
        return [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", suite]

    def repeated(suite: Path, *flags: str) -> list[object]:
        return [leakloop, "run", "--quick", *flags, "--", *plain(suite), "--leakloop-all"]

    tiny, layers = HERE.parent / "fixtures/field/tiny_tests.py", HERE / "test_layers.py"
    once, clean = cpu_seconds(plain(layers)), cpu_seconds(repeated(layers))
    red = cpu_seconds(repeated(layers, "--results", baseline), 1, LEAKS="1")
    first = cpu_seconds(repeated(layers, "--only", "[Linear-1]$"), 1, LEAKS="1")
    known = cpu_seconds(repeated(layers, "--baseline", baseline), LEAKS="1")
    return {
        "2,000 tiny tests, against a plain run": cpu_seconds(repeated(tiny))
        / cpu_seconds(plain(tiny)),
        "60 tests of layers, against a plain run": clean / once,
        "  with one leak in all, against clean": red / clean,
        "  the same, less the first test's loop": (red - (first - once)) / clean,
        "  with that leak in the baseline": known / clean,
        "  with --only the first test": first / clean,
    }


def compare_suites(launcher: list[object]) -> None:
    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as baseline:
            rounds.append(one_round(launcher[0], baseline))
    print("Suites with --quick: CPU time")
    for name in rounds[0]:
        print(f"  {name:44}{statistics.median(each[name] for each in rounds):6.2f}x")
