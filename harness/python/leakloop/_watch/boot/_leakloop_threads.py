"""Tells a thread pool that fills from pools that pile up, by the stacks of their threads."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def follow(module: "Any") -> None:
    """Every thread but a pool's first comes from a function that known_holders.c names."""
    pool = module.ThreadPoolExecutor
    first = pool._adjust_thread_count
    later = type(first)(first.__code__.replace(co_name="_add_thread"), first.__globals__)

    def _adjust_thread_count(self: "Any") -> None:
        (later if self._threads else first)(self)

    pool._adjust_thread_count = _adjust_thread_count
