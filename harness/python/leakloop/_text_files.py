"""Has text files pass on what is written to them at once.

A text file otherwise keeps a list of strings until they fill 8 KiB, which a few characters in each
iteration make look like a leak. The buffer below it is of a fixed size, and is not flushed.
"""

import contextlib
import io
import sys
import weakref
from collections.abc import Iterable

_CHUNK_SIZE = vars(io.TextIOWrapper)["_CHUNK_SIZE"]
# It is also how much is read at a time.
_CHUNK_IF_READABLE = 64


class TextFiles:
    # Those of the last loop, so that the next need not look through every object.
    _known: "list[weakref.ref[io.TextIOWrapper]]" = []  # noqa: RUF012

    def __init__(self) -> None:
        self._changed: list[tuple[weakref.ref[io.TextIOWrapper], int]] = []
        self.find_among([sys.stdout, sys.stderr, *(each() for each in TextFiles._known)])

    def find_among(self, objects: Iterable[object]) -> None:
        wrapper = io.TextIOWrapper
        for file in [each for each in objects if issubclass(type(each), wrapper)]:
            with contextlib.suppress(Exception):  # It may be closed.
                self._change(file)  # type: ignore[arg-type]

    def _change(self, file: io.TextIOWrapper) -> None:
        chunk = _CHUNK_SIZE.__get__(file)
        if chunk > _CHUNK_IF_READABLE and file.writable():
            self._changed.append((weakref.ref(file), chunk))
            _CHUNK_SIZE.__set__(file, _CHUNK_IF_READABLE if file.readable() else 1)

    def restore(self) -> None:
        TextFiles._known = [reference for reference, _ in self._changed]
        for reference, chunk in self._changed:
            with contextlib.suppress(Exception):
                _CHUNK_SIZE.__set__(reference(), chunk)
