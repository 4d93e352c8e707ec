"""Print what leakloop, psleak and pytest-memray cost and catch on the same PyTorch workloads.

Usage: python_tools.py LEAKLOOP_COMMAND [cost | blame | watch | pauses | score | suites | audit]...
"""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import step_cost
from audit_cost import compare_audits
from suite_cost import compare_suites

DRIVER = Path(__file__).resolve().with_name("python_driver.py")
WORKLOADS = DRIVER.parent.parent / "fixtures/python"
ADAM = WORKLOADS / "clean_adam_mlp.py"
ROUNDS = 5

# How each tool says that it has found a leak. Any other failure is no verdict.
ALARMS = {"leakloop": "leak after", "psleak": r"psleak\.\w+Error", "memray": "MEMORY PROBLEMS"}


def run(command: Sequence[object], workload: Path, **variables: str) -> tuple[int, str]:
    done = subprocess.run(
        [str(word) for word in command],
        env=os.environ | variables | {"WORKLOAD": str(workload), "PYTHONDONTWRITEBYTECODE": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return done.returncode, done.stdout


def pytest(test: str) -> list[object]:
    return [sys.executable, "-m", "pytest", "-sq", "-p", "no:cacheprovider", f"{DRIVER}::{test}"]


def times(command: Sequence[object], workload: Path = ADAM, **variables: str) -> dict[str, float]:
    _, output = run(command, workload, **variables)
    lines = re.findall(r"^times: (.*)$", output, re.MULTILINE)
    if not lines:
        sys.exit(f"{command} failed:\n{output}")
    return {name: value for line in lines for name, value in json.loads(line).items()}


def compare_cost(launcher: list[object]) -> None:
    commands = {
        "native": [sys.executable, DRIVER, "native"],
        "leakloop": [*launcher, sys.executable, DRIVER, "loop"],
        "leakloop, blaming a leak": [*launcher, sys.executable, DRIVER, "blame"],
        "pytest-memray, leak mode": pytest("test_time_under_memray"),
    }
    # In alternation, so that a busy moment slows all alike.
    rounds = [{tool: times(each) for tool, each in commands.items()} for _ in range(ROUNDS)]
    native = statistics.median(each["native"]["step"] for each in rounds)
    print(f"A small Adam step: CPU time against native ({native * 1e6:.0f} us)")
    for tool in list(commands)[1:]:
        ratio = statistics.median(each[tool]["step"] / each["native"]["step"] for each in rounds)
        print(f"  {tool:<28}{ratio:.2f}x" + "   at most 1.5x" * tool.startswith("leakloop"))
    for part, words in (
        ("start", "starting the first loop"),
        ("later", "a whole quick loop after"),
    ):
        seconds = statistics.median(each["leakloop"][part] for each in rounds)
        print(f"  {words:<28}{seconds * 1e3:.0f} ms, or {seconds / native:.0f} steps", flush=True)


def compare_blame(launcher: list[object]) -> None:
    def step_seconds(*command: object) -> float:
        return times(command, DRIVER.with_name("recompiling_step.py"), TIMED="64")["step"]

    native = step_seconds(sys.executable, DRIVER, "native")
    ratio = step_seconds(*launcher, sys.executable, DRIVER, "blame") / native
    print(f"A step that JAX compiles anew: CPU time against native ({native * 1e3:.0f} ms)")
    print(f"  {'leakloop, blaming its leak':<28}{ratio:.2f}x   at most 2x", flush=True)


def compare_watch(launcher: list[object]) -> None:
    program, watch = (
        [sys.executable, DRIVER.with_name("watched_program.py")],
        [launcher[0], "watch"],
    )
    print("600 steps under leakloop watch: CPU time against native")
    for model in ("mlp", "transformer"):
        rounds = [(times([*program, model]), times([*watch, *program, model])) for _ in range(3)]
        step, whole = (
            statistics.median(watched[part] / native[part] for native, watched in rounds)
            for part in ("step", "whole")
        )
        words = f"{model}, {rounds[0][0]['step'] * 1e3:.0f} ms a step"
        print(
            f"  {words:<28}{step:.2f}x   at most 1.1x; the whole program {whole:.2f}x", flush=True
        )
    long = times([*watch, "--step", "tiny_step", *program, "endless"])
    print(f"The last 100,000 of a million steps against the first ({long['first'] * 1e6:.0f} us)")
    print(f"  {'time':<28}{long['last'] / long['first']:.2f}x   flat")
    print(f"  {'peak memory':<28}{long['last_peak'] / long['first_peak']:.2f}x   flat", flush=True)
    step_cost.compare(launcher[0])


def compare_pauses(launcher: list[object]) -> None:
    watch, program = [launcher[0], "watch"], DRIVER.with_name("watched_program.py")
    print("Under leakloop watch: the longest pause in full collections; peak memory against native")
    for kind, records, target in (("healthy", 0, 2), ("leaking", 0, 5), ("leaking", 1_500_000, 3)):
        command = [sys.executable, program, kind, records]
        rounds = [times([*watch, *command]) for _ in range(3)]
        pause, peak = (statistics.median(each[of] for each in rounds) for of in ("pause", "peak"))
        words = f"{kind}, {records:,} records"
        ratio = peak / times(command)["peak"]
        print(f"  {words:<28}{pause:.1f}     at most {target}; {ratio:.2f}x   at most 1.3x")


def compare_scores(launcher: list[object]) -> None:
    tools = {
        "leakloop": ([*launcher, *pytest("test_leakloop")], {}),
        "leakloop quick": ([*launcher, *pytest("test_leakloop")], {"LEAKLOOP_QUICK": "1"}),
        "psleak": (pytest("test_psleak"), {"PYTHONMALLOC": "malloc", "PYTHONUNBUFFERED": "1"}),
        "memray 10KB": (pytest("test_memray[10KB]"), {}),
        "memray 1MB": (pytest("test_memray[1MB]"), {}),
    }
    workloads = sorted(WORKLOADS.glob("*.py"))
    said: dict[str, dict[str, str]] = {tool: {} for tool in tools}
    seconds: dict[str, dict[str, float]] = {tool: {} for tool in tools}
    print(f"{'':30}" + "".join(f"{tool:>16}" for tool in tools))
    for workload in workloads:
        for tool, (command, variables) in tools.items():
            began = time.monotonic()
            status, output = run(command, workload, **variables)
            seconds[tool][workload.stem] = time.monotonic() - began
            alarm = re.search(ALARMS[tool.split()[0]], output)
            said[tool][workload.stem] = "clean" if status == 0 else "leak" if alarm else "failed"
        verdicts = "".join(f"{said[tool][workload.stem]:>16}" for tool in tools)
        print(f"{workload.stem:30}{verdicts}", flush=True)
    for words, truth in (("leaks caught", "leak_"), ("false alarms", "clean_")):
        names = [each.stem for each in workloads if each.stem.startswith(truth)]
        counts = (sum(said[tool][name] == "leak" for name in names) for tool in tools)
        print(f"{f'{words} of {len(names)}':30}" + "".join(f"{count:>16}" for count in counts))
        medians = [statistics.median(seconds[tool][name] for name in names) for tool in tools]
        cells = (f"{each:.1f} s, {each / medians[0]:.2f}x" for each in medians)
        print(f"{'  median time to a verdict':30}" + "".join(f"{each:>16}" for each in cells))
    began = time.monotonic()
    run(pytest("test_without_a_tool"), ADAM)
    print(f"Of each, {time.monotonic() - began:.1f} s are pytest, the imports and ten steps")


def main() -> None:
    parts = {
        "cost": compare_cost,
        "blame": compare_blame,
        "watch": compare_watch,
        "pauses": compare_pauses,
        "score": compare_scores,
        "suites": compare_suites,
        "audit": compare_audits,
    }
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    for part in sys.argv[2:] or parts:
        parts[part]([sys.argv[1], "run", "--"])


if __name__ == "__main__":
    main()
