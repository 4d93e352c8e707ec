"""Describes memory that a variable still leads to."""

import collections
import dataclasses
import gc
from typing import Any

from leakloop import _tensors
from leakloop._holders import autograd, blocks, naming
from leakloop._holders.contents import contents_of
from leakloop._holders.facts import Holder, LoopFacts, Step, type_name
from leakloop._holders.tree import ROOT, Tree

# The path goes on into a child that has this much of its parent's share.
_MOST = 0.6
# A path with so many objects of one kind runs along a linked structure.
_CHAIN = 8
# A variable with less than this of a site is one of too many to name, as with leaked threads.
_LEAST = 0.05
# What was made in the first such part of the loop is no piece of the leak.
_EARLY = 16
_MEMBERS_TRIED = 32
_CLASSES_SHOWN = 3
_CANDIDATES = 8

_SIZED = (*naming.CONTAINERS, tuple, frozenset, bytearray, bytes, str)


Graphs = dict[int, autograd.GrowingGraph]


class Reachable:
    def __init__(self, tree: Tree, facts: LoopFacts) -> None:
        self._tree, self._facts = tree, facts
        self.graphs = autograd.growing_graphs(tree.objects[: tree.reached], facts)
        self._known: dict[tuple[int, bool], Holder | None] = {}

    def describe(self, shares: dict[int, int], is_one_block: bool) -> Holder | None:
        """`shares` has the bytes that each object owns."""
        tree = self._tree
        weights, children = _sum_up(tree, shares)
        path = _heaviest_path(tree, weights, children, self._facts)
        if weights[path[0]] < _LEAST * weights[ROOT]:
            return None
        path, links = _cut_at_chain(tree, _cut_at_graph(tree, path))
        last = path[-1]
        if (last, is_one_block) not in self._known:
            holder = _of_graph(tree, path, self._facts, self.graphs)
            # An array has no room for many blocks, and only shares a way to them.
            if not holder and (is_one_block or not _is_array(tree.objects[last])):
                holder = _of_container(tree, path, links, self._facts, is_one_block)
                holder = dataclasses.replace(holder, identity=id(tree.objects[last]))
            if holder and weights[last] < _MOST * weights[ROOT]:
                holder = dataclasses.replace(
                    holder, text=holder.text + "; others like it hold the rest"
                )
            self._known[last, is_one_block] = holder
        return self._known[last, is_one_block]


def _is_array(value: object) -> bool:
    return any("__dlpack__" in vars(kind) for kind in type(value).__mro__)


def _sum_up(tree: Tree, shares: dict[int, int]) -> tuple[dict[int, int], dict[int, list[int]]]:
    """The bytes at and below each object, and its children that have any."""
    weights = collections.Counter(shares)
    children = collections.defaultdict(list)
    involved = {ROOT}
    for index in shares:
        while index not in involved:
            involved.add(index)
            index = tree.parents[index]
    # A parent comes before its children, so one pass from the end is enough.
    for index in sorted(involved - {ROOT}, reverse=True):
        weights[tree.parents[index]] += weights[index]
        children[tree.parents[index]].append(index)
    return weights, children


def _heaviest_path(
    tree: Tree, weights: dict[int, int], children: dict[int, list[int]], facts: LoopFacts
) -> list[int]:
    """It ends where the memory spreads over many new objects."""
    path = [ROOT]
    while below := children.get(path[-1]):
        heaviest = max(reversed(below), key=weights.__getitem__)
        leads_on = path[-1] == ROOT or weights[heaviest] >= _MOST * weights[path[-1]]
        if not leads_on:
            is_below = sum(weights[each] for each in below) >= _MOST * weights[path[-1]]
            if not (is_below and _grow_themselves(tree, below, facts)):
                break
        path.append(heaviest)
    return path[1:]


def _is_old(member: object, facts: LoopFacts) -> bool:
    """A new container may have an old block, from a free list. Its items tell."""
    early = facts.iterations // _EARLY
    items = gc.get_referents(member) if type(member) in (list, dict, tuple) else []
    ends = items[:_MEMBERS_TRIED] + items[-_MEMBERS_TRIED:]
    births = set(filter(None, map(blocks.birth, ends)))
    return blocks.birth(member) <= early and not (len(births) == 1 and min(births) > early)


