"""What the library's search says of Python's objects, as records.c and search.c have it."""

import types
from typing import Any, NamedTuple

from leakloop._library import library_with_gil
from leakloop._register import register

UNWRITTEN, ATTRIBUTE, INDEX, KEY, OWN_DICT, VARIABLE = range(6)

_LONGEST_KEY = 40


class Record(NamedTuple):
    """One object, which may be gone by now."""

    address: int
    kind: type
    link: int  # how the one before it leads here
    key: Any  # an attribute, an index, a plain key or its class, or a variable and its code
    code: types.CodeType | None  # of a function or a method
    length: int  # -1 unless it is a built-in container, string or buffer
    bound: int  # that its type enforces, or 0
    birth: int  # the iteration in which it was made, or 0 for one from before the loop
    storage_birth: int  # the latest of the blocks that it points to
    stack: int  # that has made it, or 0 if none was taken
    storage_stack: int  # the same for the largest of those blocks
    array: Any  # the object itself if it is a tensor or NumPy's, and else None
    is_live_weak_reference: bool
    defined_class: type | None  # the object itself if it is a class

    @property
    def written(self) -> str:
        """Its link, or "" if Python has no way to write it."""
        if self.link == INDEX:
            return f"[{self.key}]"
        if self.link == KEY:
            is_class = isinstance(self.key, type)
            is_plain = not is_class and len(repr(self.key)) <= _LONGEST_KEY
            kind = self.key if is_class else type(self.key)
            return f"[{self.key!r}]" if is_plain else f"[<{kind.__name__}>]"
        if self.link == OWN_DICT:
            return ".__dict__"
        return f".{self.key}" if self.link == ATTRIBUTE and type(self.key) is str else ""


def records(found: list[Any]) -> list[Record]:
    return [Record(*each) for each in found]


def record_of(holder: object, value: object) -> Record:
    return Record(*library_with_gil().leakloop_python_record(id(holder), id(value)))


class Contents(NamedTuple):
    items: list[Record]  # a few of the newest, or values
    parts: list[Record]  # what was made for those
    first_key: list[Record]  # one or none
    last_key: list[Record]  # its items, if it is a tuple


class Path(NamedTuple):
    """The way from a variable to an object. Of a very long one it has only the start."""

    variable: str
    code: types.CodeType | None  # of the variable's function
    module: str | None  # None for a fixture
    steps: list[Record]
    contents: Contents  # of the last

    @classmethod
    def of(cls, found: Any) -> "Path":
        variable, code, module, steps, contents = found
        return cls(variable, code, module, records(steps), Contents(*map(records, contents)))

    @property
    def place(self) -> str:
        if self.module is None:
            return register.place
        return f"{self.code.co_name}()" if self.code else f"module {self.module}"
