"""Names the array, tensor or buffer whose reserved room fills."""

import ctypes

from leakloop import _tensors
from leakloop._holders.facts import Holder, Step, type_name
from leakloop._holders.reachable import name_of_path
from leakloop._holders.tree import Tree

_WORD = ctypes.sizeof(ctypes.c_size_t)
_MOST_WORDS = 32
# An owner points to the start, or as far past it as an alignment or a header takes.
_NEAR = 4096
_OWN_NO_ROOM = (int, float, str, tuple, type, type(len), type(lambda: None))


def _addresses_of(value: object) -> list[int]:
    if issubclass(type(value), _tensors.tensor_type()):
        storage = _tensors.storage_of(value)
        return [storage.data_ptr()] if storage is not None and storage.device.type == "cpu" else []
    count = min(type(value).__basicsize__ // _WORD, _MOST_WORDS)
    return [id(value), *(ctypes.c_size_t * count).from_address(id(value))]


def holder_of(tree: Tree, start: int) -> Holder | None:
    """Of the reserve that starts at that address."""
    for index, each in enumerate(tree.objects[: tree.reached]):
        if issubclass(type(each), _OWN_NO_ROOM):
            continue
        if any(start <= address < start + _NEAR for address in _addresses_of(each)):
            name = name_of_path(tree, tree.path_to(index))
            text = f"it is the {type_name(each)} `{name.written}`, in {name.place}"
            return Holder(
                "held", text, [*name.steps, Step(type_name(each))], name.key, identity=id(each)
            )
    return None
