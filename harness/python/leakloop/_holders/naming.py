"""Turns a path of objects into the expression that a person would write."""

import collections
import contextlib
import inspect
import itertools
import os
import re
import sys
import types
from dataclasses import dataclass, field
from typing import Any

from leakloop import _tensors
from leakloop._holders.facts import Step, type_name

# These make room for more at the line that stores into them.
CONTAINERS = (list, dict, set, collections.deque)

_LONGEST_KEY = 40
_SAMPLED = 8
_ABSENT = object()
_REFERENCES_IF_UNSHARED = 3  # the frame's, our variable's and the call's

# torch.nn.Module keeps its attributes in these.
_MODULE_ATTRIBUTE = re.compile(r"\._(?:parameters|buffers|modules)\['(\w+)'\]")
_INDEX = re.compile(r"\[\d+\]")


@dataclass
class Name:
    """An expression that starts at a variable, and the variables that led to that one."""

    expression: str
    place: str
    earlier: list[Step] = field(default_factory=list)

    @property
    def written(self) -> str:
        return _MODULE_ATTRIBUTE.sub(
            lambda found: f"[{found[1]}]" if found[1].isdigit() else f".{found[1]}", self.expression
        )

    @property
    def key(self) -> str:
        """One member of a list or a table is as good as another."""
        return f"held by `{_INDEX.sub('[]', self.written)}` in {self.place}"

    @property
    def steps(self) -> list[Step]:
        return [*self.earlier, Step(f"`{self.written}` in {self.place}", self.written)]

    def go_to_variable(self, name: str, place: str) -> None:
        self.earlier, self.expression, self.place = self.steps, name, place


def _attributes(holder: object) -> dict[Any, object]:
    """Read without the program's __getattr__, and without its properties."""
    found: dict[Any, object] = {}
    for kind in type(holder).__mro__:
        for name, member in vars(kind).items():
            if isinstance(member, types.MemberDescriptorType):
                with contextlib.suppress(Exception):
                    found[name] = member.__get__(holder)
    if type(holder) is types.BuiltinMethodType:
        found["__self__"] = holder.__self__
    if issubclass(type(holder), _tensors.tensor_type()):
        found |= _tensors.parts_of(holder)
    own = own_dict(holder)
    return found | dict(own or {})


def own_dict(holder: object) -> Any:
    """Past any property of that name."""
    for kind in type(holder).__mro__:
        member = vars(kind).get("__dict__")
        if isinstance(member, types.GetSetDescriptorType | types.MemberDescriptorType):
            with contextlib.suppress(Exception):
                return member.__get__(holder)
    return None


def _key_of(items: Any, value: object) -> Any:
    return next((key for key, each in list(items) if each is value), _ABSENT)


def _subscript(holder: Any, value: object) -> str | None:
    for sequence in (list, tuple, collections.deque):
        if issubclass(type(holder), sequence):
            index = _key_of(enumerate(sequence.__iter__(holder)), value)
            return None if index is _ABSENT else f"[{index}]"
    if (
        issubclass(type(holder), dict)
        and (key := _key_of(dict.items(holder), value)) is not _ABSENT
    ):
        is_plain = type(key) in (str, int, bool, float) and len(repr(key)) <= _LONGEST_KEY
        return f"[{key!r}]" if is_plain else f"[<{type_name(key)}>]"
    return None


def edge(holder: object, value: object) -> str:
    """How to get from one to the other, or "" if Python has no way to write it."""
    name = _key_of(_attributes(holder).items(), value)
    return _subscript(holder, value) or ("" if name is _ABSENT else f".{name}")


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


def function_name(function: types.FunctionType) -> str:
    code = function.__code__
    if code.co_name != "<lambda>":
        return f"{function.__name__}()"
    return f"the lambda at {os.path.basename(code.co_filename)}:{code.co_firstlineno}"


def _variables(holder: Any, following: object) -> tuple[dict[str, object], str]:
    """Those that a function, a method or a paused generator keeps, and words for their place."""
    if type(holder) is types.FunctionType:
        cells = zip(holder.__code__.co_freevars, holder.__closure__ or (), strict=True)
        parameters = reversed(holder.__code__.co_varnames[: holder.__code__.co_argcount])
        defaults = dict(zip(parameters, reversed(holder.__defaults__ or ()), strict=False))
        defaults |= holder.__kwdefaults__ or {}
        if following is holder.__defaults__ or following is holder.__kwdefaults__:
            return defaults, f"the default arguments of {function_name(holder)}"
        return dict(cells), f"the closure of {function_name(holder)}"
    if type(holder) is types.MethodType and type(holder.__func__) is types.FunctionType:
        return {"self": holder.__self__}, holder.__func__.__qualname__.rpartition(">.")[2] + "()"
    for kind, attribute in ((types.GeneratorType, "gi_frame"), (types.CoroutineType, "cr_frame")):
        if type(holder) is kind:
            holder = getattr(holder, attribute)
    if type(holder) is types.FrameType:
        return locals_of(holder), f"{holder.f_code.co_name}()"
    return {}, ""


def is_attribute_dict(holder: object, value: object) -> bool:
    if issubclass(type(holder), type):  # It shows only a proxy of its dict.
        return type(value) is dict and "__module__" in value
    return own_dict(holder) is value


def name_of(variable: str, place: str, path: list[object]) -> Name:
    """`path` starts with the variable's value."""
    name, at = Name(variable, place), 0
    while at + 1 < len(path):
        holder, ahead = path[at], path[at + 1 : at + 4]
        variables, inner_place = _variables(holder, ahead[0])
        # A closure's variable lies behind a tuple and a cell.
        leap = next((k for k, each in enumerate(ahead) if _holds(variables, each)), None)
        if leap is not None:
            name.go_to_variable(_key_of(variables.items(), ahead[leap]), inner_place)
            at += leap + 1
        elif len(ahead) > 1 and is_attribute_dict(holder, ahead[0]):
            key = _key_of(dict.items(ahead[0]), ahead[1])  # type: ignore[arg-type]
            name.expression += f".{key}" if type(key) is str else ""
            at += 2
        else:
            written = ".__class__" if ahead[0] is type(holder) else edge(holder, ahead[0])
            is_hidden_step = not written and len(ahead) > 1 and type(holder) is not types.CellType
            name.expression += f" -> {type_name(ahead[0])}" if is_hidden_step else written
            at += 1
    return name


def _holds(variables: dict[str, object], value: object) -> bool:
    return any(each is value for each in variables.values())


def sample_of(container: Any) -> list[object]:
    """A few of the newest items, or values."""
    for kind in (list, collections.deque):
        if issubclass(type(container), kind):
            return list(itertools.islice(kind.__reversed__(container), _SAMPLED))
    if type(container) is tuple:
        return list(container[-_SAMPLED:])
    if issubclass(type(container), dict):
        return list(itertools.islice(reversed(dict.values(container)), _SAMPLED))
    return []
