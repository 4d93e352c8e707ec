#!/usr/bin/env python3
"""Print what leakloop costs beside native code and other leak checkers, all measured in this run.

Usage: cost.py BUILD_DIR/bench
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 9
MEBIBYTE = 1 << 20


@dataclass(frozen=True)
class Cost:
    """Seconds per iteration, and the peak resident bytes."""

    cpu: float
    wall: float
    rss: int


def measure(command: Sequence[object]) -> Cost:
    environment = {key: value for key, value in os.environ.items() if "LEAKLOOP" not in key}
    # Meson sets this, and it makes malloc fill every block.
    environment.pop("MALLOC_PERTURB_", None)
    with tempfile.TemporaryDirectory() as scratch:
        words = [str(word) for word in command]
        done = subprocess.run(words, env=environment, cwd=scratch, capture_output=True, text=True)
    reports = [line for line in done.stdout.splitlines() if line.startswith('{"cpu"')]
    if done.returncode != 0 or len(reports) != 1:
        sys.exit(f"{' '.join(words)} failed with status {done.returncode}:\n{done.stderr}")
    return Cost(**json.loads(reports[0]))


def ratio(command: Sequence[object], baseline: Sequence[object], rounds: int = ROUNDS) -> float:
    """The median over runs in alternation, so that a busy moment slows both alike."""
    return statistics.median(measure(command).cpu / measure(baseline).cpu for _ in range(rounds))


def row(what: str, figure: str, target: str = "") -> None:
    print(f"  {what:<56}{figure:>12}   {target}".rstrip(), flush=True)


def compare_tools(folder: Path, workload: str, iterations: int, target: str) -> None:
    native, linked, lsan = (folder / f"{workload}-{v}" for v in ("native", "leakloop", "lsan"))
    baseline = [native, "native", iterations]
    print(f"{workload}: CPU time per step against native ({measure(baseline).cpu * 1e6:.1f} us)")
    row(
        "leakloop, all default meters",
        f"{ratio([linked, 'loop', iterations], baseline):.2f}x",
        target,
    )
    row("leakloop linked, no loop", f"{ratio([linked, 'native', iterations], baseline):.2f}x")
    others: dict[str, list[object]] = {
        "LeakSanitizer": [lsan, "native", iterations],
        "heaptrack (without its reader process)": ["heaptrack", native, "native", iterations // 20],
        "Valgrind": ["valgrind", "-q", native, "native", iterations // 20],
    }
    for tool, command in others.items():
        present = shutil.which(str(command[0]))
        row(tool, f"{ratio(command, baseline, rounds=3):.2f}x" if present else "not installed")


def compare_threads(folder: Path) -> None:
    print("alloc_storm on two threads: time per step on each, against one thread alone")
    for name, mode in (("native", "native"), ("leakloop", "loop")):
        command = [folder / f"alloc_storm-{name}", mode, 64]
        slowdowns = (
            measure([*command, 2]).wall / measure([*command, 1]).wall for _ in range(ROUNDS)
        )
        row(name, f"{statistics.median(slowdowns):.2f}x", "as native" if mode == "loop" else "")


def compare_scale(folder: Path) -> None:
    empty = [folder / "empty-leakloop", "loop"]
    storm = [folder / "alloc_storm-leakloop", "loop", 5000]
    print("scale")
    cost = statistics.median(measure([*empty, 100_000]).cpu for _ in range(ROUNDS))
    row("an empty iteration", f"{cost * 1e6:.2f} us", "at most 5 us")
    longer = ratio([*empty, 1_000_000], [*empty, 10_000], rounds=3)
    row("per iteration, 1,000,000 against 10,000 of them", f"{longer:.2f}x", "flat")
    fuller = ratio([*storm, 0, 10_000_000, 24], storm, rounds=3)
    row("per step, 10,000,000 live blocks against none", f"{fuller:.2f}x", "flat")
    short = [folder / "mlp_step-leakloop", "loop", 128]
    reserved = ratio(["env", "RESERVED=1", *short], short)
    row("per step of a short loop, 64 GiB reserved against none", f"{reserved:.2f}x", "flat")
    maps = [[folder / f"map_storm-{name}", "native", 16] for name in ("leakloop", "native")]
    row("mapping and unmapping 60,000 pages, against native", f"{ratio(maps[0], maps[1], 3):.2f}x")


def own_memory(
    folder: Path, iterations: int, blocks: int = 0, size: int = 8, mode: str = "loop"
) -> int:
    arguments = [iterations, 0, blocks, size]
    linked = measure([folder / "empty-leakloop", mode, *arguments]).rss
    return linked - measure([folder / "empty-native", "native", *arguments]).rss


def compare_memory(folder: Path) -> None:
    print("leakloop's own resident memory")
    constant = own_memory(folder, 128)
    row("an empty loop", f"{constant / MEBIBYTE:.1f} MiB")
    row("1,000,000 iterations", f"{own_memory(folder, 1_000_000) / MEBIBYTE:.1f} MiB", "flat")
    for blocks, size in ((10_000_000, 24), (2_000_000, 256), (100_000, 4096), (1000, MEBIBYTE)):
        each = (own_memory(folder, 128, blocks, size) - constant) / blocks
        limit = 0.01 * size if size >= MEBIBYTE else max(48, 0.3 * size)
        row(f"a block, with {blocks:,} of {size:,} bytes", f"{each:.1f} B", f"under {limit:.0f} B")
    constant = own_memory(folder, 128, mode="native")
    row("linked, with no loop", f"{constant / MEBIBYTE:.1f} MiB")
    for blocks, size in ((10_000_000, 24), (100_000, 4096), (1000, MEBIBYTE)):
        each = (own_memory(folder, 128, blocks, size, "native") - constant) / blocks
        row(f"a block outside a loop, with {blocks:,} of {size:,} bytes", f"{each:.1f} B")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    compare_tools(folder, "alloc_storm", 10_000, "at most 1.5x")
    compare_tools(folder, "mlp_step", 2_000, "at most 1.1x")
    compare_threads(folder)
    compare_scale(folder)
    compare_memory(folder)


if __name__ == "__main__":
    main()
