"""Repeats the body of one pytest test under a loop, with its fixtures set up once."""

import contextlib
import functools
import unittest
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from leakloop import _library, _test_steps
from leakloop._bookkeeping import Bookkeeping
from leakloop._error import LeakError
from leakloop._loop import loop
from leakloop._randomness import Randomness
from leakloop._register import register

_UNCHECKED = "passed, but was not checked for leaks"
_SKIPS = (pytest.skip.Exception, unittest.SkipTest)
_FAULTS = (Exception, pytest.fail.Exception, pytest.skip.Exception)


@contextlib.contextmanager
def repeating(item: pytest.Item, marker: pytest.Mark | None) -> Iterator[None]:
    """While this is open, running `item` repeats it, if its marker or --leakloop-all says so."""
    is_wanted = marker or item.config.getoption("leakloop_all")
    if not is_wanted or not isinstance(item, pytest.Function):
        if is_wanted:
            _note_unchecked(item.nodeid, "only functions and methods are repeated")
        yield
        return
    # For unittest, runtest() takes in setUp() and tearDown().
    owner: Any = item.instance if isinstance(item.instance, unittest.TestCase) else item
    method = "runtest" if owner is item else "_callTestMethod"
    original, shadowed = getattr(owner, method), vars(owner).get(method)

    def repeated(*arguments: object) -> None:
        __tracebackhide__ = True
        _repeat(item, marker, functools.partial(original, *arguments))

    setattr(owner, method, repeated)
    try:
        yield
    finally:
        delattr(owner, method)
        if shadowed:
            setattr(owner, method, shadowed)


def _repeat(item: pytest.Function, marker: pytest.Mark | None, body: Callable[[], None]) -> None:
    __tracebackhide__ = True
    options = dict(marker.kwargs) if marker else {}
    if marker and len(marker.args) > 1:
        raise TypeError("the marker `leakloop` takes one name, and its options by keyword")
    name = marker.args[0] if marker and marker.args else options.pop("name", item.nodeid)
    if options.pop("skip", False):
        _note_unchecked(name, "it is marked leakloop(skip=True)")
        return body()

    options.setdefault("quick", item.config.getoption("leakloop_quick"))
    fixtures = {**item.funcargs, **({"self": item.instance} if item.instance else {})}
    generators = [*fixtures.values(), *getattr(item.instance, "__dict__", {}).values()]

    # The first run is outside the loop, so a test that fails or skips does so as it always has.
    bookkeeping, loops_before = Bookkeeping(item), register.loops_made
    before = Randomness(generators)
    held_graph = None
    if options.pop("watch_steps", True) and _library.is_loaded():
        held_graph = _test_steps.run_watching_steps(body)
    else:
        body()
    if register.loops_made > loops_before:
        return None  # It has a loop of its own.
    if not _library.is_loaded():
        pytest.skip(f"{_UNCHECKED}: that needs `pytest --leakloop`")
    after = Randomness(generators)
    runs = _Runs(body, bookkeeping, before, after)
    with bookkeeping.repeating(), contextlib.ExitStack() as afterwards:
        afterwards.callback(after.restore)  # Later tests draw as they always have.
        if held_graph:
            bookkeeping.reset()
            before.restore()
            with register.naming(fixtures):
                if _test_steps.flag(held_graph, body, name, options):
                    return None
        fault = runs.rehearse()
        if fault and not marker:
            why = f"it fails when run a second time, with {_gist(fault)}"
            _note_unchecked(name, why)
            pytest.skip(f"{_UNCHECKED}: {why}")
        if fault:
            raise LeakError("the test passes once, but fails when it is repeated") from fault
        with register.naming(fixtures):
            try:
                for _ in loop(name, **options):
                    runs.run()
            except _SKIPS as skip:
                raise LeakError(f"the test passed at first, but then skipped: {skip}") from skip
    return None


class _Runs:
    """The runs of a test after its first.

    Each draws new random numbers, which may lead to a leak that the first did not. A test that
    fails with those may rely on a fixture's seed, and from then on draws as in its first run.
    """

    def __init__(
        self,
        body: Callable[[], None],
        bookkeeping: Bookkeeping,
        before: Randomness,
        after: Randomness,
    ) -> None:
        """`before` and `after` are of the first run."""
        self._body, self._bookkeeping = body, bookkeeping
        self._before, self._after = before, after
        self._draws_anew = True

    def run(self) -> None:
        __tracebackhide__ = True
        if self._draws_anew:
            try:
                self._body()
            except _FAULTS:
                if not self._before.differs_from(self._after):
                    raise
                self._draws_anew = False
                self._bookkeeping.reset()
        if not self._draws_anew:
            self._before.restore()
            self._body()
        self._bookkeeping.reset()

    def rehearse(self) -> BaseException | None:
        """Returns what keeps the test from being repeated."""
        __tracebackhide__ = True
        while True:
            self._bookkeeping.reset()
            try:
                self.run()
            except _FAULTS as fault:
                if not self._bookkeeping.start_emptying_tmp_path():
                    return fault
                self._draws_anew = True
            else:
                return None


def _note_unchecked(name: str, why: str) -> None:
    if _library.is_loaded():
        library = _library.library()
        library.leakloop_python_note_unchecked(_library.encode(str(name)), _library.encode(why))


def _gist(fault: BaseException) -> str:
    return f"{type(fault).__name__}: {(str(fault).splitlines() or [''])[0]}"
