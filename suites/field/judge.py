"""Compares a run with the truth and with a plain run, and its faults with the row's mark."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rows import Case
from tools import TIMED_OUT, Result, Run

# The gravest first.
FAULTS = (
    "harm",
    "missed",
    "false alarm",
    "error",
    "inconclusive",
    "LEAK printed",
    "unchecked",
    "wrong line",
    "wrong holder",
    "wrong count",
)

VERDICT_OF_STATUS = {0: "clean", 1: "leak", 3: "inconclusive"}

# Bytes a step that the truth calls healthy. `watch` promises to pass a log of up to 1 KiB a step;
# elsewhere it is less than an item of a list.
HEALTHY_GROWTH = {"watch": 1024, "loop": 4, "suite": 4, "audit": 4}
# Growth in so many steps in a row counts even if it is then let go, as an epoch's graph is.
RISING_STEPS = 16


@dataclass
class Judgement:
    # Of each test, or under the empty name of the program.
    verdicts: dict[str, str]
    faults: Counter[str] = field(default_factory=Counter)
    printed_leak: bool = False
    # Where the finding has the line to change: "first", "inside" the first line's call, or "no".
    line: str = ""


def differences(values: Sequence[float]) -> list[float]:
    return [after - before for before, after in itertools.pairwise(values)]


def growth(levels: list[int]) -> int:
    """Bytes a step, after a fifth of the run. A single jump, up or down, does not count."""
    fifth = len(levels) // 5
    if fifth < 2:
        return 0
    levels = levels[-4 * fifth :]
    fall, at = min((rise, at) for at, rise in enumerate(differences(levels), 1))
    levels[at:] = [level - int(min(fall, 0)) for level in levels[at:]]
    floors = [min(levels[start : start + fifth]) for start in range(0, len(levels), fifth)]
    rises = differences(levels)
    stretches = (rises[i : i + RISING_STEPS] for i in range(len(rises) - RISING_STEPS + 1))
    return int(max(0, min(differences(floors)) / fifth, *map(min, stretches)))


def growth_of(case: Case, run: Run) -> dict[str, int]:
    rates = {label: growth([level for _, level in ticks]) for label, ticks in run.ticks.items()}
    if case.kind != "suite":
        return {"": max(rates.values(), default=0)}
    # probe_pytest.py leaves a test early once it is flat.
    return {test: rate if len(run.ticks[test]) == case.steps else 0 for test, rate in rates.items()}


def verdicts_of(tool: str, case: Case, run: Run, plain: Run) -> dict[str, str]:
    if tool == "truth":
        limit = HEALTHY_GROWTH[case.kind]
        rates = growth_of(case, run)
        return {name: "leak" if rate > limit else "clean" for name, rate in rates.items()}
    if tool == "psleak":
        is_alarm = re.search(r"^psleak\.\w+Error", run.errors, re.MULTILINE)
        return {"": "leak" if is_alarm else "error" if run.status else "clean"}
    if case.kind == "suite":
        found = {result["name"]: result["verdict"] for result in run.results}
        if tool != "leakloop":
            words = {"passed": "clean", "leak": "leak"}
            found = {test: words.get(outcome, "error") for test, outcome in run.outcomes.items()}
        passed = (test for test, outcome in plain.outcomes.items() if outcome == "passed")
        return {
            test: found.get(test, "unchecked" if test in run.outcomes else "error")
            for test in passed
        }
    return {"": VERDICT_OF_STATUS.get(run.status, "error")}


def harm_in(case: Case, run: Run, plain: Run, verdicts: Mapping[str, str]) -> int:
    """What changed but for leakloop's own verdicts."""
    if run.status in TIMED_OUT:
        return 0  # What it did not reach is an error already.
    if case.kind != "suite":
        return run.output != plain.output
    passing = ("clean", "unchecked")
    return sum(run.outcomes[test] == "failed" for test in verdicts if verdicts[test] in passing)


def place_of_fix(fix: str, cause: Result) -> str:
    for place, word in (("at", "first"), ("inside", "inside")):
        frame = cause.get(place, {})
        if any(re.search(fix, frame.get(part, "")) for part in ("source", "function")):
            return word
    return "no"


