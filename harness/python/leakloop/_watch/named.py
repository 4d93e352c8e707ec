"""Makes a step of each call of the function that --step names, wherever it is defined."""

import contextlib
import functools
import os
import re
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

from leakloop import _frames, _variables
from leakloop._watch.imports import after_import
from leakloop._watch.steps import steps

# The ids that sys.monitoring has not set aside for a kind of tool.
_SPARE_TOOLS = (3, 4)


@functools.cache
def _is_users(file: str) -> bool:
    _frames.start_reading()
    return _frames.is_users_file(file)


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in {*sys.stdlib_module_names, "leakloop"}


@functools.cache
def _defines(file: str, function: str) -> bool:
    if not (file.endswith(".py") and _is_users(file) and os.path.isfile(file)):
        return False
    with open(file, errors="replace", encoding="utf-8") as source:
        return bool(re.search(rf"\bdef\s+{re.escape(function)}\b", source.read()))


class _Name:
    """Such as `step`, `Trainer.step`, `package.module.step` or `train.py:step`."""

    def __init__(self, written: str) -> None:
        self.written = written.removesuffix("()")
        dotted = self.written.replace(".py:", ":").replace("/", ".").replace(":", ".")
        *self._owners, self.last = [each for each in dotted.split(".") if each != "<locals>"]
        self._owners = [each for each in self._owners if each]
        self._is_users, self._modules_seen = False, 0

    def is_of(self, qualified: str, module: str, file: str) -> bool:
        *classes, last = [each for each in qualified.split(".") if each != "<locals>"]
        homes = (module.split("."), os.path.splitext(os.path.abspath(file))[0].split(os.sep))
        count = len(self._owners)
        if last != self.last:
            return False
        if count:
            return any([*home, *classes][-count:] == self._owners for home in homes)
        return _is_users(file) or not (_is_standard(module) or self._is_defined_by_user())

    def _is_defined_by_user(self) -> bool:
        """Libraries are full of functions called `update` or `step`."""
        if not self._is_users and len(sys.modules) != self._modules_seen:
            self._modules_seen = len(sys.modules)
            spaces = map(_variables.own_dict, list(sys.modules.values()))
            files = [each.get("__file__") for each in spaces if type(each) is dict]
            self._is_users = any(_defines(each, self.last) for each in files if type(each) is str)
        return self._is_users

    def is_running_in(self, frame: types.FrameType) -> bool:
        code = frame.f_code
        if code.co_name != self.last:
            return False
        names = [getattr(code, "co_qualname", code.co_name)]
        if self._owners and code.co_argcount:  # A method may be inherited.
            kinds = type(_variables.locals_of(frame).get(code.co_varnames[0])).__mro__
            names += [f"{kind.__qualname__}.{self.last}" for kind in kinds]
        module = str(frame.f_globals.get("__name__"))
        return any(self.is_of(each, module, code.co_filename) for each in names)


