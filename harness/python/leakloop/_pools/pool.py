"""What each framework's module gives."""

import glob
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple


class Usage(NamedTuple):
    in_use: int = 0
    reserved: int = 0  # as the driver's meter counts it
    capacity: int = 0  # the most that `in_use` could reach between steps, or 0 if unknown
    peak: int = 0  # of `in_use`, since the program's start or `restart_peak`


class Storage(NamedTuple):
    """The memory behind one or more arrays."""

    host_address: int  # of a block on the heap that was made with it, and only with it
    size: int


@dataclass(frozen=True)
class Pool:
    name: str
    read: Callable[[], Usage]
    array_class: str  # the name of its arrays' class, or of one of their bases
    # What such an object keeps in the pool. The set is shared by the calls of one search.
    storages_of: Callable[[object, set[object]], Iterable[Storage]]
    reserved_from: str | None  # as in leakloop_gauge
    restart_peak: Callable[[], None] = lambda: None
    close: Callable[[], None] = lambda: None
    wait: Callable[[], None] = lambda: None  # for the device, whose work in flight keeps memory
    is_high_water: bool = False  # as in leakloop_gauge


class Unmeasured(NamedTuple):
    name: str
    why: str


def most_cuda_devices() -> int:
    """For a framework that cannot count them without starting CUDA. An absent one reads as 0."""
    return max(1, len(glob.glob("/dev/nvidia[0-9]*")))
