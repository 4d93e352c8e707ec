"""Finds what a test's runs use up in its fixtures, and what they note there.

Until the first run is over it keeps no object alive, since the test may check that one is freed.
"""

import collections
import contextlib
import functools
import gc
import io
import itertools
import operator
import os
import sys
import types
import unittest
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pytest

from leakloop._set_up import SetUp

# A fixture may be a whole model or data set, and what matters here lies near its top.
_MOST_OBJECTS, _MOST_ITEMS = 200, 32

_SEQUENCES = {list, collections.deque}
_TABLES = {dict, collections.defaultdict, collections.OrderedDict, collections.Counter}
_STREAMS = {io.StringIO, io.BytesIO}
_FILES = {io.TextIOWrapper, io.BufferedReader, io.FileIO}
_CONTAINERS = _SEQUENCES | _TABLES | {set}
# What these lead to belongs to whoever they belong to.
_PLAIN = _CONTAINERS | {tuple, types.SimpleNamespace, types.CellType, types.BuiltinMethodType}
_PLAIN_MODULES = ("queue", "asyncio.queues")
_NOT_OWNERS = {tuple, types.CellType, types.BuiltinMethodType, types.FrameType}
_NOT_OWNERS |= {types.GeneratorType, types.AsyncGeneratorType, functools.partial}
_ATOMS = {type(None), bool, int, float, complex, str, bytes, types.ModuleType, types.CodeType}
_OF_UNITTEST = {*vars(unittest.TestCase()), "_callTestMethod", "_callTearDown"}


class _Found(NamedTuple):
    fixture: str
    value: Any
    is_own: bool  # no library's object lies on the way to it


def _length(value: Any) -> int | None:
    if type(value) in _STREAMS:
        return None if value.closed else len(value.getvalue())
    return len(value) if type(value) in _CONTAINERS else None


def _left_in(found: _Found) -> int | None:
    """How much there is to take from it. It runs none of the program's code."""
    value, kind = found.value, type(found.value)
    if kind in _SEQUENCES or (found.is_own and kind in _CONTAINERS):
        return len(value)
    if kind is types.GeneratorType:
        return int(value.gi_frame is not None)
    with contextlib.suppress(OSError, TypeError, ValueError):
        if kind in _STREAMS:
            return int(len(value.getvalue()) - value.tell())
        if kind in _FILES:
            return os.fstat(value.fileno()).st_size - os.lseek(value.fileno(), 0, os.SEEK_CUR)
        if kind.__module__ in ("builtins", "_collections") and hasattr(kind, "__length_hint__"):
            return operator.length_hint(value)
    return None


def _is_unreadable_iterator(found: _Found) -> bool:
    advance = getattr(type(found.value), "__next__", None)
    return found.is_own and isinstance(advance, types.FunctionType)


