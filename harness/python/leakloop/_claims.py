"""Tells the library's inspection of the heap what only Python knows; see fates.h."""

import array
import gc

from leakloop import _library
from leakloop._bounds import Bounds
from leakloop._holders import autograd
from leakloop._holders.facts import LoopFacts
from leakloop._noise import Noise

_HELD, _BOUNDED, _SPENT = range(3)


class Claims:
    def __init__(self, noise: Noise) -> None:
        self._noise = noise
        self._bounds = Bounds()

    def hand_in(self, need: int, facts: LoopFacts) -> None:
        """As own work. No object must be left that holds the program's."""
        with self._noise.thawed():
            claims = array.array("Q")
            for bounded in self._bounds.filling(gc.get_objects()):
                _add(claims, bounded.storage, _BOUNDED)
                _add(claims, bounded.beside, _HELD)
            if not claims and need < _library.INSPECTION_NEEDED:
                return
            self._noise.collect_thawed()
            objects = gc.get_objects()
            if need >= _library.INSPECTION_OF_GRAPHS:
                _add(claims, autograd.holders_of_spent_graphs(objects, facts), _SPENT)
            _library.know_types_of(objects)
            del objects
        address, length = claims.buffer_info()
        if not _library.library().leakloop_python_claim(address, length // 2):
            raise MemoryError


def _add(claims: "array.array[int]", objects: list[object], fate: int) -> None:
    for each in objects:
        claims.extend((id(each), fate))
