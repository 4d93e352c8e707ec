"""Hears of each call of a function with the name that --step gives. Others cost next to nothing."""

import _ctypes  # noqa: F401 (at a step, a signal's handler could interrupt its import)
import sys

from _leakloop_imports import after_import, library_function, load
from _leakloop_program import PACKAGE, Program, is_standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

_MODULE = "<module>"

# The ids that sys.monitoring has not set aside for a kind of tool come first.
_TOOLS = (3, 4, 5, 2)


class Listener:
    def __init__(self, written: str) -> None:
        """Such as `step`, `Trainer.step`, `package.module.step` or `train.py:step`."""
        self._written = written.removesuffix("()")
        dotted = self._written.replace(".py:", ":").replace("/", ".").replace(":", ".")
        *owners, self.last = [each for each in dotted.split(".") if each != "<locals>"]
        self._owners = [each for each in owners if each]
        self._program = None if self._owners else Program(self.last)
        self._has_loaded = False
        self.calls: Any = None
        self.step_code: CodeType | None = None  # the latest of which every call is known to count

    def _load(self) -> "Any":
        if not self._has_loaded:
            if named := load("named"):
                self.calls = named.Calls(self._written, self._owners, self.last, self._program)
            self._has_loaded = True
        return self.calls

    def is_wanted(self, frame: "Any") -> bool:
        """Whether the code that starts in this frame may ever be the step."""
        code = frame.f_code
        if code.co_filename.startswith(PACKAGE):
            return False
        if self._program and code.co_name == _MODULE:
            self._program.note_module(code, frame.f_globals)
        return code.co_name == self.last and not (self._program and is_standard(code.co_filename))

    def note(self, frame: "Any") -> bool:
        """Returns whether the call has begun a step."""
        if self._program and not self._program.may_step_in(frame.f_code.co_filename):
            return False
        if not self._has_loaded and (sys.is_finalizing() or not self._is_worth_loading(frame)):
            return False
        code, calls = frame.f_code, self._load()
        if not (calls and calls.is_running_in(frame)):
            return False
        if calls.is_always_named(frame):
            self.step_code = code
        return bool(calls.begin_unless_within(frame.f_back, code.co_filename))

    def _is_worth_loading(self, frame: "Any") -> bool:
        """The package needs the standard library, which may be half way through an import."""
        code = frame.f_code
        if not is_standard(code.co_filename):
            return True
        first = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        names = [kind.__qualname__ for kind in type(first).__mro__]
        names += [getattr(code, "co_qualname", ""), str(frame.f_globals.get("__name__"))]
        return self._owners[-1] in ".".join(names).split(".")

    def follow_jax(self, jax: "Any") -> None:
        if calls := self._load():
            calls.follow_jax(jax)


def _frame_at(depth: int) -> "FrameType | None":
    """A thread's first function has no caller."""
    try:
        return sys._getframe(depth + 1)
    except ValueError:
        return None


def _monitor(monitoring: "Any", listener: Listener) -> None:
    """Any other function is asked about once, and costs nothing from then on."""

    def on_start(code: "CodeType", _: int) -> object:
        if code is listener.step_code:
            listener.calls.begin_unless_within(_frame_at(2), code.co_filename)
            return None
        if code.co_name != listener.last and code.co_name != _MODULE:
            return monitoring.DISABLE
        frame = sys._getframe(1)
        if not listener.is_wanted(frame):
            return monitoring.DISABLE
        listener.note(frame)
        return None

    tool = next(each for each in _TOOLS if not monitoring.get_tool(each))
    monitoring.use_tool_id(tool, "leakloop")
    monitoring.register_callback(tool, monitoring.events.PY_START, on_start)
    monitoring.set_events(tool, monitoring.events.PY_START)


class _UnmadeFrame:
    """3.11 has no frame object before the code runs. This one has only the first argument."""

    def __init__(self, code: "CodeType", variables: object, first: "Any", caller: object) -> None:
        self.f_code, self.f_globals, self.f_back = code, variables, caller
        name = code.co_varnames[0] if code.co_argcount else ""
        is_cell = name in code.co_cellvars and type(first).__name__ == "cell"
        self.f_locals = {name: first.cell_contents if is_cell else first}


def _evaluate(listener: Listener) -> None:
    """For 3.10 and 3.11. A trace function would slow all code down, shut out a debugger, and be
    dropped when it raises."""

    def on_call(code: "CodeType", frame: "Any", first: "Any" = None) -> bool:
        if code is listener.step_code:
            has_begun = listener.calls.begin_unless_within(_frame_at(1), code.co_filename)
        else:
            if isinstance(frame, dict):
                frame = _UnmadeFrame(code, frame, first, _frame_at(1))
            has_begun = listener.is_wanted(frame) and listener.note(frame)
        # Another greenlet may take a step while this one waits in its own.
        # PyTorch's passes are counted within a step too.
        return has_begun and "greenlet" not in sys.modules and "torch" not in sys.modules

    if hear_calls := library_function("hear_calls"):
        hear_calls(on_call, listener.last, _MODULE, sys.version_info.minor)


def follow(written: str) -> None:
    listener = Listener(written)
    after_import("jax", listener.follow_jax)
    if monitoring := getattr(sys, "monitoring", None):
        _monitor(monitoring, listener)
    else:
        _evaluate(listener)
