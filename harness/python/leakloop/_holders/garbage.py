"""Describes Python objects that no variable leads to."""

from collections.abc import Set

from leakloop._holders import blocks, lines, rings
from leakloop._holders.facts import Holder, LoopFacts, Step
from leakloop._holders.records import OWN_DICT, VARIABLE, Record
from leakloop._holders.source import Sources
from leakloop._holders.stacks import Line

_TRIES_FOR_A_SITE, _TRIES_IN_ALL = 256, 1024
_LINKS_SHOWN = 8


class Garbage:
    def __init__(
        self,
        facts: LoopFacts,
        sources: Sources,
        tensors: list[object],
        unreached: Set[int],
        reached: Set[int],
    ) -> None:
        """Both sets are of addresses. `tensors` are unreached, and `reached` has only tensors and
        their parts."""
        self._facts, self._sources = facts, sources
        self._unreached, self._reached = unreached, reached
        self._untried = [(blocks.birth(each), each) for each in tensors]
        self._tries_left = _TRIES_IN_ALL
        self._keepers: dict[int, rings.Ring] = {}  # by the address of what they keep
        self._known: dict[tuple[int, ...], Holder] = {}

    def describe(self, owners: list[Record], ring_above: list[Record]) -> Holder | None:
        """None if only native code can say who has them."""
        if ring := self._ring_keeping(owners):
            # Only a ring that has outlived a collection is known to be beyond it.
            unseen = ", which the collector cannot see" if self._facts.collects else ""
            return self._of_ring(ring, f"a cycle through C++{unseen}", ring.cure)
        if not ring_above:
            return None
        members = ring_above[::-1]
        ring = rings.Ring.of(members, [each.written for each in members[1:] + members[:1]], {})
        cure = ring.cure or "make one of these links a weakref, or clear it when the work is done"
        return self._of_ring(ring, "a cycle that only the collector frees", cure)

    def _of_ring(self, ring: rings.Ring, what: str, cure: str | None) -> Holder:
        members = [each for each in ring.members if each.link != OWN_DICT]
        stacks = tuple(dict.fromkeys(filter(None, (e.stack or e.storage_stack for e in members))))
        if not stacks or stacks not in self._known:
            links, half = ring.words, _LINKS_SHOWN // 2
            shown = (
                [*links[:half], "...", *links[-half:]] if len(links) > _LINKS_SHOWN + 1 else links
            )
            attributes = {each.key for each in ring.members if type(each.key) is str}
            attributes |= {each.key[0] for each in ring.members if each.link == VARIABLE}
            view = ring.view and Line.innermost(ring.view.stack or ring.view.storage_stack)
            line = view or lines.closing_line(self._sources, stacks, attributes)
            is_librarys = all(e and not e.frame.is_users for e in map(Line.innermost, stacks))
            self._known[stacks] = Holder(
                "cycle",
                f"lost in {what}: {' -> '.join(shown)} -> back to the start",
                [Step(link) for link in shown],
                "cycle",
                lines.for_whom(cure, line if is_librarys else None),
                allocation_stacks=stacks,
                fix=line,
            )
        return self._known[stacks]

    def _ring_keeping(self, owners: list[Record]) -> rings.Ring | None:
        """Tensors of about their age are tried first. Free lists make that age inexact."""
        birth = max(owners[0].birth, owners[0].storage_birth)
        if self._tries_left > 0 and not any(each.address in self._keepers for each in owners):
            self._untried.sort(key=lambda each: -abs(each[0] - birth))
        for _ in range(_TRIES_FOR_A_SITE):
            if found := [self._keepers[e.address] for e in owners if e.address in self._keepers]:
                return found[0]
            if self._untried and self._tries_left > 0:
                _, tensor = self._untried.pop()
                if id(tensor) not in self._keepers:
                    self._tries_left -= 1
                    ring = rings.ring_through(tensor, self._unreached, self._reached)
                    self._keepers |= dict.fromkeys(ring.kept, ring) if ring else {}
        return None
