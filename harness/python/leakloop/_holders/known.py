"""Reads the library's table of known holders, for those rows that have a cure."""

import ctypes
import itertools
from collections.abc import Iterator
from typing import Any

from leakloop._library import library

STORE, COMPILER = 5, 6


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


def cure_for_store(classes: list[type]) -> str | None:
    """`classes` are those of the objects that a list hangs from."""
    names = {f"{base.__module__}:{base.__name__}" for each in classes for base in each.__mro__}
    found = (row for row in rows(STORE) if (row.owner + b":" + row.name).decode() in names)
    return next((str(row.cure.decode()) for row in found), None)
