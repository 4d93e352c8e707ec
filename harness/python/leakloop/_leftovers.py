"""Remarks on a step that leaves much memory to the collector."""

import collections
import ctypes
import functools
import os
import types
from typing import Any

from leakloop import _frames, _library
from leakloop._collector import Collector

# The last two iterations that every loop has.
_WEIGHED, _NAMED = 3, 4
_MUCH = 128 * 1024
_OBJECTS_ASKED = 10_000


class Leftovers:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._bytes = ctypes.c_int64()  # An int would be allocated.

    def collect(self, run: int, iteration: int) -> None:
        """Early in the loop, it also weighs what the collection frees."""
        if iteration == _WEIGHED:
            self._bytes.value = _library.library().leakloop_python_heap_level()
        elif iteration == _NAMED and self._bytes.value >= _MUCH:
            garbage = self._collector.collect_without_freeing()
            _library.as_own_work(functools.partial(self._remark, run, garbage))
            garbage.clear()
        self._collector.collect()
        if iteration == _WEIGHED:
            self._bytes.value -= _library.library().leakloop_python_heap_level()

    def _remark(self, run: int, garbage: list[object]) -> None:
        """Names the user's class or function that most of the garbage is of."""
        places = collections.Counter(filter(None, map(_place_of, garbage[:_OBJECTS_ASKED])))
        where = _library.encode(places.most_common(1)[0][0] if places else "")
        if garbage:
            _library.library().leakloop_python_note_garbage(run, self._bytes.value, where)


def _place_of(value: Any) -> str | None:
    kind = type(value)
    if kind is types.FrameType or kind is types.FunctionType:
        code = value.f_code if kind is types.FrameType else value.__code__
        what = f"{code.co_name}()"
    else:
        methods = (each for each in vars(kind).values() if type(each) is types.FunctionType)
        code, what = next((each.__code__ for each in methods), None), f"{kind.__name__} objects"
    if code is None or not _frames.is_users_file(code.co_filename):
        return None
    return f"{what}, {os.path.basename(code.co_filename)}:{code.co_firstlineno}"
