"""Tells the exceptions which say that something has been used up."""

import errno
import re

_OUT_OF_MEMORY = re.compile(r"out of memory|RESOURCE_EXHAUSTED|can't allocate memory", re.I)
# PyTorch puts the system's words into a RuntimeError.
_OUT_OF_OBJECTS = re.compile(r"too many open files|can't start new thread", re.I)


def words_of(error: BaseException) -> str:
    return " ".join(each for each in error.args if isinstance(each, str))


def is_pools_refusal(error: BaseException) -> bool:
    return type(error).__name__ == "OutOfMemoryError"


def is_out_of_memory(error: BaseException) -> bool:
    is_by_class = is_pools_refusal(error) or isinstance(error, MemoryError)
    return is_by_class or bool(_OUT_OF_MEMORY.search(words_of(error)))


def is_exhaustion(error: BaseException) -> bool:
    """Of memory, descriptors or threads, or of the stack on the way down a chain."""
    return (
        is_out_of_memory(error)
        or isinstance(error, RecursionError)
        or getattr(error, "errno", None) == errno.ENOMEM
        or bool(_OUT_OF_OBJECTS.search(words_of(error)))
    )
