"""The loop as an iterator."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from leakloop._error import LeakError, hide_our_frames, quoted
from leakloop._measurement import Measurement
from leakloop._options import Folder, Gauge, Options
from leakloop._register import register


def loop(
    name: str,
    *,
    quick: bool = False,
    iterations: int | None = None,
    warmup: int | None = None,
    horizon: int | None = None,
    patience: int | None = None,
    allowed_growth: float | None = None,
    cap: int | None = None,
    peak_limit: int | None = None,
    time_limit: float | None = None,
    settle: Callable[[], object] | None = None,
    labels: Mapping[str, object] | None = None,
    suppressions: str | os.PathLike[str] | None = None,
    vendored: Folder | Sequence[Folder] = (),
    expect_leak: bool = False,
    gauges: Mapping[str, Gauge] | None = None,
    collect: bool = True,
    ranks: Any = True,
) -> "Loop":
    """Yields 0, 1, 2... until there is a verdict, and raises LeakError unless it is clean.

    A loop that is left before that fails its pytest test, or else the program's exit status.
    LEAKLOOP_* variables override the options.

    Args:
        quick: Catch only growth that shows in every iteration; a flat loop takes 4 to 8.
        iterations: Judge exactly this many, 16 or more, in place of 128 to 4,096 as needed.
        warmup: Run this many first, unjudged.
        horizon: Catch a leak as rare as once in this many iterations; 100 by default.
        patience: Let something go on filling for this many iterations; five horizons by default.
        allowed_growth: Bytes per iteration that still pass.
        cap: Bytes of sustained growth that end the loop as a leak.
        peak_limit: Bytes that it may have at once on the heap or a device; more is a leak.
        time_limit: Seconds after which an undecided loop is inconclusive.
        settle: Runs before each sample, to wait for workers.
        labels: Tell apart one loop's results from different lanes or devices.
        suppressions: A file of `leak:pattern` lines.
        vendored: Folders whose code is not yours, so that no cause is put at a line there.
        expect_leak: A leak passes, and a loop that no longer leaks is an error.
        gauges: Counters of bytes, by name, to judge beside the built-in meters. One that is
            given as (function, capacity) is flagged before it gets there.
        collect: False switches the garbage collector off, to find what only it frees. A program
            that has switched it off itself, and never calls gc.collect(), is judged that way too.
        ranks: Who runs this loop in step under torch.distributed: True for all ranks, False for
            this one alone, or a process group.
    """
    __tracebackhide__ = True
    if not isinstance(name, str):
        raise TypeError(f"a loop's name is a string, and not {name!r}")
    options = Options(
        iterations=iterations,
        warmup=warmup,
        horizon=horizon,
        patience=patience,
        quick=quick,
        allowed_growth=allowed_growth,
        cap=cap,
        peak_limit=peak_limit,
        time_limit=time_limit,
        settle=settle,
        labels={} if labels is None else labels,
        suppressions=suppressions,
        vendored=[vendored] if isinstance(vendored, str | os.PathLike) else vendored,
        expect_leak=expect_leak,
        gauges={} if gauges is None else gauges,
        collect=collect,
        ranks=ranks,
    )
    return Loop(name, options)


class Loop(Iterator[int]):
    """What loop() returns. It begins at its first iteration, and runs only once."""

    def __init__(self, name: str, options: Options) -> None:
        self._name, self._options = name, options
        self._measurement: Measurement | None = None
        self._is_spent = False
        self._counter = _Counter()
        register.add(self)

    def __iter__(self) -> Iterator[int]:
        __tracebackhide__ = True
        if self._is_spent:
            raise LeakError(f"the loop {quoted(self._name)} has ended, and can be run only once")
        return _Cursor(self)

    def __next__(self) -> int:
        __tracebackhide__ = True
        try:
            return self._advance()
        except LeakError as failure:
            hide_our_frames(failure)
            raise

    def _advance(self) -> int:
        __tracebackhide__ = True
        if self._is_spent:
            raise StopIteration
        try:
            if not self._measurement:
                self._begin()
            goes_on = self._measurement and self._measurement.sample()
        except BaseException:
            self._end()  # The exception speaks for the loop.
            raise
        if goes_on:
            return self._counter.next()
        failure = self._end()
        if failure:
            register.note_raised(failure)
            raise failure
        raise StopIteration

    def __del__(self) -> None:
        self._abandon()

    def _begin(self) -> None:
        __tracebackhide__ = True
        self._measurement = Measurement(self._name, self._options)

    def _note_scenario(self, test: str, changes: int) -> None:
        if self._measurement:
            self._measurement.note_scenario(test, changes)

    def _trace_everything(self) -> None:
        if self._measurement:
            self._measurement.trace_everything()

    def _discard(self) -> None:
        """Ends the loop with no result."""
        if self._measurement:
            self._measurement.discard()
        self._end()
        register.loops_discarded += 1

    def _fail(self, why: str) -> None:
        """Ends the loop as an error, and raises that."""
        if self._measurement:
            self._measurement.explain(why)
        raise self._end() or LeakError(why)

    def _flag(self, words: str) -> bool:
        """Ends the loop as a leak. Returns False if its growth is allowed."""
        __tracebackhide__ = True
        if not self._measurement and next(self, None) is None:
            return False
        measurement = self._measurement
        assert measurement
        try:
            measurement.sample(leak_reason=words)
        finally:
            failure = self._end()
        if failure:
            raise failure
        return measurement.is_flagged

    def _end(self) -> LeakError | None:
        self._is_spent = True
        measurement, self._measurement = self._measurement, None
        return measurement.end(register.excuses_leaks()) if measurement else None

    def _abandon(self) -> None:
        """Nothing can be raised from here, so the register passes the failure on."""
        if not self._is_spent and register.holds(self):
            failure = self._end()
            never_ran = LeakError(
                f"the loop {quoted(self._name)} was never run, so nothing was checked"
            )
            register.add_failure(failure or never_ran)


class _Counter:
    """Counts from 0 in constant memory.

    CPython shares its small numbers and allocates the rest. That one step, at 257, would start the
    search for a leak in every longer loop.
    """

    _BIAS = 1 << 20

    def __init__(self) -> None:
        self._biased = self._BIAS - 1
        self._allocated = 0

    def next(self) -> int:
        self._biased += 1
        number, again = self._biased - self._BIAS, self._biased - self._BIAS
        self._allocated = self._biased - 1 if number is again else number
        return number


class _Cursor(Iterator[int]):
    """A `for` drops this when it is left, even if a variable keeps the loop."""

    def __init__(self, owner: Loop) -> None:
        self._owner = owner

    def __next__(self) -> int:
        __tracebackhide__ = True
        try:
            return self._owner._advance()
        except LeakError as failure:
            hide_our_frames(failure)
            raise

    def __del__(self) -> None:
        self._owner._abandon()
