"""Has the library empty CPython's free lists before each line of the user's; see line_hook.c."""

import contextlib
import ctypes
import functools
import sys
import types
from collections.abc import Callable
from typing import Any

from leakloop._frames import is_users_file
from leakloop._library import address_of, library, library_with_gil

_SetHook = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
# Made once, since each would be left behind as a cycle.
_SET_TRACE = _SetHook(("PyEval_SetTrace", ctypes.pythonapi))
_SET_PROFILE = _SetHook(("PyEval_SetProfile", ctypes.pythonapi))
NEW_FUNCTION = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))

# The ids that sys.monitoring has not set aside for a kind of tool.
_SPARE_TOOLS = (4, 3)


def spare_tool() -> int | None:
    monitoring: Any = getattr(sys, "monitoring", None)
    return next(
        (each for each in _SPARE_TOOLS if monitoring and not monitoring.get_tool(each)), None
    )


def _users_code() -> list[types.CodeType]:
    pending: list[types.CodeType] = library_with_gil().leakloop_python_users_code()
    frame: types.FrameType | None = sys._getframe()
    while frame:
        pending.append(frame.f_code)
        frame = frame.f_back
    is_users = functools.cache(is_users_file)
    pending = [code for code in pending if is_users(code.co_filename)]
    found = {}
    while pending:
        code = pending.pop()
        if id(code) not in found:
            found[id(code)] = code
            pending += [each for each in code.co_consts if type(each) is types.CodeType]
    return list(found.values())


def _starts_unannounced(code: types.CodeType) -> bool:
    """From 3.13, a body that is on the line of its `def` or `lambda` has no event for that line."""
    if sys.version_info < (3, 13):
        return False
    return code.co_name == "<lambda>" or len({each[2] for each in code.co_lines()} - {None}) == 1


class LineHook:
    """For the loop's thread. It never displaces a debugger, a profiler or coverage."""

    def __init__(self, clear_free_lists: Callable[[], object]) -> None:
        self._clear = clear_free_lists
        self._undo = contextlib.ExitStack()
        if tool := spare_tool():
            self._monitor(getattr(sys, "monitoring", None), tool, _users_code())
        else:
            self._trace()

    def _monitor(self, monitoring: Any, tool: int, codes: list[types.CodeType]) -> None:
        """Unlike a trace function, this costs nothing in a library."""
        monitoring.use_tool_id(tool, "leakloop")
        self._undo.callback(monitoring.free_tool_id, tool)
        line, start = monitoring.events.LINE, monitoring.events.PY_START
        callback = NEW_FUNCTION(library().leakloop_python_line_callback(), None, None)
        for event in (line, start):
            monitoring.register_callback(tool, event, callback)
            self._undo.callback(monitoring.register_callback, tool, event, None)

        def clear_events() -> None:
            for code in codes:
                monitoring.set_local_events(tool, code, 0)

        self._undo.callback(clear_events)
        for code in codes:
            monitoring.set_local_events(tool, code, line | start * _starts_unannounced(code))

    def _trace(self) -> None:
        for setter, getter in ((_SET_TRACE, sys.gettrace), (_SET_PROFILE, sys.getprofile)):
            if getter() is None:
                setter(address_of(library().leakloop_python_on_trace), None)
                self._undo.callback(_unset, setter, getter)
                break

    def begin_iteration(self) -> None:
        library().leakloop_python_clear_at_lines(id(self._clear))

    def pause(self) -> None:
        library().leakloop_python_clear_at_lines(None)

    def close(self) -> None:
        self.pause()
        self._undo.close()


def _unset(setter: Callable[[None, None], None], foreign_hook: Callable[[], object]) -> None:
    if foreign_hook() is None:
        setter(None, None)
