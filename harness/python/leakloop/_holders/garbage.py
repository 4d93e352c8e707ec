"""Describes Python objects that no variable leads to."""

import collections
import functools
import gc

from leakloop import _tensors
from leakloop._holders import blocks, naming, rings
from leakloop._holders.facts import Holder, LoopFacts, Step, type_name
from leakloop._holders.tree import Tree

_OWNERS_TRIED = 8
_TENSORS_TRIED = 64
_LINKS_SHOWN = 8


class Garbage:
    def __init__(self, tree: Tree, facts: LoopFacts) -> None:
        self._tree, self._facts = tree, facts
        self._rings_by_birth: dict[int, list[rings.Ring]] = {}

    @functools.cached_property
    def _unreached(self) -> dict[int, object]:
        return {id(each): each for each in self._tree.objects[self._tree.reached :]}

    @functools.cached_property
    def _tensors_by_birth(self) -> dict[int, list[object]]:
        found, tensor = collections.defaultdict(list), _tensors.tensor_type()
        for each in self._unreached.values():
            if issubclass(type(each), tensor):
                found[blocks.birth(each)].append(each)
        return found

    def describe(self, shares: dict[int, int]) -> Holder | None:
        """None if only native code can say who has them."""
        # From the middle, where neither start-up nor the last iteration is.
        middle = sorted(shares)[len(shares) // 2 :][:_OWNERS_TRIED]
        owners = [self._tree.objects[index] for index in middle]
        for owner in owners:
            for ring in self._rings_of_iteration(
                blocks.birth(owner) or blocks.birth_of_storage(owner)
            ):
                if id(owner) in ring.kept:
                    # Only a ring that has outlived a collection is known to be beyond it.
                    unseen = ", which the collector cannot see" if self._facts.collects else ""
                    return _cycle(
                        f"a cycle through C++{unseen}", ring.members, ring.words, ring.cure
                    )
        if not self._facts.collects and (members := self._ring_above(owners[0])):
            # An object's own dict is no link of its own.
            members = [
                each
                for at, each in enumerate(members)
                if not naming.is_attribute_dict(members[at - 1], each)
            ]
            links = [
                type_name(each) + naming.edge(each, following)
                for each, following in zip(members, members[1:] + members[:1], strict=True)
            ]
            cure = "make one of these links a weakref, or clear it when the work is done"
            return _cycle("a cycle that only the collector frees", members, links, cure)
        return None

    def _rings_of_iteration(self, birth: int) -> list[rings.Ring]:
        if birth not in self._rings_by_birth:
            found = self._rings_by_birth[birth] = []
            for tensor in self._tensors_by_birth.get(birth, [])[:_TENSORS_TRIED]:
                is_known = any(id(tensor) in ring.kept for ring in found)
                if not is_known and (
                    ring := rings.ring_through(tensor, self._unreached, self._tree.seen)
                ):
                    found.append(ring)
        return self._rings_by_birth[birth]

    @functools.cached_property
    def _referrers(self) -> dict[int, int]:
        """One for each object that has any."""
        return {
            id(referent): key
            for key, each in reversed(self._unreached.items())
            for referent in gc.get_referents(each)
        }

    def _ring_above(self, owner: object) -> list[object]:
        """A cycle that keeps the object, each member followed by the one that it refers to."""
        # Garbage is kept by other garbage, so climbing from it must come round again.
        climbed: dict[int, None] = {}
        key = id(owner)
        while key not in climbed:
            if key not in self._referrers:
                return []
            climbed[key] = None
            key = self._referrers[key]
        order = list(climbed)
        ring = [self._unreached[each] for each in reversed(order[order.index(key) :])]
        # It reads best from one of the program's own classes.
        own = (at for at, each in enumerate(ring) if type(each).__module__ != "builtins")
        start = next(own, 0)
        return ring[start:] + ring[:start]


def _cycle(what: str, members: list[object], links: list[str], cure: str | None) -> Holder:
    half = _LINKS_SHOWN // 2
    shown = [*links[:half], "...", *links[-half:]] if len(links) > _LINKS_SHOWN + 1 else links
    text = f"lost in {what}: {' -> '.join(shown)} -> back to the start"
    stacks = (blocks.stack_of(each) or blocks.stack_of_storage(each) for each in members)
    witnesses = tuple(dict.fromkeys(filter(None, stacks)))
    return Holder("cycle", text, [Step(link) for link in shown], "cycle", cure, witnesses=witnesses)
