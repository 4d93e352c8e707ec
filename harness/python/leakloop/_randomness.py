"""The states of the random generators that a test can draw from. It imports no library."""

import functools
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def _save(get: Callable[[], Any], put: Callable[[Any], object]) -> Callable[[], object]:
    return functools.partial(put, get())


def _restorers_of(value: Any) -> Iterator[Callable[[], object]]:
    numpy, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
    kind = type(value)
    if value is random or (
        issubclass(kind, random.Random) and not issubclass(kind, random.SystemRandom)
    ):
        yield _save(value.getstate, value.setstate)
    elif numpy and issubclass(kind, numpy.Generator):
        bits = value.bit_generator
        yield functools.partial(setattr, bits, "state", bits.state)
    elif numpy and (value is numpy or issubclass(kind, numpy.RandomState)):
        yield _save(functools.partial(value.get_state, legacy=False), value.set_state)
    elif torch and issubclass(kind, getattr(torch, "Generator", ())):
        yield _save(value.get_state, value.set_state)


def _shared_generators() -> list[object]:
    torch = sys.modules.get("torch")
    # Empty until CUDA is in use.
    on_devices = getattr(sys.modules.get("torch.cuda"), "default_generators", ())
    defaults = [sys.modules.get("numpy.random"), getattr(torch, "default_generator", None)]
    return [random, *defaults, *on_devices]


class Randomness:
    """As it is now, of the shared generators and of any among `values`."""

    def __init__(self, values: Iterable[object]) -> None:
        generators = [*_shared_generators(), *values]
        self._restorers = [restore for each in generators for restore in _restorers_of(each)]

    def restore(self) -> None:
        for restore in self._restorers:
            restore()
