"""Reads attributes and local variables without running the program's code."""

import inspect
import sys
import types
from typing import Any

from leakloop._signals import unless_signalled

_REFERENCES_IF_UNSHARED = 3  # the frame's, our variable's and the call's


def own_dict(holder: object) -> Any:
    """Past any property of that name."""
    for kind in type(holder).__mro__:
        member = vars(kind).get("__dict__")
        if isinstance(member, types.GetSetDescriptorType | types.MemberDescriptorType):
            with unless_signalled(Exception):
                return member.__get__(holder)
    return None


def globals_of(file: str) -> dict[str, object]:
    """Those of the module that was loaded from it."""
    modules = [each for each in list(sys.modules.values()) if type(each) is types.ModuleType]
    return next((vars(each) for each in modules if vars(each).get("__file__") == file), {})


def locals_of(frame: types.FrameType) -> dict[str, object]:
    """Empty for a module's frame, whose variables are globals."""
    shown, code = frame.f_locals, frame.f_code
    variables = {} if shown is frame.f_globals else dict(shown)
    # Before 3.13 the frame keeps that copy, so a later `del` would free nothing. A debugger, which
    # writes it back, needs it whole.
    is_copy = type(shown) is dict and code.co_flags & inspect.CO_OPTIMIZED
    if is_copy and frame.f_trace is None and sys.getrefcount(shown) <= _REFERENCES_IF_UNSHARED:
        for name in code.co_varnames + code.co_cellvars + code.co_freevars:
            shown.pop(name, None)
    return variables
