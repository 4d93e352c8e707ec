"""The Python frames of the stacks that the library has taken."""

import os
from typing import NamedTuple

from leakloop._library import encode, library, library_with_gil


class Frame(NamedTuple):
    file: str
    line: int
    function: str
    is_users: bool
    is_framework: bool  # or Python's own, or generated. Never the line to change

    @property
    def tells(self) -> bool:
        return self.is_users or not self.is_framework

    @property
    def package(self) -> str:
        within = self.file.partition("-packages/")[2] or os.path.basename(self.file)
        return within.partition("/")[0].removesuffix(".py")

    def is_in(self, other: "Frame") -> bool:
        return (self.file, self.function) == (other.file, other.function)


def frames_of(stack: int) -> list[Frame]:
    """The innermost first."""
    return [
        Frame(os.fsdecode(file), line, os.fsdecode(function), bool(is_users), bool(is_framework))
        for file, line, function, is_users, is_framework in (
            library_with_gil().leakloop_python_frames(stack)
        )
    ]


def shared_calls(a: list[Frame], b: list[Frame]) -> int:
    """How many of the outermost frames are of the same calls. The last may be at other lines."""
    for count, (one, other) in enumerate(zip(a[::-1], b[::-1], strict=False)):
        if one != other:
            return count + one.is_in(other)
    return min(len(a), len(b))


class Line(NamedTuple):
    """The line to change. It stands in for the frame at `depth` in a stack, if that is not 0."""

    frame: Frame
    stack: int = 0
    depth: int = 0

    @classmethod
    def innermost(cls, stack: int, package: str | None = None) -> "Line | None":
        """Of the user's code or a library's, or only of that library's."""
        for at, each in enumerate(frames_of(stack)):
            if each.is_users or (each.tells and package in (None, each.package)):
                return cls(each, stack, at)
        return None

    @classmethod
    def running(cls, file: str, first: int, last: int) -> "Line | None":
        """None unless a stack has been taken on one of these lines."""
        stack = library().leakloop_python_stack_through(encode(file), first, last)
        found = (e for e in enumerate(frames_of(stack)) if e[1].file == file and e[1].tells)
        return next((cls(e, stack, at) for at, e in found if first <= e.line <= last), None)

    def moved_to(self, line: int) -> "Line":
        return self._replace(frame=self.frame._replace(line=line))

    def as_stack(self, run: int) -> int:
        """Where the stack leads to this line by itself it stays whole, for what is inside."""
        frames = frames_of(self.stack)
        below = frames[: self.depth]
        if self.frame in frames[self.depth : self.depth + 1] and not any(
            each.is_users if self.frame.is_users else each.tells for each in below
        ):
            return self.stack
        file, line, function, *_ = self.frame
        make = library().leakloop_python_stack_from
        return int(make(run, encode(file), line, encode(function), self.stack, self.depth + 1) or 0)
