"""What the search for holders is given, and what it gives back."""

from dataclasses import dataclass

from leakloop._holders.stacks import Line

# A graph that has grown for so many steps counts, whenever it began.
RECENT_STEPS = 16


@dataclass(frozen=True)
class LoopFacts:
    iterations: int
    collects: bool
    first_node_number: int  # autograd's count of graph nodes when the loop began
    recent_node_numbers: tuple[int, ...]  # and before and after each of the RECENT_STEPS

    @property
    def has_made_nodes(self) -> bool:
        return self.recent_node_numbers[-1] != self.first_node_number


@dataclass(frozen=True)
class Step:
    text: str
    symbol: str | None = None
    count: int = 0


@dataclass(frozen=True)
class Holder:
    """As holder.h has it."""

    kind: str
    text: str
    steps: list[Step]
    key: str
    hint: str | None = None
    root: str | None = None
    module: str | None = None
    bound: int = 0
    identity: int = 0
    allocation_stacks: tuple[int, ...] = ()
    fix: Line | None = None
    is_weak: bool = False
    has_descriptors: bool = False
    is_global: bool = False
    has_not_grown: bool = False
    evicts: bool = False
    only_allocates: bool = False
