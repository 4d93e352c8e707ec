"""Runs a subject's scenarios under loops. It has no rule of its own."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from leakloop import _library
from leakloop._audit import arguments, metrics, modules, optimizers, subjects
from leakloop._audit.offline import Download, offline
from leakloop._audit.scenario import DEFAULTS, Plan, Scenario
from leakloop._error import LeakError
from leakloop._exhaustion import is_exhaustion
from leakloop._loop import loop
from leakloop._register import register

_PLANS: dict[str, Callable[[subjects.Subject], Iterator[Plan]]] = {
    subjects.OPTIMIZER: optimizers.optimizer_plans,
    subjects.SCHEDULER: optimizers.scheduler_plans,
    subjects.METRIC: metrics.metric_plans,
    subjects.MODULE: modules.module_plans,
}

_LONGEST_REASON = 200

# What a scenario may come to, beside a loop's verdict. The last two are the subject's faults, and
# the last ends its audit.
LEFT_OUT, REFUSED, CRASHED, STOPPED = "left out", "refused", "crashed", "stopped"


class Outcome(NamedTuple):
    verdict: str
    message: str = ""
    causes: frozenset[str] = frozenset()
    was_built: bool = False


def gist(fault: BaseException) -> str:
    if isinstance(fault, Download):
        return f"it tries to download from {fault.args[0]}"
    words = " ".join(f"{type(fault).__name__}: {fault}".split())
    return words if len(words) <= _LONGEST_REASON else words[:_LONGEST_REASON] + "..."


def note_unchecked(name: str, why: str) -> None:
    _library.library().leakloop_python_note_unchecked(_library.encode(name), _library.encode(why))


def loop_name(subject: subjects.Subject, scenario: str) -> str:
    return f"audit/{subject.name}/{scenario}"


@contextlib.contextmanager
def _surroundings(subject: subjects.Subject) -> Iterator[None]:
    import torch

    library = _library.library()
    library.leakloop_python_audit_code(_library.encode("\n".join(subject.code_paths)))
    try:
        # Its verdict must not depend on the scenarios before it, nor the program on the audit.
        with offline(), torch.enable_grad(), torch.random.fork_rng([]), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.default_generator.manual_seed(0)
            yield
    finally:
        library.leakloop_python_audit_code(b"")


def options_for(subject: subjects.Subject, given: dict[str, Any]) -> dict[str, Any]:
    """A fault in them must not pass for the subject's refusal."""
    if "expect_leak" in given:
        raise TypeError("an audit takes no expect_leak. Mark its test xfail, or give a baseline")
    loop("", **given)._discard()
    labels = {"device": subject.device} if subject.device else {}
    return {"ranks": False, **given, "labels": labels | dict(given.get("labels") or {})}


def run(
    subject: subjects.Subject,
    scenario: Scenario,
    options: dict[str, Any],
    on_step: Callable[[], None] = lambda: None,
) -> Outcome:
    import torch

    try:
        torch.empty(0, device=subject.device or None)
    except (RuntimeError, AssertionError) as fault:
        return Outcome(STOPPED, f"the device {subject.device!r} cannot be used ({gist(fault)})")
    name = loop_name(subject, scenario.name)
    variables: dict[str, Any] = {"torch": torch, "i": 0, **subject.variables}
    measured, was_built = None, False
    try:
        with _surroundings(subject), register.naming(variables, "the test"):
            step = compile(scenario.step, "<audit>", "exec")
            # Outside the loop, so that a refusal, a crash or a download leaves no result.
            with offline():
                code = f"{scenario.preamble}\n{scenario.set_up}"
                exec(compile(code, "<audit>", "exec"), variables)
                was_built = True
                exec(step, variables)
            if _library.library().leakloop_python_leaves_out(_library.encode(name)):
                return Outcome(LEFT_OUT)
            measured = loop(name, **scenario.options | options)
            next(measured, None)
            measured._note_scenario(scenario.as_test(name), len(scenario.changes))
            try:
                while variables["i"] is not None:
                    on_step()
                    exec(step, variables)
                    variables["i"] = next(measured, None)
            except LeakError:
                raise
            except BaseException as fault:
                # The same step has run before, so this is no refusal. A fast leak ends this way.
                if is_exhaustion(fault):
                    step_number = variables["i"] + 1
                    measured._fail(f"something was used up in step {step_number} ({gist(fault)})")
                measured._discard()
                raise
    except LeakError as failure:
        causes = _library.library().leakloop_python_causes().decode().split()
        message = f"{failure}\n    To reproduce it:\n\n{scenario.as_test(name)}\n"
        return Outcome(failure.verdict, message, frozenset(causes or [str(failure.verdict)]))
    except Download as fault:
        return Outcome(STOPPED, gist(fault))
    except (Exception, SystemExit) as fault:
        return Outcome(REFUSED, gist(fault), was_built=was_built)
    finally:
        variables.clear()
    return Outcome("clean")


