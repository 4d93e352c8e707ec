"""Finds the variables that hold the most memory, whenever it was allocated.

What several lead to counts for the first, so those that say most go first.
"""

import collections
import ctypes
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from leakloop import _frames, _tensors, _variables
from leakloop._library import library_with_gil
from leakloop._pools.pool import Pool

_SHOWN, _SMALLEST, _LEAST_SHARE = 5, 1 << 20, 0.02
_MOST_ATTRIBUTES, _DEEPEST, _MOST_MODULES = 256, 2, 100_000
_NODE_BYTES, _MOST_NODES = 500, 200_000
_CONTAINERS = (list, dict, set, tuple, collections.deque, bytes, bytearray)


class Held(NamedTuple):
    words: str
    size: int
    block: int  # the address of its largest, for the line


class _Variable(NamedTuple):
    name: str
    place: str
    value: object
    depth: int = 0


def _is_module(value: object) -> bool:
    return any(each.__name__ == "Module" for each in type(value).__mro__)


def _is_data(value: object) -> bool:
    kind = type(value)
    return issubclass(kind, _CONTAINERS) or any("__dlpack__" in vars(each) for each in kind.__mro__)


def _variables_of(frames: list[types.FrameType], of_user: bool) -> Iterator[_Variable]:
    spaces = {id(each.f_globals): each.f_globals for each in frames}
    for frame in frames:
        if _frames.is_users_file(frame.f_code.co_filename) == of_user:
            place = f"{frame.f_code.co_name}()"
            yield from (
                _Variable(key, place, each) for key, each in _variables.locals_of(frame).items()
            )
    for module in list(sys.modules.values()):
        space = _variables.own_dict(module) or {}
        spaces[id(space)] = space
    for space in spaces.values():
        name, file = space.get("__name__"), str(space.get("__file__") or "")
        is_users = _frames.is_users_file(file) if file else name == "__main__"
        if is_users == of_user and not _frames.is_leakloops_file(file):
            items = [(str(key), each) for key, each in list(space.items())]
            yield from (
                _Variable(key, f"module {name}", each) for key, each in items if key[:2] != "__"
            )


def _with_attributes(variables: list[_Variable]) -> list[_Variable]:
    seen = set()
    for each in variables:  # It grows.
        is_code = issubclass(type(each.value), type | types.ModuleType | types.FunctionType)
        if (
            each.depth < _DEEPEST
            and not is_code
            and not _is_data(each.value)
            and id(each.value) not in seen
        ):
            seen.add(id(each.value))
            attributes = list((_variables.own_dict(each.value) or {}).items())[:_MOST_ATTRIBUTES]
            variables += [
                _Variable(f"{each.name}.{key}", each.place, value, each.depth + 1)
                for key, value in attributes
                if str(key)[:1] != "_" and (_is_data(value) or _variables.own_dict(value))
            ]
    return variables


def _weights_of(module: object) -> list[object]:
    modules, found = [module], []
    for each in modules:  # It grows.
        parts = _variables.own_dict(each) or {}
        modules += [
            one for one in parts.get("_modules", {}).values() if len(modules) < _MOST_MODULES
        ]
        found += [parts.get("_parameters"), parts.get("_buffers")]
    return found


def _turn_of(variable: _Variable) -> tuple[int, int]:
    """An object has only what its attributes have left."""
    if _is_data(variable.value):
        return 0, variable.depth
    return 1, -variable.depth


def _is_jax_on_host(array: Any) -> bool:
    is_live = hasattr(array, "is_deleted") and not array.is_deleted()
    return is_live and all(each.platform == "cpu" for each in array.devices())


class _Scales:
    def __init__(self, pool: Pool | None) -> None:
        self._pool = pool
        self._blocks: set[int] = set()
        self._nodes: set[object] = set()

    def _on_host(self, array: Any) -> Iterator[tuple[int, int]]:
        """The addresses and sizes of its data."""
        if issubclass(type(array), _tensors.tensor_type()):
            saved = _tensors.saved_for_backward(array, self._nodes)
            for each in (array, _tensors.parts_of(array).get("grad"), *saved):
                if address := _tensors.host_address_of(each):
                    yield address, _tensors.sizes_of(each)[1]
        elif hasattr(type(array), "__array_interface__"):
            while hasattr(type(array.base), "__array_interface__"):
                array = array.base
            if not hasattr(type(array.base), "madvise"):  # A mapped file's pages can be dropped.
                yield array.__array_interface__["data"][0], array.nbytes
        elif _is_jax_on_host(array):
            yield id(array), array.nbytes

    def _data_of(self, array: object) -> Iterator[tuple[int, int]]:
        if not self._pool:
            yield from self._on_host(array)
        elif any(each.__name__ == self._pool.array_class for each in type(array).__mro__):
            is_tensor = issubclass(type(array), _tensors.tensor_type())
            for each in (array, _tensors.parts_of(array).get("grad")) if is_tensor else (array,):
                yield from self._pool.storages_of(each, self._nodes)

    def weigh(self, variable: _Variable) -> Held:
        arrays: list[object] = []
        block, nodes_before = ctypes.c_size_t(), len(self._nodes)
        size = library_with_gil().leakloop_python_weigh(
            id(variable.value), id(arrays), ctypes.byref(block)
        )
        size = 0 if self._pool else size
        largest = (size, block.value)
        for array in arrays:
            for address, bytes_ in self._data_of(array) if len(self._nodes) < _MOST_NODES else ():
                if address not in self._blocks:
                    self._blocks.add(address)
                    size += bytes_
                    largest = (
                        (bytes_, address)
                        if largest[1] == block.value
                        else max(largest, (bytes_, address))
                    )
        nodes = len(self._nodes) - nodes_before
        size += 0 if self._pool else nodes * _NODE_BYTES
        graphs = f", with {nodes:,} autograd nodes" if nodes else ""
        return Held(f"`{variable.name}` in {variable.place}{graphs}", size, largest[1])


def largest_holders(frames: list[types.FrameType], pool: Pool | None) -> list[Held]:
    """In the pool, or else on the host. `frames` go before other threads'. As own work."""
    for frame in sys._current_frames().values():
        while frame.f_back and frame not in frames:
            frames.append(frame)
            frame = frame.f_back
    frames = [each for each in frames if not _frames.is_leakloops_file(each.f_code.co_filename)]
    variables = sorted(_with_attributes(list(_variables_of(frames, of_user=True))), key=_turn_of)
    # A model has its weights, and not the optimizer or a graph that leads to them.
    models = [each for each in variables if _is_module(each.value)]
    models.sort(key=lambda each: each.depth)
    variables[:0] = [each._replace(value=_weights_of(each.value)) for each in models]
    scales = _Scales(pool)
    try:
        found = [scales.weigh(each) for each in variables]
        found += (
            held
            for each in _variables_of(frames, of_user=False)
            if (held := scales.weigh(each)).size >= _SMALLEST
        )
    finally:
        library_with_gil().leakloop_python_weigh(None, None, None)
    found.sort(key=lambda each: -each.size)
    return [
        each for each in found[:_SHOWN] if each.size >= max(_SMALLEST, _LEAST_SHARE * found[0].size)
    ]