def _grow_themselves(tree: Tree, members: list[int], facts: LoopFacts) -> bool:
    """Whether a container has a fixed set of members, such as a list or an average for each key."""
    sample = [tree.objects[each] for each in members[:: max(1, len(members) // _MEMBERS_TRIED)]]
    births = [blocks.birth(each) for each in sample]
    are_old = 2 * sum(_is_old(each, facts) for each in sample) > len(sample)
    are_renewed = min(births) >= facts.iterations - 1
    return are_old or (are_renewed and bool(autograd.growing_graph(sample[0], facts)))


def _cut_at_graph(tree: Tree, path: list[int]) -> list[int]:
    for at in range(1, len(path)):
        if tree.objects[path[at]] is _tensors.graph_of(tree.objects[path[at - 1]]):
            return path[:at]
    return path


def _cut_at_chain(tree: Tree, path: list[int]) -> tuple[list[int], list[type]]:
    """Ends the path at a chain's first link, and gives the classes of the links."""
    kinds = [type(tree.objects[index]) for index in path]
    counts = collections.Counter(map(id, kinds))
    longest = max(counts.values())
    if longest < 2 * _CHAIN:
        return path, []
    links = list(
        {id(each): each for each in kinds if counts[id(each)] * _CHAIN >= longest}.values()
    )
    # Tuples, lists and dicts are mostly the way from one of the program's objects to the next.
    links = [each for each in links if each.__module__ != "builtins"] or links
    for at, kind in enumerate(kinds):
        is_attributes = at > 0 and naming.is_attribute_dict(
            *map(tree.objects.__getitem__, path[at - 1 : at + 1])
        )
        if any(kind is each for each in links) and not is_attributes:
            return path[: at + 1], links
    return path[:_CHAIN], []


def name_of_path(tree: Tree, path: list[int]) -> naming.Name:
    variable, place = tree.variables[path[0]]
    return naming.name_of(variable, place, [tree.objects[index] for index in path])


def _held(name: naming.Name, what: str, hint: str | None, count: int = 0, more: str = "") -> Holder:
    route = f"in {name.place}" + "".join(f", from {step.text}" for step in name.earlier[::-1])
    text = f"`{name.written}` holds {what}; it is {route}{more}"
    steps = [*name.steps, Step(what, count=count)]
    return Holder("held", text, steps, name.key, hint, name.written)


def _witnessed(holder: Holder, of_store: int, of_item: int) -> Holder:
    witnesses = tuple(filter(None, [of_store or of_item]))
    return dataclasses.replace(holder, witnesses=witnesses, is_witness_the_store=bool(of_store))


def _of_graph(tree: Tree, path: list[int], facts: LoopFacts, graphs: Graphs) -> Holder | None:
    graph = graphs.get(path[-1]) or autograd.growing_graph(tree.objects[path[-1]], facts)
    if not graph:
        return None
    # A loss reaches the graph too, but the tensor that is carried along has the least of it.
    holders = [(len(graph.nodes), path[-1], graph)]
    for index, other in graphs.items():
        if index != path[-1] and 2 * len(other.nodes & graph.nodes) > len(graph.nodes):
            holders.append((len(other.nodes), index, other))
    holders.sort(key=lambda each: each[:2])
    holders[:_CANDIDATES] = sorted(
        holders[:_CANDIDATES], key=lambda each: not autograd.is_carried(tree.objects[each[1]])
    )
    name, *others = [name_of_path(tree, tree.path_to(index)) for _, index, _ in holders[:4]]
    more = ", ".join(f"`{other.written}`" for other in others)
    _, index, graph = holders[0]
    hint = "detach it, or update it under no_grad"
    if name.written.endswith(".grad"):
        hint = "set .grad to None after backward(create_graph=True), or use torch.autograd.grad()"
    holder = _held(
        name, str(graph), hint, len(graph.nodes), more and f"; the graph is also in {more}"
    )
    holder = dataclasses.replace(holder, identity=id(tree.objects[index]))
    newest = _tensors.graph_of(tree.objects[index])
    return _witnessed(holder, blocks.stack_of(newest) or blocks.stack_of_storage(newest), 0)


def _length(value: Any) -> int | None:
    kind: Any = next((kind for kind in _SIZED if issubclass(type(value), kind)), None)
    return kind.__len__(value) if kind else None


def _of_container(
    tree: Tree, path: list[int], links: list[type], facts: LoopFacts, is_one_block: bool
) -> Holder:
    objects = [tree.objects[index] for index in path]
    last, name = objects[-1], name_of_path(tree, path)
    length = _length(last)
    if links:
        classes = " and ".join(each.__name__ for each in links[:_CLASSES_SHOWN])
        hint = "each keeps the one before it alive: carry on only its value, or cut the link"
        holder = _held(name, f"a chain of {classes} objects that keeps growing", hint)
        return _witnessed(holder, 0, blocks.stack_of(last))
    if length is None:
        holder = _held(name, f"a growing {type_name(last)}", None)
        if is_one_block or blocks.birth(last) < facts.iterations - 1:
            return holder
        doubt = "; the evidence is weak, since it is new in each iteration and may only share that"
        return dataclasses.replace(holder, text=f"perhaps {holder.text}{doubt}", is_weak=True)
    contents = contents_of(objects, name.written)
    what = f"a growing {type_name(last)} of length {length:,}{contents.words}"
    holder = _held(name, what, contents.hint, length)
    holder = dataclasses.replace(
        holder, has_descriptors=contents.has_descriptors, is_weak=contents.is_weak
    )
    of_room = blocks.stack_of_storage(last) if issubclass(type(last), naming.CONTAINERS) else 0
    of_items = filter(None, map(blocks.stack_of, [last, *naming.sample_of(last)]))
    return _witnessed(holder, of_room, next(of_items, 0))
