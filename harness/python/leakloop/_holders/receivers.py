"""Follows an object from the line that has made it to the call that may have kept a reference."""

import ast
import sys
import types

from leakloop import _variables
from leakloop._holders.source import Sources, name_of
from leakloop._holders.stacks import Frame, Line, frames_of

_IMMUTABLE_TYPE = 1 << 8  # which no class statement makes
_TRUSTED = {*sys.stdlib_module_names, "numpy", "torch"}


def _value_of(node: ast.AST, namespace: dict[str, object]) -> object:
    """For a global and its attributes, without running any code. None for all else."""
    if isinstance(node, ast.Name):
        return namespace.get(node.id, vars(sys.modules["builtins"]).get(node.id))
    owner = _value_of(node.value, namespace) if isinstance(node, ast.Attribute) else None
    tables = [_variables.own_dict(owner) or {}, *map(vars, type(owner).__mro__)]
    return next((each[name_of(node)] for each in tables if name_of(node) in each), None)


def _home_of(callee: object) -> str | None:
    """The module of a function or class that is not written in Python."""
    if type(callee) is types.MethodDescriptorType:
        callee = callee.__objclass__
    if type(callee) is types.BuiltinFunctionType:
        return str(callee.__module__ or type(callee.__self__).__module__)
    is_native = type(callee) is type and callee.__flags__ & _IMMUTABLE_TYPE
    return str(callee.__module__) if is_native else None


def _calls_taking(sources: Sources, frame: Frame, callee: str) -> tuple[list[ast.Call], bool]:
    """And whether the function returns the object. `callee` is the function that it came from."""
    calls, returns = [], False
    for statement, names in sources.carrying(frame):
        returns |= statement.returns
        for call in statement.calls:
            given = {
                name_of(node) for each in (*call.args, *call.keywords) for node in ast.walk(each)
            }
            # The line that makes the object may make it as an argument.
            may_be_argument = statement.first <= frame.line and not callee and given
            if may_be_argument or given & {*names, callee} - {""}:
                calls.append(call)
    return calls, returns


def handover_of(sources: Sources, stack: int) -> tuple[Line, str] | None:
    """The line that gives it to an extension, or else to its only call, and words for that."""
    frames, callee = frames_of(stack), ""
    for at, frame in enumerate(frames):
        calls, returns = _calls_taking(sources, frame, callee) if frame.tells else ([], True)
        namespace = _variables.globals_of(frame.file) if calls else {}
        homes = {call: _home_of(_value_of(call.func, namespace)) or "" for call in calls}
        calls = [each for each in calls if homes[each].partition(".")[0] not in _TRUSTED]
        native = [each for each in calls if homes[each]]
        if native or (len(calls) == 1 and not returns):
            call = (native or calls)[0]
            home = f" of the extension {homes[call]}" if native else ""
            return Line(frame, stack, at).moved_to(call.lineno), f"{ast.unparse(call.func)}(){home}"
        if not returns:
            return None
        callee = frame.function
    return None
