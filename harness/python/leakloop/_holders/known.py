"""Reads the library's table of known holders."""

import ctypes
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from leakloop._holders.records import Record
from leakloop._library import library

OPTIMIZER, STORE, COMPILER, LAZY_ARRAY = 2, 5, 6, 10


class _Row(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int),
        *((each, ctypes.c_char_p) for each in ("owner", "name", "words", "bound", "items")),
        *((each, ctypes.c_char_p) for each in ("private", "unless", "cure")),
    )


def rows(kind: int) -> Iterator[Any]:
    addresses = map(library().leakloop_python_known_holder, itertools.count())
    every = map(_Row.from_address, itertools.takewhile(bool, addresses))
    return (row for row in every if row.kind == kind)


def row_for(kind: int, steps: Sequence[Record]) -> Any:
    """That of one of these objects' classes, or None."""
    classes = [each.defined_class or each.kind for each in steps]
    names = {f"{base.__module__}:{base.__name__}" for each in classes for base in each.__mro__}
    return next(
        (row for row in rows(kind) if (row.owner + b":" + row.name).decode() in names), None
    )
