"""What the items of a growing container keep beside themselves, and the cure for that."""

import dataclasses
import functools
import io
import mmap
import socket
import sys
from typing import Any

from leakloop import _tensors
from leakloop._holders import known
from leakloop._holders.records import OWN_DICT, Path, Record

# A view that keeps this many times its own size is worth a copy.
_PINNED_RATIO = 2


@dataclasses.dataclass(frozen=True)
class Description:
    words: str = ""  # to follow those for the container
    hint: str | None = None
    has_descriptors: bool = False
    is_weak: bool = False
    is_known: bool = False  # The hint is from the table of known holders.


def _pinned_by(value: Any) -> tuple[int, int, str] | None:
    """A view's own bytes, those that it keeps, and the method that copies it."""
    if issubclass(type(value), _tensors.tensor_type()):
        own, whole = _tensors.sizes_of(value)
        return own, whole, "clone"
    array = getattr(sys.modules.get("numpy"), "ndarray", None)
    if type(value) is array and type(value.base) is array:
        return value.nbytes, value.base.nbytes, "copy"
    return None


def _is_live_weak_reference(value: Record) -> bool:
    return value.is_live_weak_reference or value.kind.__name__ == "StorageWeakRef"  # PyTorch's


def _of_items(found: list[Record]) -> Description | None:
    parts = [each.array for each in found if each.array is not None]
    if any(map(_tensors.graph_of, parts)):
        return Description(
            " whose tensors keep their autograd graphs", "store .detach() or .item(), and bound it"
        )
    if any(map(_tensors.is_in_shared_memory, parts)):
        words = " whose tensors each keep a mapping of shared memory, and its descriptor"
        return Description(words, "store a .clone(), which lets both go, and bound it", True)
    for own, whole, method in filter(None, map(_pinned_by, parts)):
        if whole >= _PINNED_RATIO * own > 0:
            words = f" whose items are views: one of {own:,} bytes pins its base of {whole:,}"
            return Description(words, f"store a .{method}() of the view, and bound it")
    if any(issubclass(each.kind, (io.FileIO, socket.socket, mmap.mmap)) for each in found):
        words = " whose items are files, sockets or mappings"
        return Description(words, "close each when it is done with, and remove it", True)
    return None


def _why_cache_misses(key: list[Record]) -> str:
    has_tensor = any(issubclass(part.kind, _tensors.tensor_type()) for part in key)
    return (
        "; its keys hold tensors, which hash by identity, so equal ones miss" if has_tensor else ""
    )


def _hint_by_purpose(path: Path, written: str) -> str | None:
    last = path.steps[-1]
    if issubclass(last.kind, dict) and written.endswith("_hooks"):
        return "register the hook once, or call remove() on the handle that registering returns"
    for cache in path.steps[-2:] if last.link != OWN_DICT else ():
        if cache.kind is functools._lru_cache_wrapper and not cache.bound:
            return "give the cache a maxsize" + _why_cache_misses(path.contents.last_key)
    return None


def contents_of(path: Path, written: str) -> Description:
    """`path` leads to the container, and `written` is its name."""
    items, parts, first_key, _ = path.contents
    if any(each and all(map(_is_live_weak_reference, each)) for each in (items, first_key)):
        words = " of weak references, which is weak evidence: their objects may be kept elsewhere"
        return Description(words, is_weak=True)
    found = _of_items(items + parts) or Description()
    hint = _hint_by_purpose(path, written)
    if not hint and (row := known.row_for(known.STORE, path.steps[-3:])):
        return dataclasses.replace(found, hint=row.cure.decode(), is_known=True)
    return dataclasses.replace(found, hint=hint or found.hint)
