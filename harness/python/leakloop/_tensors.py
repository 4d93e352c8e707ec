"""Reads PyTorch's tensors and graphs without running the program's code or importing torch."""

import collections
import ctypes
import functools
import sys
from collections.abc import Iterator
from typing import Any

from leakloop._signals import is_from_signal_handler, unless_signalled

_PACKED = object()
_NEW_CAPSULE = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class _NoTensor:
    pass


def tensor_type() -> type:
    found = getattr(sys.modules.get("torch"), "Tensor", None)
    return found if isinstance(found, type) else _NoTensor


def plant_storage() -> Any:
    """A few bytes from PyTorch's allocator for the CPU, or None if it is not imported."""
    make = getattr(sys.modules.get("torch"), "UntypedStorage", None)
    return make(64, device="cpu") if isinstance(make, type) else None


def _field(tensor: object, name: str) -> Any:
    """Read past whatever a subclass has overridden."""
    torch = sys.modules["torch"]
    with unless_signalled(Exception), torch._C.DisableTorchFunction():
        return getattr(torch.Tensor, name).__get__(tensor)
    return None


def graph_of(value: object) -> Any:
    return _field(value, "grad_fn") if issubclass(type(value), tensor_type()) else None


def output_number_of(tensor: object) -> Any:
    return _field(tensor, "output_nr")


def base_of(tensor: object) -> Any:
    return _field(tensor, "_base")


def storage_of(tensor: object) -> Any:
    """None for a tensor that has none of its own, such as a sparse one."""
    torch = sys.modules["torch"]
    with unless_signalled(Exception), torch._C.DisableTorchFunction():
        return torch.Tensor.untyped_storage(tensor)
    return None


def host_address_of(tensor: object) -> int:
    """Of its data, or 0."""
    storage = storage_of(tensor) if issubclass(type(tensor), tensor_type()) else None
    return int(storage.data_ptr()) if storage is not None and storage.device.type == "cpu" else 0


def sizes_of(tensor: object) -> tuple[int, int]:
    """Its own bytes, and those of its storage."""
    storage = storage_of(tensor)
    return (_field(tensor, "nbytes") or 0, 0 if storage is None else storage.nbytes())


def is_in_shared_memory(value: object) -> bool:
    storage = storage_of(value) if issubclass(type(value), tensor_type()) else None
    return storage is not None and storage.device.type == "cpu" and bool(storage.is_shared())


def parts_of(tensor: object) -> dict[str, object]:
    """What a tensor keeps, some of it out of the collector's sight."""
    parts = {name: _field(tensor, name) for name in ("grad_fn", "_backward_hooks")}
    parts["_post_accumulate_grad_hooks"] = _field(tensor, "_post_accumulate_grad_hooks")
    if parts["grad_fn"] is None:  # Asking any other tensor for it gives a warning.
        parts["grad"] = _field(tensor, "grad")
    return {name: part for name, part in parts.items() if part is not None}


def nodes_from(root: Any, seen: set[object] | None = None) -> Iterator[Any]:
    """The nearest first. Those in `seen` are left out, and the others added to it."""
    seen = set() if seen is None else seen
    queue = collections.deque([root])
    while queue:
        node = queue.popleft()
        if node is not None and node not in seen:
            seen.add(node)
            yield node
            queue.extend(earlier for earlier, _ in node.next_functions)


@functools.cache
def _saved_names(kind: type) -> list[str]:
    return [name for name in dir(kind) if name.startswith("_raw_saved_")]


def _saved_variable(saved: Any) -> list[int]:
    """The words of what a SavedTensor wraps, for releases in which it has no `data`."""
    if type(saved).__name__ != "SavedTensor":
        raise AttributeError("data")
    address = ctypes.c_size_t.from_address(id(saved) + object.__basicsize__).value
    return list((ctypes.c_size_t * 9).from_address(address))


def _data_of(saved: Any) -> object:
    if hasattr(type(saved), "data"):
        return saved.data
    words = _saved_variable(saved)
    if any(words[7:]):  # Its hooks are in one of these, and PyTorch 2.5 has nothing else there.
        return _PACKED
    as_pointer = _NEW_CAPSULE(words[0], None, None)
    with unless_signalled(RuntimeError):  # if it has none
        return sys.modules["torch"]._C._wrap_tensor_impl(as_pointer)
    return None


def saved_by(node: Any) -> Iterator[object]:
    """As they were packed, since unpacking would run the program's hooks."""
    for name in _saved_names(node.__class__):
        # An old release may lack them, and backward may have released them.
        with unless_signalled(AttributeError, RuntimeError):
            saved = getattr(node, name)
            yield from [_data_of(each) for each in (saved if type(saved) is tuple else (saved,))]


def is_spent(node: Any) -> bool:
    """Whether backward has released what the node had saved. One that saves nothing cannot tell."""
    for name in _saved_names(node.__class__):
        try:
            saved = getattr(node, name)
            # With no data there is no hook to run, and only a released tensor makes this raise.
            if type(saved) is not tuple and _data_of(saved) is None:
                getattr(node, name.removeprefix("_raw"))
        except (AttributeError, RuntimeError) as error:  # The first is from an old release.
            if is_from_signal_handler(error):
                raise
            if isinstance(error, RuntimeError):
                return True
    return False


def saved_for_backward(tensor: object, seen_nodes: set[object]) -> Iterator[object]:
    for node in nodes_from(graph_of(tensor), seen_nodes):
        yield from (each for each in saved_by(node) if issubclass(type(each), tensor_type()))