class FixtureContents:
    """Make it before the test's first run."""

    def __init__(self, item: pytest.Function, set_up: SetUp) -> None:
        self._item, self._set_up = item, set_up
        self._left: dict[int, int] = {}
        self._lengths: dict[int, int] = {}
        for found in self._walk():
            if left := _left_in(found):
                self._left[id(found.value)] = left
            if found.is_own and (length := _length(found.value)) is not None:
                self._lengths[id(found.value)] = length
            self._left |= {id(found.value): 1} if _is_unreadable_iterator(found) else {}

    def _roots(self) -> Iterator[tuple[str, object]]:
        """In the order in which they were set up."""
        for name, each in self._set_up.definitions.items():
            value = each.cached_result and each.cached_result[0]
            if type(value) not in _ATOMS and not type(value).__module__.startswith(
                ("_pytest.", "pytest_")
            ):
                yield name, value
        for name, value in getattr(self._item.instance, "__dict__", {}).items():
            if name not in _OF_UNITTEST and not name.startswith("_asyncio"):
                yield "self", value

    def _is_from_set_up(self, qualified_name: str) -> bool:
        maker, is_local, _ = qualified_name.partition(".<locals>.")
        maker = maker.rpartition(".")[2]
        return bool(is_local) and (
            maker in ("setUp", "asyncSetUp", "setup_method")
            or any(maker == each.func.__name__ for each in self._set_up.definitions.values())
        )

    def _own_attributes(self, value: object) -> list[object]:
        """Those of a helper of the test's. A class beside the test may be the code under test, so
        there only what the test itself looks at counts."""
        kind = type(value)
        file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
        is_beside = file == str(self._item.path) or os.path.basename(file) == "conftest.py"
        if not is_beside or not kind.__dictoffset__:
            return []
        attributes = object.__getattribute__(value, "__dict__")
        is_local = self._is_from_set_up(kind.__qualname__)
        named = getattr(getattr(self._item.function, "__code__", None), "co_names", ())
        return [each for name, each in attributes.items() if is_local or name in named]

    def _parts(self, found: _Found) -> Iterator[tuple[object, bool]]:
        value, kind = found.value, type(found.value)
        if kind is types.FunctionType:
            is_own = self._is_from_set_up(value.__qualname__)
            parts = [*(value.__closure__ or ()), *vars(value).values()]
            return zip(parts, itertools.repeat(is_own))
        if (kind in _CONTAINERS or kind is tuple) and len(value) > _MOST_ITEMS:
            return iter(())
        is_plain = kind in _PLAIN or kind.__module__ in _PLAIN_MODULES
        own = [] if is_plain else self._own_attributes(value)
        others = zip(gc.get_referents(value), itertools.repeat(found.is_own and is_plain))
        return itertools.chain(zip(own, itertools.repeat(True)), others)

    def _walk(self) -> Iterator[_Found]:
        seen = {id(self._item.instance)}
        for name, root in list(self._roots()):
            pending = [] if type(root) in _ATOMS else [_Found(name, root, True)]
            for found in itertools.islice(pending, _MOST_OBJECTS):
                if id(found.value) in seen or issubclass(type(found.value), type):
                    continue
                seen.add(id(found.value))
                yield found
                pending += (
                    _Found(name, part, is_own)
                    for part, is_own in itertools.islice(self._parts(found), _MOST_OBJECTS)
                    if type(part) not in _ATOMS
                )

    def used_up(self) -> dict[str, bool]:
        """The fixtures in which something has run out, and whether that is the test's own."""
        if not self._left:
            return {}
        names, is_changing = {}, False
        for found in self._walk():
            before, left = self._left.get(id(found.value)), _left_in(found)
            if before and (left == 0 or _is_unreadable_iterator(found)):
                names[found.fixture] = found.is_own
            is_changing |= bool(before and left and left < before)
            is_changing |= bool(before) and type(found.value) is types.GeneratorType
        self._left = self._left if is_changing and not names else {}
        return names

    def notes(self) -> list["Note"]:
        """For after the first run: the test's own containers that it has added to."""
        walked = list(self._walk()) if self._lengths else []
        return [
            Note(each.fixture, each.value, self._lengths[id(each.value)])
            for each in walked
            if (_length(each.value) or 0) > self._lengths.get(id(each.value), sys.maxsize)
            and not self._is_a_librarys(each.value, walked)
        ]

    def _is_a_librarys(self, container: object, walked: list[_Found]) -> bool:
        """A fixture may hand out a library's list. One that was only given to a library has no
        other owner than what was set up after it."""
        place = next(i for i, each in enumerate(walked) if each.value is container)
        owners = {id(each.value) for i, each in enumerate(walked) if each.is_own or i > place}
        instance = self._item.instance
        owners |= set(map(id, (self._item.funcargs, instance, getattr(instance, "__dict__", 0))))
        for each in walked:
            if self._own_attributes(each.value):
                owners |= {id(each.value), id(object.__getattribute__(each.value, "__dict__"))}
            elif each.is_own and type(each.value) is types.FunctionType:
                owners.add(id(vars(each.value)))
        return any(
            id(each) not in owners and type(each) not in _NOT_OWNERS and type(each) is not _Found
            for each in gc.get_referrers(container)
        )


class Note:
    """A container, as it was before the first run and after it."""

    def __init__(self, fixture: str, container: Any, length_before: int) -> None:
        self.fixture, self._container, kind = fixture, container, type(container)
        if kind in _STREAMS:
            self._after = container.getvalue()
        else:
            self._after = list(container.items() if kind in _TABLES else container)
        # A set does not say which items are new.
        self._before = self._after if kind is set and length_before else self._after[:length_before]

    def has_grown_again(self) -> bool:
        return (_length(self._container) or 0) > len(self._after)

    def _put(self, content: Any) -> None:
        container, kind = self._container, type(self._container)
        if kind in _STREAMS and container.closed:
            return
        if kind in _STREAMS:
            container.seek(0)
            container.truncate()
            container.write(content)
            return
        container.clear()
        add: Callable[[Any], object] = container.extend if kind in _SEQUENCES else container.update
        add(dict(content) if kind in _TABLES else content)

    def undo(self) -> None:
        self._put(self._before)

    def leave_as_after_one_run(self) -> None:
        self._put(self._after)
