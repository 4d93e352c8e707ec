"""Has text files pass on what is written to them at once.

A text file otherwise keeps a list of strings until they fill 8 KiB, which a few characters in each
iteration make look like a leak. The buffer below it is of a fixed size, and is not flushed.
"""

import io
import itertools
import operator
import sys
import weakref
from collections.abc import Callable
from typing import Any

from leakloop._library import library_with_gil
from leakloop._signals import unless_signalled

_CHUNK_SIZE = vars(io.TextIOWrapper)["_CHUNK_SIZE"]
# It is also how much is read at a time.
_CHUNK_IF_READABLE = 64

_File = weakref.ref[io.TextIOWrapper]


def _apply(function: Callable[..., Any], file: _File, *arguments: object) -> Any:
    """All in C. A variable of ours could keep the file open while another thread drops it."""
    return next(map(function, map(weakref.ref.__call__, [file]), *map(itertools.repeat, arguments)))


class TextFiles:
    # Those of the last loop, so that the next need not look through every object.
    _known: list[_File] = []  # noqa: RUF012

    def __init__(self) -> None:
        self._changed: list[tuple[_File, int]] = []
        standard: list[Any] = [sys.stdout, sys.stderr]
        self._change([weakref.ref(each) for each in standard if isinstance(each, io.TextIOWrapper)])
        self._change(TextFiles._known)

    def find_among(self, generations: int) -> None:
        find = library_with_gil().leakloop_python_weak_instances
        self._change(find(id(io.TextIOWrapper), generations))

    def _change(self, files: list[_File]) -> None:
        for file in files:
            with unless_signalled(Exception):  # It may be closed, or gone.
                chunk = _apply(_CHUNK_SIZE.__get__, file)
                if chunk > _CHUNK_IF_READABLE and _apply(operator.methodcaller("writable"), file):
                    is_readable = _apply(operator.methodcaller("readable"), file)
                    self._changed.append((file, chunk))
                    _apply(_CHUNK_SIZE.__set__, file, _CHUNK_IF_READABLE if is_readable else 1)

    def restore(self) -> None:
        TextFiles._known = [file for file, _ in self._changed]
        for file, chunk in self._changed:
            with unless_signalled(Exception):
                _apply(_CHUNK_SIZE.__set__, file, chunk)
