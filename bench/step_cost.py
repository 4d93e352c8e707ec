"""What `leakloop watch` costs a step of pure Python, and a Python that takes no step.

Usage: step_cost.py LEAKLOOP_COMMAND

It times the interpreter that runs it, and any others in OTHER_PYTHONS, separated by colons.
"""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

ROUNDS, CHILDREN = 5, 30
WATCHED_VARIABLES = ("LD_PRELOAD", "PYTHONMALLOC", "PYTHONPATH")


class Point:
    def __init__(self, x: int) -> None:
        self.x = x

    def moved(self) -> int:
        return self.x + 1


def calls(size: int) -> object:
    return sum(Point(each).moved() for each in range(size))


def strings(size: int) -> object:
    return sorted(str(each) for each in range(size))


def records(size: int) -> object:
    return [{"label": each, "box": [each * 0.5, str(each)]} for each in range(size)]


# The work, its size, and the number of steps, which take about half a second.
STEPS = {
    "calls": (calls, 3000, 1000),
    "few calls": (calls, 150, 20_000),
    "strings": (strings, 3000, 1500),
    "records": (records, 3000, 600),
}


def step(work: Callable[[int], object], size: int) -> None:
    work(size)


def seconds_a_step(kind: str) -> float:
    work, size, count = STEPS[kind]
    step(work, size)  # The watch begins here, which is no cost of a step.
    began = time.process_time()
    for _ in range(count):
        step(work, size)
    return (time.process_time() - began) / count


def cost_of_a_child() -> float:
    def seconds(environment: dict[str, str]) -> float:
        began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-c", "pass"], env=environment, check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began

    plain = {key: value for key, value in os.environ.items() if key not in WATCHED_VARIABLES}
    return statistics.median(seconds(dict(os.environ)) / seconds(plain) for _ in range(CHILDREN))


def measure(command: Sequence[object], what: str) -> float:
    words = [*map(str, command), __file__, "--measure", what]
    done = subprocess.run(words, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(f"{words} failed:\n{done.stderr}")
    return float(done.stdout)


def compare(command: object) -> None:
    for python in (sys.executable, *filter(None, os.environ.get("OTHER_PYTHONS", "").split(":"))):
        version = subprocess.check_output([python, "--version"], text=True).strip()
        watched = [command, "watch", "--step", "step", "--", python]
        print(f"{version} under --step: CPU time against native")
        for kind in STEPS:
            rounds = [(measure([python], kind), measure(watched, kind)) for _ in range(ROUNDS)]
            ratio = statistics.median(under_watch / native for native, under_watch in rounds)
            words = f"{kind}, {min(rounds)[0] * 1e6:.0f} us a step"
            print(f"  {words:<28}{ratio:.2f}x   at most 1.5x", flush=True)
        for words, launcher in (
            ("a child that takes no step", watched),
            ("the same without --step", [command, "watch", "--", python]),
        ):
            print(f"  {words:<28}{measure(launcher, 'child'):.2f}x   at most 2x", flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 3 and sys.argv[1] == "--measure":
        print(cost_of_a_child() if sys.argv[2] == "child" else seconds_a_step(sys.argv[2]))
    elif len(sys.argv) == 2:
        compare(sys.argv[1])
    else:
        sys.exit(__doc__)
