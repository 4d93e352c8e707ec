"""Runs one PyTorch workload under one tool, for python_tools.py. WORKLOAD is its file.

As a program it times steps, natively or in a loop. Under pytest it offers each tool's leak check.
"""

import array
import gc
import itertools
import json
import os
import runpy
import sys
import time
from collections.abc import Callable, Iterable

import pytest

WARM_UP, TIMED = 200, int(os.environ.get("TIMED", "1000"))
LATER_LOOPS = 100
# As many as leakloop takes to flag.
CHECKED = 1024

Step = Callable[[int], None]


def set_up() -> Step:
    step: Step = runpy.run_path(os.environ["WORKLOAD"])["setup"]()
    return step


def time_steps(step: Step, numbers: Iterable[int], leaks: bool = False) -> None:
    """Prints the CPU seconds before the first step, and for each step once warm."""
    # In an array, since a float that is kept would be growth, and would start the blame.
    began_at, kept = array.array("d", [0.0] * (WARM_UP + TIMED + 1)), []
    began = time.process_time()
    for i in numbers:
        began_at[i] = time.process_time()
        if leaks:
            kept.append(bytes(100))
        step(i)
        began_at[-1] = time.process_time()
        if i + 1 == WARM_UP + TIMED:
            step_seconds = (began_at[-1] - began_at[WARM_UP]) / TIMED
            print(
                "\ntimes:",
                json.dumps({"step": step_seconds, "start": began_at[0] - began}),
                flush=True,
            )


@pytest.fixture
def warm_step() -> Step:
    step = set_up()
    for i in range(10):  # psleak's own warm-up
        step(i)
    return step


@pytest.mark.limit_leaks("1 GB")
def test_time_under_memray(warm_step: Step) -> None:
    time_steps(warm_step, range(WARM_UP + TIMED))


@pytest.mark.parametrize(
    "limit",
    [pytest.param(limit, marks=pytest.mark.limit_leaks(limit)) for limit in ("10KB", "1MB")],
)
def test_memray(warm_step: Step, limit: str) -> None:
    for i in range(10, 10 + CHECKED):
        warm_step(i)
    gc.collect()


def test_without_a_tool(warm_step: Step) -> None:
    """What every tool's time to a verdict begins with."""


def test_psleak() -> None:
    import psleak

    step, numbers = set_up(), iter(range(sys.maxsize))
    psleak.MemoryLeakTestCase().execute(lambda: step(next(numbers)))


def test_leakloop() -> None:
    import leakloop

    step = set_up()
    for i in leakloop.loop("workload"):
        step(i)


def time_loops() -> None:
    import leakloop

    step = set_up()
    time_steps(step, leakloop.loop("timed", iterations=WARM_UP + TIMED))
    began = time.process_time()
    for number in range(LATER_LOOPS):
        for i in leakloop.loop(f"later/{number}", quick=True):
            step(i)
    print("times:", json.dumps({"later": (time.process_time() - began) / LATER_LOOPS}))


def time_blame() -> None:
    """As in any loop that leaks, but it is left once it has been timed."""
    import leakloop

    loop = leakloop.loop("timed", patience=2 * (WARM_UP + TIMED))
    time_steps(set_up(), itertools.islice(loop, WARM_UP + TIMED), leaks=True)
    os._exit(0)


if __name__ == "__main__":
    modes = {"native": lambda: time_steps(set_up(), range(WARM_UP + TIMED))}
    (modes | {"loop": time_loops, "blame": time_blame})[sys.argv[1]]()
