"""Knows a compiler's caches by the stacks that fill them.

There are dozens, most of them in C++, and any array may lead to some. None is the user's to empty.
"""

from dataclasses import dataclass

from leakloop._holders import known
from leakloop._holders.facts import Holder, Step
from leakloop._library import library


@dataclass(frozen=True)
class Compiler:
    name: str
    folders: bytes
    hint: str

    @property
    def holder(self) -> Holder:
        what = f"the compile caches of {self.name}"
        text = f"{what} hold it, since the step is compiled again and again"
        return Holder("held", text, [Step(what)], f"held by {what}", self.hint, identity=id(self))

    def has_made(self, stack: int) -> bool:
        return _passes(stack, self.folders)

    def outranks(self, holder: Holder) -> bool:
        """Only what the program itself has stored is better evidence."""
        return all(map(self.has_made, holder.allocation_stacks))


def _passes(stack: int, paths: bytes) -> bool:
    return any(library().leakloop_python_stack_passes(stack, each) for each in paths.split(b":"))


def at_work(stacks: list[int]) -> list[Compiler]:
    """`stacks` are those that grow."""
    return [
        Compiler(row.words.decode(), row.owner, row.cure.decode())
        for row in known.rows(known.COMPILER)
        if any(_passes(stack, row.name) for stack in stacks)
    ]
