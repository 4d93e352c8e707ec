"""Words for a ring of objects, and the search for those that run through PyTorch's C++."""

import collections
import gc
import types
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any

from leakloop import _tensors
from leakloop._holders import blocks, naming
from leakloop._holders.records import OWN_DICT, VARIABLE, Record, record_of

# Bounds the walk from one tensor.
_MOST_OBJECTS = 20_000
# From a node to its hooks: the node itself, its vector of them, one of those, and that one's dict.
_HOPS_TO_HOOKS = 4
_MOST_STARTS = 16

_WAYS = dict, tuple, types.CellType, collections.OrderedDict
_HOOK, _SAVED, _BASE = " has a hook", " has saved", " is a view of"


@dataclass(frozen=True)
class Ring:
    members: list[Record]
    links: list[str]  # for each member, how it leads to the next
    kept: dict[int, object]  # all that it leads to, by id

    @classmethod
    def of(cls, members: list[Record], links: list[str], kept: dict[int, object]) -> "Ring":
        """It reads the same wherever it was entered, and best from a tensor or a class's object."""
        turns = [
            cls(members[at:] + members[:at], links[at:] + links[:at], kept)
            for at in range(len(members))
        ]
        first = min(map(_rank_as_start, members))
        starts = [each for each in turns if _rank_as_start(each.members[0]) == first]
        return min(starts[:_MOST_STARTS], key=lambda each: each.words)

    @property
    def words(self) -> list[str]:
        """Dicts, tuples and cells are only the way from one member to the next."""
        words: list[str] = []
        for at, (member, link) in enumerate(zip(self.members, self.links, strict=True)):
            following = self.members[(at + 1) % len(self.members)]
            if member.kind is types.FunctionType:
                words.append(self._captures(at))
            elif member.code:
                words.append(f"{naming.function_name(member.code)}, a bound method")
            elif following.link == VARIABLE:
                words.append(f"`{following.key[0]}` in {naming.function_name(following.key[1])}")
            elif member.link == OWN_DICT and words:
                attribute = "." + link[2:-2] if link.startswith("['") else link
                words[-1] = words[-1].removesuffix(".__dict__") + attribute
            elif member.kind not in _WAYS or not words:
                words.append(member.kind.__name__ + link)
        return words

    @property
    def view(self) -> Record | None:
        """The member that has to be a copy, if the ring has nothing else in C++."""
        is_only_link = _BASE in self.links and not any(_is_node_class(e.kind) for e in self.members)
        return self.members[self.links.index(_BASE)] if is_only_link else None

    def _captures(self, at: int) -> str:
        function, closure, cell = (self.members * 3)[at : at + 3]
        assert function.code
        variable = naming.variable_of_function(function, closure, cell)
        captures = variable and closure.written == ".__closure__"
        return naming.function_name(function.code) + (
            f", which captures `{variable[0]}`" if variable and captures else ""
        )

    @property
    def cure(self) -> str | None:
        kinds, code = {each.kind for each in self.members}, self.members[0].code
        if code and kinds == {types.FunctionType, tuple, types.CellType}:
            name = naming.function_name(code)
            return f"define {name} outside the function that makes it, and pass it what it captures"
        if not self.kept:
            return None
        if self.view:
            return "make this view a .clone(), since it keeps its base, or do not store it there"
        if ".grad" in self.links:
            return (
                "backward(create_graph=True) makes this cycle: use torch.autograd.grad(), or set "
                ".grad to None after use"
            )
        if _HOOK in self.links or any(link.endswith("_hooks") for link in self.links):
            return "let the hook capture a weakref or a detached copy, or remove() it after use"
        if _BASE in self.links and _SAVED in self.links:
            return (
                "clone() the view before it is used, or build a new tensor and not write in place"
            )
        if self.links == [".grad_fn", _SAVED]:
            return "have the pack hook return tensor.detach(), and not the tensor itself"
        for member, link in zip(self.members, self.links, strict=True):
            if _is_node_class(member.kind) and hasattr(member.kind, "_forward_cls"):
                if link == ".__dict__" or link.strip(".").isidentifier():
                    return "keep it with ctx.save_for_backward(), and not as an attribute of ctx"
                return "have forward() return a new tensor, such as .view_as() or .clone() gives"
        return None


def _rank_as_start(member: Record) -> tuple[bool, ...]:
    is_plain = member.kind.__module__ == "builtins"
    return (
        member.array is None,
        is_plain,
        member.kind is not types.FunctionType,
        member.kind in _WAYS,
    )


def _is_node_class(kind: type) -> bool:
    return hasattr(kind, "next_functions")


def _links_from(value: Any, unreached: Set[int]) -> Iterator[tuple[str | None, object]]:
    """The link is None where Python has its own words for it."""
    if issubclass(type(value), _tensors.tensor_type()):
        # A view's own grad_fn would be made anew for the asking, and lead to its base's.
        if (base := _tensors.base_of(value)) is not None:
            yield _BASE, base
        else:
            yield from ((f".{name}", part) for name, part in _tensors.parts_of(value).items())
        # PyTorch 2.5 shows the collector nothing of a tensor that C++ shares.
        if not gc.get_referents(value):
            attributes = object.__getattribute__(value, "__dict__")
            yield from ((f".{name}", each) for name, each in attributes.items())
            yield ".__dict__", attributes
    elif _is_node_class(type(value)):
        yield from ((_SAVED, saved) for saved in _tensors.saved_by(value))
        yield from (("", node) for node, _ in value.next_functions)
        yield ".variable", value.variable if type(value).__name__ == "AccumulateGrad" else None
        behind = map(blocks.tracked_at, unreached & set(blocks.behind(value, _HOPS_TO_HOOKS)))
        yield from ((_HOOK, each) for each in behind if _is_dict_of_hooks(each))
    yield from ((None, each) for each in gc.get_referents(value))


def _is_dict_of_hooks(value: Any) -> bool:
    return issubclass(type(value), dict) and any(map(callable, dict.values(value)))


def ring_through(tensor: object, unreached: Set[int], reached: Set[int]) -> Ring | None:
    """The shortest way from the tensor back to itself that leaves Python."""
    kept: dict[int, object] = {id(tensor): tensor}
    came_from: dict[int, tuple[object, str | None]] = {}
    queue = collections.deque([tensor])
    while queue and len(kept) < _MOST_OBJECTS:
        holder = queue.popleft()
        for link, each in _links_from(holder, unreached):
            # Objects that stand for something in C++ are made for the asking.
            is_lost = id(each) in unreached or (link is not None and id(each) not in reached)
            if each is not None and is_lost and id(each) not in came_from:
                came_from[id(each)] = holder, link
                if id(each) not in kept:
                    kept[id(each)] = each
                    queue.append(each)
    members: list[Record] = []
    links: list[str] = []
    following, leaves_python = tensor, False
    while id(tensor) in came_from and not (members and following is tensor):
        holder, link = came_from[id(following)]
        members.insert(0, record_of(holder, following))
        links.insert(0, members[0].written if link is None else link)
        following, leaves_python = holder, leaves_python or link is not None
    # Each record is of the object that a link leads to.
    return Ring.of(members[-1:] + members[:-1], links, kept) if leaves_python else None
