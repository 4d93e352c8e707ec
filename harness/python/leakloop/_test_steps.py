"""Watches the steps of the optimizers within a run of a test."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

from leakloop._error import LeakError
from leakloop._held_graphs import HeldGraphs, Trace, Turns
from leakloop._loop import loop
from leakloop._optimizer_hooks import hearing_eager_updates
from leakloop._register import register

_STEPS_MEASURED = 8
_OPTIONS_THAT_APPLY = ("allowed_growth", "labels", "suppressions", "vendored", "expect_leak")


def run_watching_steps(body: Callable[[], None]) -> Trace | None:
    __tracebackhide__ = True
    graphs, loops_before = HeldGraphs(), register.loops_made
    faults: list[str] = []

    def after_step(optimizer: object) -> None:
        # A loop of the test's own would count what this keeps.
        if register.loops_made == loops_before and not faults:
            try:
                graphs.after_step(optimizer)
            except (AttributeError, KeyError, RuntimeError, TypeError) as fault:
                faults.append(repr(fault))

    with hearing_eager_updates(after_step):
        body()
    if faults:
        print(f"leakloop: the test's steps could not be watched: {faults[0]}", file=sys.stderr)
        return None
    return graphs.growing_for_nothing()


def flag(trace: Trace, body: Callable[[], None], name: str, options: dict[str, Any]) -> bool:
    """Runs the test again, with those steps as the iterations of a loop, which finds the bytes and
    the line. Raises LeakError unless the leak is expected. Returns False if it is allowed."""
    __tracebackhide__ = True
    applying = {key: options[key] for key in _OPTIONS_THAT_APPLY if key in options}
    measured, turns = loop(name, ranks=False, **applying), Turns()
    first, last = trace.steps[-1] - _STEPS_MEASURED, trace.steps[-1]
    outcomes: list[bool | LeakError] = []

    def sample(step: int) -> None:
        __tracebackhide__ = True
        try:
            if step < last:
                next(measured, None)
                measured._trace_everything()
            else:
                outcomes.append(measured._flag(str(trace)))
        except LeakError as failure:
            outcomes.append(failure)

    def after_step(optimizer: object) -> None:
        __tracebackhide__ = True
        number, step = turns.take(optimizer)
        if number == trace.optimizer and first <= step <= last and not outcomes:
            sample(step)

    if first <= 0:
        sample(0)
    # The first run has passed, so the graph is what there is to report.
    with hearing_eager_updates(after_step), contextlib.suppress(Exception):
        body()
    if not outcomes:
        sample(last)
    if isinstance(outcomes[0], LeakError):
        raise outcomes[0]
    return outcomes[0]