class _Calls:
    """Only the outermost counts."""

    def __init__(self, name: _Name) -> None:
        self._name = name
        self._in_compiled = threading.local()

    def _begin_unless_within(self, outer: types.FrameType | None) -> None:
        while outer and not self._name.is_running_in(outer):
            outer = outer.f_back
        is_compiled = bool(getattr(self._in_compiled, "depth", 0))
        if not (outer or steps.worker or is_compiled):
            steps.exit_if_complete()
            steps.take(f"a call of {self._name.written}")

    def note(self, frame: types.FrameType) -> None:
        if self._name.is_running_in(frame):
            self._begin_unless_within(frame.f_back)

    def run_compiled(self, compiled: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
        self._begin_unless_within(sys._getframe())
        with self.inside_compiled():
            return compiled(*arguments, **keywords)

    @contextlib.contextmanager
    def inside_compiled(self) -> Iterator[None]:
        depth = getattr(self._in_compiled, "depth", 0)
        self._in_compiled.depth = depth + 1
        try:
            yield
        finally:
            self._in_compiled.depth = depth


class _Compiled:
    """JAX runs the function's own code only to trace it, so this counts in its place."""

    def __init__(self, compiled: Any, calls: _Calls) -> None:
        functools.update_wrapper(self, compiled, updated=())
        self._compiled, self._calls = compiled, calls

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return self._calls.run_compiled(self._compiled, arguments, keywords)

    def __get__(self, owner: object, kind: object = None) -> Any:
        return self if owner is None else types.MethodType(self, owner)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_compiled"), name)

    def lower(self, *arguments: object, **keywords: object) -> Any:
        """What is compiled ahead of time counts too."""
        with self._calls.inside_compiled():
            return _Compiled(self._compiled.lower(*arguments, **keywords), self._calls)

    def compile(self, *arguments: object, **keywords: object) -> Any:
        return _Compiled(self._compiled.compile(*arguments, **keywords), self._calls)

    def __reduce__(self) -> Any:
        return self._compiled.__reduce__()


def _follow_jax(name: _Name, calls: _Calls, jax: Any) -> None:
    def is_named(function: Any) -> bool:
        while isinstance(function, functools.partial):
            function = function.func
        file = getattr(getattr(function, "__code__", None), "co_filename", "")
        qualified = getattr(function, "__qualname__", "")
        return name.is_of(qualified, str(getattr(function, "__module__", "")), file)

    def counting(compile_it: Any) -> Any:
        @functools.wraps(compile_it)
        def compile_and_count(*arguments: Any, **keywords: Any) -> Any:
            made = compile_it(*arguments, **keywords)
            if not arguments and "fun" not in keywords:
                return counting(made)  # It is a decorator.
            function = arguments[0] if arguments else keywords["fun"]
            return _Compiled(made, calls) if is_named(function) else made

        return compile_and_count

    for compiler in ("jit", "pmap"):
        if hasattr(jax, compiler):
            setattr(jax, compiler, counting(getattr(jax, compiler)))


def _monitor(monitoring: Any, tool: int, name: _Name, calls: _Calls) -> None:
    """Any other function is asked about once, and costs nothing from then on."""

    def on_start(code: types.CodeType, _: int) -> object:
        if code.co_name != name.last:
            return monitoring.DISABLE
        calls.note(sys._getframe(1))
        return None

    monitoring.use_tool_id(tool, "leakloop")
    monitoring.register_callback(tool, monitoring.events.PY_START, on_start)
    monitoring.set_events(tool, monitoring.events.PY_START)


def _trace(name: _Name, calls: _Calls) -> None:
    last = name.last
    starts: dict[types.CodeType, int] = {}

    def on_call(frame: types.FrameType, _event: str, _argument: object) -> None:
        code = frame.f_code
        # A generator or a coroutine is called again wherever it resumes.
        if code.co_name == last and starts.setdefault(code, frame.f_lasti) == frame.f_lasti:
            # Python writes this frame's variables back, as for a debugger. See _variables.locals_of().
            frame.f_trace = on_call
            try:
                calls.note(frame)
            except BaseException:
                sys.setprofile(sys.getprofile() or resume)
                raise
            finally:
                frame.f_trace = None

    def resume(*_: object) -> None:
        """Python drops a trace function that has raised, and the program may catch that."""
        sys.setprofile(None)
        sys.settrace(on_call)

    threading.settrace(on_call)
    sys.settrace(on_call)


def follow(written: str) -> None:
    name = _Name(written)
    calls = _Calls(name)
    after_import("jax", functools.partial(_follow_jax, name, calls))
    monitoring: Any = getattr(sys, "monitoring", None)
    tools = [each for each in _SPARE_TOOLS if monitoring and not monitoring.get_tool(each)]
    if tools:
        _monitor(monitoring, tools[0], name, calls)
    else:
        _trace(name, calls)
