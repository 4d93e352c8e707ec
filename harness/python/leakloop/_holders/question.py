"""What the library's search has to be told of arrays, and the calls that ask it."""

import array
import collections
import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

from leakloop import _library, _tensors
from leakloop._holders.facts import LoopFacts

# As binding.h has them.
PART, GRAPH, BYTES, POINTER = range(4)


class Question:
    """It keeps alive the arrays that it has notes on, and no other object of the program's."""

    def __init__(self, facts: LoopFacts, fixtures: Mapping[str, object]) -> None:
        self._facts, self._fixtures = facts, fixtures
        self._notes: dict[int, list[int]] = collections.defaultdict(list)
        self._alive: list[object] = []
        self.parts: dict[int, list[int]] = collections.defaultdict(list)

    def note(self, subject: object, kind: int, value: int, detail: int = 0) -> None:
        self._alive.append(subject)
        self._notes[id(subject)] += id(subject), kind, value, detail

    def note_parts(self, tensor: object) -> dict[str, object]:
        parts = _tensors.parts_of(tensor)
        for name, part in parts.items():
            self._alive += name, part
            self.parts[id(tensor)].append(id(part))
            self.note(tensor, PART, id(part), id(name))
        return parts

    def _ask(self, call: Any, reserves: Sequence[int]) -> Any:
        notes, starts = array.array("Q"), array.array("Q", reserves)
        for each in self._notes.values():
            notes.extend(each)
        laid_out = _library.Question(
            id(self._fixtures) if type(self._fixtures) is dict else None,
            notes.buffer_info()[0],
            len(notes) // 4,
            *starts.buffer_info(),
            self._facts.iterations,
            not self._facts.collects,
        )
        return call(ctypes.byref(laid_out))

    def arrays(self, class_name: str) -> list[Any]:
        find = _library.library_with_gil().leakloop_python_arrays
        found: list[Any] = self._ask(lambda asked: find(asked, class_name.encode()), ())
        return found

    def search(self, run: int, reserves: Sequence[int]) -> Any:
        """Returns five lists:

        - for each site its number, the bytes accounted for, and either a path with the bytes below
          its two ends or some unreached owners with a ring above them;
        - for each note on what a variable leads to, the address, its nearness, and a path or None;
        - for each reserve a path or None;
        - the addresses of the unreached objects, if any is an owner;
        - the tensors from the loop among those.
        """
        search = _library.library_with_gil().leakloop_python_search
        return self._ask(lambda asked: search(run, asked), reserves)
