"""Runs a case once, plainly or under a tool, and gathers what that left."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from install import LEAKLOOP, Installed, peers
from rows import FIXTURES, Case

PEERS = ("psleak", "memray-10KB", "memray-1MB")
TOOLS = ("leakloop", "truth", *PEERS)

TIME_LIMIT = 900
TIMED_OUT = (124, 137)

Result = dict[str, Any]


@dataclass
class Run:
    folder: Path = Path()
    status: int = 0
    output: str = ""
    errors: str = ""
    cpu_seconds: float = 0
    peak_bytes: int = 0
    # For each label, the time and the bytes in use at each tick.
    ticks: dict[str, list[tuple[float, int]]] = field(default_factory=dict)
    # What pytest made of each test.
    outcomes: dict[str, str] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)


def can_run(tool: str, case: Case) -> bool:
    """No peer takes a whole program or a native one, and psleak takes no suite."""
    # An audit's truth is measured in each of its runs.
    if tool != "leakloop" and (case.name.endswith("/quick") or case.kind == "audit"):
        return False
    if tool not in PEERS:
        return True
    return not case.build and (case.kind == "loop" or case.kind == "suite" and tool != "psleak")


def command_of(tool: str, case: Case, installed: Installed, results: Path) -> list[object]:
    python, is_ours = installed.environment / "bin/python", tool == "leakloop"
    program: list[object] = [python, *case.launcher, installed.target]
    if case.build:
        program = [installed.target / ("leakloop" if is_ours and case.kind != "watch" else "plain")]
    elif case.is_pytest:
        program = [python, "-m", "pytest", "-p", "probe_pytest", "-p", "no:cacheprovider"]
        program += ["--rootdir=.", "--override-ini=addopts=", "--override-ini=required_plugins="]
    program += case.arguments
    if not is_ours:
        return program
    flags = ["--results", results, "--label", f"case={case.name}"]
    if case.kind == "audit":
        return [LEAKLOOP / "leakloop", "audit", *flags, *case.flags, *case.arguments]
    if case.is_pytest:
        return [LEAKLOOP / "leakloop", "run", *flags, "--", *program, "--leakloop-all", *case.flags]
    verb = "watch" if case.kind == "watch" else "run"
    return [LEAKLOOP / "leakloop", verb, *flags, *case.flags, "--", *program]


def variables_of(tool: str, case: Case, installed: Installed, folder: Path) -> dict[str, str]:
    # These would change leakloop's defaults, Python's or a suite's.
    foreign = ("LEAKLOOP_", "PYTHON", "PYTEST_", "CI")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    variables |= {
        "PATH": f"{installed.environment}/bin:{os.environ['PATH']}",
        "PYTHONPATH": ":".join(map(str, [FIXTURES, *([peers()] if tool in PEERS else [])])),
        "FIELD_TOOL": tool,
        "FIELD_FOLDER": str(folder),
        "FIELD_CLEAR": case.clear,
        # Each run starts as cold as any other, and computes the same.
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        "HOME": str(folder),
        "TEST_TMPDIR": str(folder),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
        "HYPOTHESIS_STORAGE_DIRECTORY": str(folder / "hypothesis"),
        # Cases run side by side, and pools of threads that spin would count as CPU time.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    if tool in ("truth", "psleak"):
        variables |= {"PYTHONMALLOC": "malloc", "PYTHONUNBUFFERED": "1"}
    if tool == "truth":
        # mallinfo2 counts the blocks in a thread's cache as in use.
        variables["GLIBC_TUNABLES"] = "glibc.malloc.tcache_count=0"
    return variables | case.variables


def run(tool: str, case: Case, installed: Installed, folder: Path, steps: int) -> Run:
    """`folder` is emptied, and is left with the run's files. A tool may choose its own steps."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name in ("ticks", "outcomes"):
        (folder / name).touch()
    # A child of this process would inherit its peak, so a small program measures that.
    measured = ["time", "--quiet", "--format=%M", f"--output={folder}/peak"]
    measured += ["timeout", "--foreground", "--kill-after=10", str(TIME_LIMIT)]
    with (folder / "output").open("w") as output, (folder / "errors").open("w") as errors:
        child = subprocess.Popen(
            [*measured, *map(str, command_of(tool, case, installed, folder / "results"))],
            cwd=installed.target if case.is_pytest else folder,
            env=variables_of(tool, case, installed, folder) | {"FIELD_STEPS": str(steps)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
        )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    return read_run(folder, child.returncode, usage.ru_utime + usage.ru_stime)


def read_run(folder: Path, status: int, cpu_seconds: float) -> Run:
    def text(name: str) -> str:
        return (folder / name).read_text(errors="replace")

    done = Run(folder, status, text("output"), text("errors"), cpu_seconds)
    done.peak_bytes = int(text("peak") or 0) * 1024
    for line in text("ticks").splitlines():
        time, level, label = line.split(" ", 2)
        done.ticks.setdefault(label, []).append((float(time), int(level)))
    for line in text("outcomes").splitlines():
        outcome, test = line.split(" ", 1)
        # A subtest or a teardown that fails has a report of its own.
        if done.outcomes.get(test, "passed") == "passed":
            done.outcomes[test] = outcome
    done.results = [json.loads(path.read_bytes()) for path in sorted(folder.glob("results/*.json"))]
    return done