def judge_details(case: Case, run: Run, found: Judgement) -> None:
    found.printed_leak = re.search(r"\bLEAK\b", run.errors + run.output) is not None
    if not case.truth and "leak" not in found.verdicts.values():
        found.faults["LEAK printed"] = found.printed_leak
    if case.grows and found.verdicts[""] == "leak":
        cause: Result = next((each for result in run.results for each in result["causes"]), {})
        found.line = place_of_fix(case.fix, cause)
        found.faults["wrong line"] = found.line == "no"
        words = "{kind}: {text}; fix: {hint}"
        holder = words.format_map(cause["holder"]) if "holder" in cause else ""
        found.faults["wrong holder"] = not re.search(case.holder, holder)
    if case.counts:
        found.faults["wrong count"] = any(
            [result["iterations"], result["watch"]["epoch_count"]] != case.counts
            for result in run.results
        )


def judge_audit(case: Case, run: Run, truth: Run) -> Judgement:
    """`truth` has run the test of each finding, without leakloop."""
    found = Judgement({})
    for result in sorted(
        run.results, key=lambda each: (each["verdict"] == "leak", each["verdict"])
    ):
        found.verdicts[result["name"].split("/")[1]] = result["verdict"]
    judge_verdicts(case, found)
    rates = {
        name: growth([level for _, level in ticks]) for name, ticks in truth.ticks.items() if name
    }
    found.faults["false alarm"] += sum(rate <= HEALTHY_GROWTH[case.kind] for rate in rates.values())
    for subject, expected in case.truth.items():
        own = [rate for name, rate in rates.items() if name.split("/")[1] == subject]
        found.faults["error"] += bool(own) and not 0.5 <= max(own) / expected <= 2
    found.faults["error"] += run.status != bool(case.truth) and not +found.faults
    found.faults["unchecked"] = max(0, case.checks - len(found.verdicts))
    places = [cause.get("at", {}) for result in run.results for cause in result["causes"]]
    named = {f"{each['file'].rpartition('/')[2]}:{each['line']}" for each in places if each}
    found.faults["wrong line"] = len(set(case.lines) - named)
    found.line = ("no" if found.faults["wrong line"] else "first") if case.lines else ""
    found.faults = +found.faults
    return found


def judge_verdicts(case: Case, found: Judgement) -> None:
    for name in found.verdicts.keys() | case.truth.keys():
        verdict = found.verdicts.get(name, "error")
        right = "leak" if name in case.truth else "clean"
        if verdict != right and not (verdict == "clean" and name in case.may_pass):
            found.faults[{"clean": "missed", "leak": "false alarm"}.get(verdict, verdict)] += 1


def judge(tool: str, case: Case, run: Run, plain: Run) -> Judgement:
    found = Judgement(verdicts_of(tool, case, run, plain))
    judge_verdicts(case, found)
    if tool == "leakloop":
        found.faults["harm"] = harm_in(case, run, plain, found.verdicts)
        judge_details(case, run, found)
    if tool == "truth":
        rates = growth_of(case, run)
        off = (not 0.5 <= rates.get(name, 0) / rate <= 2 for name, rate in case.truth.items())
        found.faults["error"] += any(off)
    found.faults = Counter({name: int(count) for name, count in found.faults.items() if count})
    return found


def status_of(faults: Mapping[str, int], marked: Mapping[str, int]) -> str:
    """A fault that gives way to a lighter one is no worse."""

    def at_least_as_grave(counts: Mapping[str, int]) -> list[int]:
        return list(itertools.accumulate(counts.get(name, 0) for name in FAULTS))

    if not faults:
        return "FIXED" if marked else "right"
    pairs = zip(at_least_as_grave(faults), at_least_as_grave(marked), strict=True)
    return "WORSE" if any(now > allowed for now, allowed in pairs) else "known"


def longest_pause(run: Run, plain: Run) -> float:
    """The most that a step or a test took beyond its time in the plain run."""

    def steps(each: Run) -> list[float]:
        return differences([time for time, _ in each.ticks.get("", [])])

    pairs = zip(steps(run), steps(plain), strict=False)
    return max([0.0, *(slowed - usual for slowed, usual in pairs)])
