"""Repeats the body of one pytest test under a loop."""

import contextlib
import functools
import unittest
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from leakloop import _library, _test_steps
from leakloop._error import LeakError
from leakloop._loop import Loop, loop
from leakloop._register import register
from leakloop._runs import FAULTS, Runs, UsedUp
from leakloop._stash import LEFT_OUT

_UNCHECKED = "passed, but was not checked for leaks"
_SKIPS = (pytest.skip.Exception, unittest.SkipTest)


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

    if _library.is_loaded() and _library.library().leakloop_python_leaves_out(
        _library.encode(str(name))
    ):
        item.stash[LEFT_OUT] = True
        return body()

    options.setdefault("quick", item.config.getoption("leakloop_quick"))
    # The first run is outside the loop, so a test that fails or skips does so as it always has.
    runs, loops_before = Runs(item, body, marker is not None), register.loops_made
    held_graph = None
    with runs.first():
        if options.pop("watch_steps", True) and _library.is_loaded():
            held_graph = _test_steps.run_watching_steps(body)
        else:
            body()
    if register.loops_made > loops_before:
        return None  # It has a loop of its own.
    if not _library.is_loaded():
        pytest.skip(f"{_UNCHECKED}: that needs `pytest --leakloop`")
    with runs.later():
        if held_graph:
            with register.naming(_variables_of(item)):
                if _test_steps.flag(held_graph, runs.run_like_first, name, options):
                    return None
        with register.naming(_variables_of(item)):
            measured = loop(name, **options)
            iterations = iter(measured)
            if next(iterations, None) is not None:
                _rehearse(runs, measured, name, marker)
            try:
                for _ in iterations:
                    runs.run()
            except _SKIPS as skip:
                raise LeakError(f"the test passed at first, but then skipped: {skip}") from skip
    if runs.fresh:
        afresh = f"its fixtures are set up for each run, since {runs.why_fresh}"
        register.note_remarks(name, [f"{afresh}. Growth inside them is not seen"])
    return None


def _variables_of(item: pytest.Function) -> dict[str, object]:
    return {**item.funcargs, **({"self": item.instance} if item.instance else {})}


def _rehearse(runs: Runs, measured: Loop, name: str, marker: pytest.Mark | None) -> None:
    """It is the loop's first iteration, whose growth is start-up."""
    __tracebackhide__ = True
    try:
        return runs.rehearse()
    except FAULTS as fault:
        measured._discard()
        if isinstance(fault, UsedUp):
            why = str(fault)
        else:
            why = f"it fails when run a second time, with {_gist(fault)}"
        if marker:
            raise LeakError("the test passes once, but fails when it is repeated") from fault
    _note_unchecked(name, why)
    pytest.skip(f"{_UNCHECKED}: {why}")


def _note_unchecked(name: str, why: str) -> None:
    if _library.is_loaded():
        library = _library.library()
        library.leakloop_python_note_unchecked(_library.encode(str(name)), _library.encode(why))


def _gist(fault: BaseException) -> str:
    return f"{type(fault).__name__}: {(str(fault).splitlines() or [''])[0]}"
