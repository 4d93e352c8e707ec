"""What the library has recorded of the blocks behind Python objects."""

import ctypes

from leakloop._library import library, library_with_gil

_MOST_POINTERS = 512


def birth(value: object) -> int:
    """The iteration in which it was made, or 0 for one from before the loop."""
    return int(library().leakloop_python_birth(id(value)))


def stack_of(value: object) -> int:
    """The stack that has made the object, or 0 if none was taken."""
    return int(library().leakloop_python_stack(id(value)))


def stack_of_storage(value: object) -> int:
    """The same for the largest block that it points to: a list's items, or a graph's node."""
    return int(library_with_gil().leakloop_python_storage_stack(id(value)))


def stack_of_node(node: object) -> int:
    """Of autograd's. Only that of a custom Function is a Python object from the start."""
    return stack_of(node) or stack_of_storage(node)


def behind(value: object, hops: int) -> list[int]:
    """The addresses in the loop's blocks that so many pointers lead to, the nearest first."""
    found = (ctypes.c_size_t * _MOST_POINTERS)()
    count = library_with_gil().leakloop_python_behind(id(value), hops, found, len(found))
    return list(found[:count])


def tracked_at(address: int) -> object:
    """None unless one of the collector's objects is there."""
    return library_with_gil().leakloop_python_tracked_at(address)
