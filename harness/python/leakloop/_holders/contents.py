"""What the items of a growing container keep beside themselves, and the cure for that."""

import dataclasses
import functools
import gc
import io
import itertools
import mmap
import socket
import sys
import weakref
from typing import Any

from leakloop import _tensors
from leakloop._holders import blocks, naming

_LEVELS = 3
_MOST_PARTS = 256
# A view that keeps this many times its own size is worth a copy.
_PINNED_RATIO = 2


@dataclasses.dataclass(frozen=True)
class Contents:
    words: str = ""  # to follow those for the container
    hint: str | None = None
    has_descriptors: bool = False
    is_weak: bool = False


def _parts_of_newest(container: object) -> list[object]:
    """Its newest items, and what was made for them."""
    parts = level = naming.sample_of(container)
    for _ in range(_LEVELS - 1):
        level = [each for each in gc.get_referents(*level)[:_MOST_PARTS] if blocks.birth(each)]
        parts = parts + level
    return parts


def _pinned_by(value: Any) -> tuple[int, int, str] | None:
    """A view's own bytes, those that it keeps, and the method that copies it."""
    if issubclass(type(value), _tensors.tensor_type()):
        own, whole = _tensors.sizes_of(value)
        return own, whole, "clone"
    array = getattr(sys.modules.get("numpy"), "ndarray", None)
    if type(value) is array and type(value.base) is array:
        return value.nbytes, value.base.nbytes, "copy"
    return None


def _is_live_weak_reference(value: Any) -> bool:
    if issubclass(type(value), weakref.ref):
        return weakref.ref.__call__(value) is not None
    return type(value).__name__ == "StorageWeakRef"  # PyTorch's


def _of_items(parts: list[object]) -> Contents | None:
    if any(map(_tensors.graph_of, parts)):
        return Contents(
            " whose tensors keep their autograd graphs", "store .detach() or .item(), and bound it"
        )
    if any(map(_tensors.is_in_shared_memory, parts)):
        words = " whose tensors each keep a mapping of shared memory, and its descriptor"
        return Contents(words, "store a .clone(), which lets both go, and bound it", True)
    for own, whole, method in filter(None, map(_pinned_by, parts)):
        if whole >= _PINNED_RATIO * own > 0:
            words = f" whose items are views: one of {own:,} bytes pins its base of {whole:,}"
            return Contents(words, f"store a .{method}() of the view, and bound it")
    if any(issubclass(type(each), (io.FileIO, socket.socket, mmap.mmap)) for each in parts):
        words = " whose items are files, sockets or mappings"
        return Contents(words, "close each when it is done with, and remove it", True)
    return None


def _why_cache_misses(cache: object) -> str:
    newest = next(reversed(cache), ()) if type(cache) is dict else ()
    parts = newest if type(newest) is tuple else ()
    has_tensor = any(issubclass(type(part), _tensors.tensor_type()) for part in parts)
    return (
        "; its keys hold tensors, which hash by identity, so equal ones miss" if has_tensor else ""
    )


def _hint_by_purpose(path: list[Any], written: str) -> str | None:
    metric: Any = getattr(sys.modules.get("torchmetrics"), "Metric", ())
    if issubclass(type(path[-1]), dict) and written.endswith("_hooks"):
        return "register the hook once, or call remove() on the handle that registering returns"
    if type(path[-1]) is list and any(issubclass(type(each), metric) for each in path[-3:]):
        return "this metric stores every batch: call its reset() when the value has been computed"
    for cache in path[-2:]:
        if type(cache) is functools._lru_cache_wrapper and cache.cache_info().maxsize is None:
            return "give the cache a maxsize" + _why_cache_misses(path[-1])
    return None


def contents_of(path: list[object], written: str) -> Contents:
    """`path` leads to the container, and `written` is its name."""
    items = naming.sample_of(path[-1])
    keys = list(itertools.islice(dict.keys(path[-1]), 1)) if type(path[-1]) is dict else []
    if any(each and all(map(_is_live_weak_reference, each)) for each in (items, keys)):
        words = " of weak references, which is weak evidence: their objects may be kept elsewhere"
        return Contents(words, is_weak=True)
    found = _of_items(_parts_of_newest(path[-1])) or Contents()
    return dataclasses.replace(found, hint=_hint_by_purpose(path, written) or found.hint)
