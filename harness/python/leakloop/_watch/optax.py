"""Finds the steps of a loop on optax.

Its update mostly runs once, while JAX traces the function around it. From then on each call of what
JAX has made of that function is a step, which takes Python 3.12 to hear.
"""

import functools
import inspect
import sys
import types
from typing import Any

from leakloop._watch import hearing
from leakloop._watch.steps import Kind, Rounds, steps

# They wrap a function to compile it. Their own calls are no steps.
_COMPILERS = ("jax", "jaxlib", "flax", "equinox")
_MOST_WRAPPERS = 8

_traced: set[types.CodeType] = set()
_rounds = Rounds()


def _is_compilers(module: object) -> bool:
    return str(module).partition(".")[0] in _COMPILERS


def _take(member: object, words: str) -> None:
    if _rounds.begins_with(member):
        steps.exit_if_complete()
        steps.take(Kind.UPDATE, words)


def _compiled_from(called: Any) -> types.CodeType | None:
    """It runs no code of the program's."""
    for depth in range(_MOST_WRAPPERS):
        kind = type(called)
        if kind is types.FunctionType and called.__code__ in _traced:
            return called.__code__ if depth else None
        if kind is types.MethodType or kind is functools.partial:
            called = called.__func__ if kind is types.MethodType else called.func
        elif kind is types.FunctionType or _is_compilers(kind.__module__):
            called = getattr(called, "__wrapped__", None)
        else:
            break
    return None


def _words_for(code: types.CodeType) -> str:
    return f"a call of {code.co_name}, which has an update of optax"


def _on_call(_code: types.CodeType, _offset: int, called: object, _first: object) -> object:
    """Any other call is asked about once, and costs nothing from then on."""
    code = _compiled_from(called)
    if not code or _is_compilers(sys._getframe(1).f_globals.get("__name__")):
        return hearing.monitoring.DISABLE
    _take(code, _words_for(code))
    return None


def _on_update(place: int) -> None:
    within: list[types.CodeType] = []
    traced: list[types.CodeType] = []
    frame: types.FrameType | None = sys._getframe(1)
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith("jax."):
            traced = within[:]
        elif not _is_compilers(module) and not module.startswith(("optax.", "contextlib")):
            within.append(frame.f_code)
        frame = frame.f_back
    if not traced:
        _take(place, "an update of optax")
    elif traced[-1] not in _traced and hearing.tool() is not None:
        _traced.update(traced)
        hearing.hear_everywhere(hearing.monitoring.events.CALL, _on_call)
        hearing.monitoring.restart_events()
        _take(traced[-1], _words_for(traced[-1]))


def follow(optax: Any) -> None:
    if steps.are_named or not hasattr(optax, "chain"):
        return
    hearing.hear(optax.apply_updates, _on_update)
    # Equinox applies them itself. Nearly every optimizer is a chain.
    for each in inspect.unwrap(optax.chain).__code__.co_consts:
        if getattr(each, "co_name", "") == "update_fn":
            hearing.hear(each, _on_update)
