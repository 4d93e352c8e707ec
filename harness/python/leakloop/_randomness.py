"""The states of the random generators that a test can draw from. It imports no library."""

import ctypes
import functools
import pickle
import random
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple


class _Saved(NamedTuple):
    state: Any
    put: Callable[[Any], object]

    def as_bytes(self) -> bytes:
        is_tensor = hasattr(self.state, "tolist")  # which would pickle with its address
        return pickle.dumps(self.state.tolist() if is_tensor else self.state)


def _fingerprint_of_shared() -> object:
    """getstate() makes 625 numbers, which takes longer than many a test."""
    shared = random._inst
    start, end = object.__basicsize__, random.Random.__mro__[1].__basicsize__
    return ctypes.string_at(id(shared) + start, end - start), shared.gauss_next  # type: ignore[attr-defined]


@functools.lru_cache(maxsize=1)
def _save_shared(fingerprint: object) -> _Saved:
    def put(state: Any) -> None:
        if _fingerprint_of_shared() != fingerprint:
            random.setstate(state)

    return _Saved(random.getstate(), put)


def _save(value: Any) -> _Saved | None:
    numpy, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
    kind = type(value)
    if value is random:
        return _save_shared(_fingerprint_of_shared())
    if issubclass(kind, random.Random) and not issubclass(kind, random.SystemRandom):
        return _Saved(value.getstate(), value.setstate)
    if numpy and issubclass(kind, numpy.Generator):
        bits = value.bit_generator
        return _Saved(bits.state, functools.partial(setattr, bits, "state"))
    if numpy and (value is numpy or issubclass(kind, numpy.RandomState)):
        return _Saved(value.get_state(legacy=False), value.set_state)
    if torch and issubclass(kind, getattr(torch, "Generator", ())):
        return _Saved(value.get_state(), value.set_state)
    return None


def _shared_generators() -> list[object]:
    torch = sys.modules.get("torch")
    # Empty until CUDA is in use.
    on_devices = getattr(sys.modules.get("torch.cuda"), "default_generators", ())
    defaults = [sys.modules.get("numpy.random"), getattr(torch, "default_generator", None)]
    return [random, *defaults, *on_devices]


class Randomness:
    """As it is now, of the shared generators and of any among `values`."""

    def __init__(self, values: Iterable[object]) -> None:
        self._saved = list(filter(None, map(_save, [*_shared_generators(), *values])))

    def restore(self) -> None:
        for state, put in self._saved:
            put(state)

    def differs_from(self, other: "Randomness") -> bool:
        return list(map(_Saved.as_bytes, self._saved)) != list(map(_Saved.as_bytes, other._saved))
