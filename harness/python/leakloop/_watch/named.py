"""Makes a step of each call of the function that --step names, wherever it is defined."""

import functools
import os
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from leakloop import _frames, _variables
from leakloop._watch.steps import Kind, steps

if TYPE_CHECKING:
    from _leakloop_program import Program


@functools.cache
def _is_users(file: str) -> bool:
    _frames.start_reading()
    return _frames.is_users_file(file)


@functools.lru_cache
def _ends_in(owners: tuple[str, ...], qualified: str, module: str, file: str) -> bool:
    classes = [each for each in qualified.split(".")[:-1] if each != "<locals>"]
    homes = (module.split("."), os.path.splitext(os.path.abspath(file))[0].split(os.sep))
    return any((*home, *classes)[-len(owners) :] == owners for home in homes)


def _home_of(frame: types.FrameType) -> tuple[str, str]:
    return str(frame.f_globals.get("__name__")), frame.f_code.co_filename


def _run_compiled(compiled: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    """Calls beneath this frame are JAX's, which traces the function."""
    return compiled(*arguments, **keywords)


class Calls:
    """Only the outermost counts. A bare name has a `program`, and any other has `owners`."""

    def __init__(
        self, written: str, owners: list[str], last: str, program: "Program | None"
    ) -> None:
        self._words = f"a call of {written}"
        self._owners, self._last, self._program = tuple(owners), last, program
        self._passed_on = ""

    def _is_named(self, qualified: str, module: str, file: str) -> bool:
        if not self._program:
            return _ends_in(self._owners, qualified, module, file)
        # Libraries are full of functions called `update` or `step`.
        return _is_users(file) or not (
            module.partition(".")[0] in sys.stdlib_module_names
            or any(map(_is_users, self._program.defining_files))
        )

    def is_always_named(self, frame: types.FrameType) -> bool:
        """Whatever the function is called on, and whatever the program defines later."""
        code = frame.f_code
        if self._program:
            return _is_users(code.co_filename)
        return _ends_in(self._owners, getattr(code, "co_qualname", self._last), *_home_of(frame))

    def is_running_in(self, frame: types.FrameType) -> bool:
        code, home = frame.f_code, _home_of(frame)
        if self._is_named(getattr(code, "co_qualname", self._last), *home):
            return True
        if not (self._owners and code.co_argcount):
            return False
        # A method may be inherited.
        variables = (
            _variables.locals_of(frame) if type(frame) is types.FrameType else frame.f_locals
        )
        kinds = type(variables.get(code.co_varnames[0])).__mro__
        return any(self._is_named(f"{kind.__qualname__}.{self._last}", *home) for kind in kinds)

    def begin_unless_within(self, outer: types.FrameType | None, file: str) -> bool:
        last, compiled = self._last, _run_compiled.__code__
        while outer:
            code = outer.f_code
            if code is compiled or (code.co_name == last and self.is_running_in(outer)):
                return False
            outer = outer.f_back
        if steps.kind == Kind.BATCH:
            return False
        if self._program and file is not self._passed_on:
            self._program.pass_on(file)
            self._passed_on = file
        steps.exit_if_complete()
        steps.take(Kind.NAMED, self._words)
        return True

    def _counting(self, compile_it: Any) -> Any:
        @functools.wraps(compile_it)
        def compile_and_count(*arguments: Any, **keywords: Any) -> Any:
            made = compile_it(*arguments, **keywords)
            if not arguments and "fun" not in keywords:
                return self._counting(made)  # It is a decorator.
            function = arguments[0] if arguments else keywords["fun"]
            while isinstance(function, functools.partial):
                function = function.func
            file = getattr(getattr(function, "__code__", None), "co_filename", "")
            qualified = getattr(function, "__qualname__", "")
            is_step = (
                qualified.rpartition(".")[2] == self._last
                and (not self._program or self._program.may_step_in(file))
                and self._is_named(qualified, str(getattr(function, "__module__", "")), file)
            )
            return _Compiled(made, self, file) if is_step else made

        return compile_and_count

    def follow_jax(self, jax: Any) -> None:
        for compiler in ("jit", "pmap"):
            if hasattr(jax, compiler):
                setattr(jax, compiler, self._counting(getattr(jax, compiler)))


class _Compiled:
    """JAX runs the function's own code only to trace it, so this counts in its place."""

    def __init__(self, compiled: Any, calls: Calls, file: str) -> None:
        functools.update_wrapper(self, compiled, updated=())
        self._compiled, self._calls, self._file = compiled, calls, file

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        self._calls.begin_unless_within(sys._getframe(), self._file)
        return _run_compiled(self._compiled, arguments, keywords)

    def __get__(self, owner: object, kind: object = None) -> Any:
        return self if owner is None else types.MethodType(self, owner)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_compiled"), name)

    def lower(self, *arguments: object, **keywords: object) -> Any:
        """What is compiled ahead of time counts too."""
        lowered = _run_compiled(self._compiled.lower, arguments, keywords)
        return _Compiled(lowered, self._calls, self._file)

    def compile(self, *arguments: object, **keywords: object) -> Any:
        return _Compiled(self._compiled.compile(*arguments, **keywords), self._calls, self._file)

    def __reduce__(self) -> Any:
        return self._compiled.__reduce__()
