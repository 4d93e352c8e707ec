"""Tells the library's inspection of the heap what only Python knows; see fates.h."""

import array
import gc
from collections.abc import Iterable

from leakloop import _library
from leakloop._bounds import Bounds
from leakloop._holders import autograd
from leakloop._holders.facts import LoopFacts
from leakloop._noise import Noise
from leakloop._ownership import references, split_by_owner
from leakloop._tensors import tensor_type

_HELD, _CONTAINER, _ITEM, _SPENT, _LOST = range(5)


class Claims:
    def __init__(self, noise: Noise) -> None:
        self._noise = noise
        self._bounds = Bounds()

    def hand_in(self, need: int, facts: LoopFacts) -> None:
        """As own work."""
        is_optional = need < _library.INSPECTION_NEEDED
        if is_optional and not self._bounds.may_be_filling(self._noise.unfrozen_objects()):
            return
        with self._noise.thawed():
            filling = self._bounds.filling(gc.get_objects())
            if is_optional and not filling:
                return
            self._noise.collect_thawed()
            storage = [each for bounded in filling for each in bounded.storage]
            owned, shared = split_by_owner(storage)
            claims = array.array("Q")
            _add(claims, map(id, storage), _CONTAINER)
            _add(claims, owned, _ITEM)
            _add(claims, [id(each) for bounded in filling for each in bounded.beside], _HELD)
            _add(claims, shared, _HELD)
            objects = gc.get_objects()
            if need >= _library.INSPECTION_NEEDED:
                _add(claims, _lost_tensors(objects), _LOST)
            if need >= _library.INSPECTION_OF_GRAPHS:
                _add(claims, map(id, autograd.holders_of_spent_graphs(objects, facts)), _SPENT)
            _library.know_types_of(objects)
        address, length = claims.buffer_info()
        if not _library.library().leakloop_python_claim(address, length // 2):
            raise MemoryError


def _lost_tensors(objects: list[object]) -> list[int]:
    tensor, birth = tensor_type(), _library.library().leakloop_python_birth
    tensors = [each for each in objects if issubclass(type(each), tensor) and birth(id(each))]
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
