"""Hears of the calls of a few of the frameworks' functions, and of errors; see python_codes.h."""

import ctypes
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from leakloop._library import library, library_with_gil
from leakloop._line_hook import NEW_FUNCTION

monitoring: Any = getattr(sys, "monitoring", None)  # from 3.12

# The ids that sys.monitoring has not set aside for a kind of tool come first.
_TOOLS = (4, 3, 5, 2)


@functools.cache
def tool() -> int | None:
    free = next((each for each in _TOOLS if monitoring and not monitoring.get_tool(each)), None)
    if free is not None:
        monitoring.use_tool_id(free, "leakloop")
        on_start = NEW_FUNCTION(library().leakloop_python_start_callback(), None, None)
        monitoring.register_callback(free, monitoring.events.PY_START, on_start)
    return free


def hear(function: Any, callback: Callable[..., None], by_rounds: bool = False) -> None:
    """`function` may be its code, or None in a release that lacks it."""
    code = (
        function
        if inspect.iscode(function)
        else getattr(inspect.unwrap(function), "__code__", None)
    )
    if not code:
        return
    for each in (code, callback):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(each))
    library_with_gil().leakloop_python_hear_code(id(code), id(callback), by_rounds)
    if not monitoring:
        library_with_gil().leakloop_python_evaluate(sys.version_info.minor)
    elif tool() is not None:
        monitoring.set_local_events(tool(), code, monitoring.events.PY_START)


def hear_everywhere(event: int, callback: Callable[..., object]) -> None:
    monitoring.register_callback(tool(), event, callback)
    monitoring.set_events(tool(), monitoring.get_events(tool()) | event)


def hear_errors(callback: Callable[[BaseException], None]) -> bool:
    """Each MemoryError and RuntimeError, in each frame on its way. Returns whether it can."""
    if tool() is not None:
        on_raise = NEW_FUNCTION(library().leakloop_python_raise_callback(), callback, None)
        hear_everywhere(monitoring.events.RAISE, on_raise)
    return tool() is not None