@dataclass
class Tally:
    """Of one subject."""

    looped: int = 0
    left_out: int = 0
    refused: int = 0
    # The simplest scenario of each cause.
    failures: list[Outcome] = field(default_factory=list)
    why_unchecked: str = ""

    def add(self, outcome: Outcome) -> None:
        self.refused += outcome.verdict == REFUSED
        self.left_out += outcome.verdict == LEFT_OUT
        self.looped += outcome.verdict not in (REFUSED, LEFT_OUT, CRASHED, STOPPED)
        if outcome.causes.difference(*(each.causes for each in self.failures)):
            self.failures.append(outcome)


def _why_unchecked(subject: subjects.Subject, refusals: list[Outcome], names: list[str]) -> str:
    """`names` are of the parameters for which nothing could be guessed."""
    # A documented example comes first, and may fail for a reason of its own.
    called = [each for each in refusals if each.was_built]
    if called:
        why = f"it cannot be called ({called[0].message})"
    elif refusals and not names:
        why = f"it cannot be built ({refusals[-1].message})"
        rest = subject.parameters[subject.kind in (subjects.OPTIMIZER, subjects.SCHEDULER) :]
        names = [each.name for each in rest if each.is_required]
    else:
        why = f"it needs {' and '.join(f'`{each}`' for each in names) or 'example inputs'}"
    if "ModuleNotFoundError" in why:
        return why
    given = subject.name if subject.factory is subject.cls else "subject"
    if names:
        given = arguments.spelled("functools.partial", given, **dict.fromkeys(names, "..."))
    if subject.kind in (subjects.METRIC, subjects.MODULE):
        given += ", *inputs"
    elif not names:
        first = "params" if subject.kind == subjects.OPTIMIZER else "optimizer"
        given = f"lambda {first}: {given}({first}, ...)"
    return f"{why}. Supply it with leakloop.audit({given})"


def _accepted_plan(
    subject: subjects.Subject, attempt: Callable[[Scenario], Outcome], tally: Tally
) -> Plan | None:
    refusals: list[Outcome] = []
    missing: list[str] = []
    try:
        for plan in _PLANS[subject.kind](subject):
            outcome = attempt(next(plan))
            if outcome.verdict in (CRASHED, STOPPED):
                tally.why_unchecked = outcome.message
                return None
            if outcome.verdict != REFUSED:
                tally.add(outcome)
                return plan
            refusals.append(outcome)
    except arguments.Unsupplied as unsupplied:
        missing = list(unsupplied.args)
    tally.why_unchecked = _why_unchecked(subject, refusals, missing)
    return None


def audit_subject(subject: subjects.Subject, attempt: Callable[[Scenario], Outcome]) -> Tally:
    """`attempt` runs a scenario, here or in another process."""
    tally = Tally()
    plan = _accepted_plan(subject, attempt, tally)
    if not plan:
        note_unchecked(loop_name(subject, DEFAULTS), tally.why_unchecked)
    for scenario in plan or ():
        outcome = attempt(scenario)
        tally.add(outcome)
        if outcome.verdict in (CRASHED, STOPPED):
            rest = ", so its later scenarios were not run" * (outcome.verdict == STOPPED)
            note_unchecked(loop_name(subject, scenario.name), outcome.message + rest)
        if outcome.verdict == STOPPED:
            break
    return tally
