"""Tells the library's inspection of the heap what only Python knows; see fates.h."""

import array
import contextlib
from collections.abc import Iterable
from typing import Protocol

from leakloop import _library
from leakloop._bounds import Bounds
from leakloop._collector import all_objects
from leakloop._holders import autograd, blocks
from leakloop._holders.facts import LoopFacts
from leakloop._ownership import references, split_by_owner
from leakloop._tensors import graph_of, tensor_type

_HELD, _CONTAINER, _ITEM, _SPENT, _LOST = range(5)

# Some cache of a framework gains an entry now and then, which is not worth a search of a whole run.
_RARELY = 8


class _Collector(Protocol):
    def unfrozen_objects(self) -> list[object]: ...
    def thawed(self) -> contextlib.AbstractContextManager[None]: ...
    def collect_thawed(self) -> None: ...


class Claims:
    def __init__(self, collector: _Collector, is_watch: bool = False) -> None:
        self._collector, self._is_watch = collector, is_watch
        self._bounds = Bounds()

    def note_bounds(self) -> None:
        """So that the first inspection can tell which containers are filling."""
        self._bounds.filling(all_objects())

    def hand_in(self, need: int, facts: LoopFacts) -> None:
        """As own work."""
        is_optional = need < _library.INSPECTION_NEEDED
        if is_optional and not self._bounds.may_be_filling(self._collector.unfrozen_objects()):
            return
        with self._collector.thawed():
            filling = self._bounds.filling(
                all_objects(), 1 + self._is_watch * facts.iterations // _RARELY
            )
            if is_optional and not filling:
                return
            self._collector.collect_thawed()
            storage = [each for bounded in filling for each in bounded.storage]
            owned, shared = split_by_owner(storage)
            claims = array.array("Q")
            _add(claims, map(id, storage), _CONTAINER)
            _add(claims, owned, _ITEM)
            _add(claims, [id(each) for bounded in filling for each in bounded.beside], _HELD)
            _add(claims, shared, _HELD)
            objects = all_objects()
            if need >= _library.INSPECTION_NEEDED:
                _add(claims, _lost_tensors(objects), _LOST)
            if need >= _library.INSPECTION_OF_GRAPHS:
                # A watch can take its verdict back, so there any graph that grows will do.
                holders = autograd.holders_of_graphs(objects, facts, only_spent=not self._is_watch)
                _add(claims, map(id, holders), _SPENT)
                # A tensor that is updated in place is older than the loop, and hides its graph.
                for each in holders:
                    _add(claims, blocks.behind(graph_of(each), 1), _SPENT)
            _library.know_types_of(objects)
        address, length = claims.buffer_info()
        if not _library.library().leakloop_python_claim(address, length // 2):
            raise MemoryError


def _lost_tensors(objects: list[object]) -> list[int]:
    birth = _library.library().leakloop_python_birth
    tensors = [each for each in _library.instances_among(objects, tensor_type()) if birth(id(each))]
    # One reference is that of `objects`, and one that of the tensor in C++.
    counts = references(tensors)
    return [
        id(each)
        for each, count in zip(tensors, counts, strict=True)
        if count <= 2 and autograd.holds_itself(each)
    ]


def _add(claims: "array.array[int]", addresses: Iterable[int], kind: int) -> None:
    for each in addresses:
        claims.extend((each, kind))
