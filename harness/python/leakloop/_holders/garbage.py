"""Describes Python objects that no variable leads to."""

import collections
from collections.abc import Set

from leakloop._holders import blocks, rings
from leakloop._holders.facts import Holder, LoopFacts, Step
from leakloop._holders.records import OWN_DICT, Record

_TENSORS_TRIED = 64
_LINKS_SHOWN = 8


class Garbage:
    def __init__(
        self, facts: LoopFacts, tensors: list[object], unreached: Set[int], reached: Set[int]
    ) -> None:
        """`reached` has only tensors and their parts. Both sets are of addresses."""
        self._facts, self._unreached, self._reached = facts, unreached, reached
        self._rings_by_birth: dict[int, list[rings.Ring]] = {}
        self._tensors_by_birth = collections.defaultdict(list)
        for each in tensors:
            if id(each) in unreached:
                self._tensors_by_birth[blocks.birth(each)].append(each)

    def describe(self, owners: list[Record], ring_above: list[Record]) -> Holder | None:
        """None if only native code can say who has them."""
        for owner in owners:
            for ring in self._rings_of_iteration(owner.birth or owner.storage_birth):
                if owner.address in ring.kept:
                    # Only a ring that has outlived a collection is known to be beyond it.
                    unseen = ", which the collector cannot see" if self._facts.collects else ""
                    return _cycle(
                        f"a cycle through C++{unseen}", ring.members, ring.words, ring.cure
                    )
        return _of_garbage(ring_above[::-1]) if ring_above else None

    def _rings_of_iteration(self, birth: int) -> list[rings.Ring]:
        if birth not in self._rings_by_birth:
            found = self._rings_by_birth[birth] = []
            for tensor in self._tensors_by_birth.get(birth, [])[:_TENSORS_TRIED]:
                is_known = any(id(tensor) in ring.kept for ring in found)
                if not is_known and (
                    ring := rings.ring_through(tensor, self._unreached, self._reached)
                ):
                    found.append(ring)
        return self._rings_by_birth[birth]


def _of_garbage(ring: list[Record]) -> Holder:
    """Each member is followed by the one that it refers to."""
    # It reads best from one of the program's own classes.
    start = next((at for at, each in enumerate(ring) if each.kind.__module__ != "builtins"), 0)
    ring = ring[start:] + ring[:start]
    links: list[str] = []
    for member, following in zip(ring, ring[1:] + ring[:1], strict=True):
        if member.link == OWN_DICT and links:
            rings.pass_through_dict(links, following.written)
        else:
            links.append(member.kind.__name__ + following.written)
    cure = "make one of these links a weakref, or clear it when the work is done"
    members = [each for each in ring if each.link != OWN_DICT]
    return _cycle("a cycle that only the collector frees", members, links, cure)


def _cycle(what: str, members: list[Record], links: list[str], cure: str | None) -> Holder:
    half = _LINKS_SHOWN // 2
    shown = [*links[:half], "...", *links[-half:]] if len(links) > _LINKS_SHOWN + 1 else links
    text = f"lost in {what}: {' -> '.join(shown)} -> back to the start"
    stacks = (each.stack or each.storage_stack for each in members)
    allocation_stacks = tuple(dict.fromkeys(filter(None, stacks)))
    return Holder(
        "cycle",
        text,
        [Step(link) for link in shown],
        "cycle",
        cure,
        allocation_stacks=allocation_stacks,
    )
