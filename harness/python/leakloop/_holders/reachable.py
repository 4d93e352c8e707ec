"""Describes memory that a variable still leads to."""

import collections
import dataclasses
import functools
import sys
from typing import Any

from leakloop import _tensors
from leakloop._holders import autograd, naming
from leakloop._holders.facts import Holder, LoopFacts, Step, type_name
from leakloop._holders.tree import ROOT, Tree
from leakloop._library import library

# The path goes on into a child that has this much of its parent's share.
_MOST = 0.6
# A path with so many objects of one kind runs along a linked structure.
_CHAIN = 8
# A variable with less than this of a site is one of too many to name, as with leaked threads.
_LEAST = 0.05
# What was made in the first such part of the loop is no piece of the leak.
_EARLY = 16
_MEMBERS_TRIED = 32

_SIZED = (list, tuple, dict, set, frozenset, collections.deque, bytearray, bytes, str)


Graphs = dict[int, autograd.GrowingGraph]


def describe(
    tree: Tree, shares: dict[int, int], facts: LoopFacts, graphs: Graphs, known: dict[int, Holder]
) -> Holder | None:
    """`shares` has the bytes that each object owns. `known` spares the work for later sites."""
    weights, children = _sum_up(tree, shares)
    path = _heaviest_path(tree, weights, children, facts)
    if weights[path[0]] < _LEAST * weights[ROOT]:
        return None
    path, chain = _cut_at_chain(tree, _cut_at_graph(tree, path))
    share = weights[path[-1]] / weights[ROOT]
    if path[-1] not in known:
        holder = _of_graph(tree, path, facts, graphs) or _of_container(tree, path, chain)
        more = "; others like it hold the rest" if share < _MOST else ""
        known[path[-1]] = dataclasses.replace(holder, text=holder.text + more)
    return known[path[-1]]


def _sum_up(tree: Tree, shares: dict[int, int]) -> tuple[dict[int, int], dict[int, list[int]]]:
    """The bytes at and below each object, and its children that have any."""
    weights = collections.Counter(shares)
    children = collections.defaultdict(list)
    # A parent comes before its children, so one pass from the end is enough.
    for index in range(max(shares), -1, -1):
        if index in weights:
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


def _grow_themselves(tree: Tree, members: list[int], facts: LoopFacts) -> bool:
    """Whether a container has a fixed set of members, such as a list or an average for each key."""
    sample = [tree.objects[each] for each in members[:: max(1, len(members) // _MEMBERS_TRIED)]]
    births = [library().leakloop_python_birth(id(each)) for each in sample]
    are_old = 2 * sum(birth <= facts.iterations // _EARLY for birth in births) > len(births)
    are_renewed = min(births) >= facts.iterations - 1
    return are_old or (are_renewed and bool(autograd.growing_graph(sample[0], facts)))


def _cut_at_graph(tree: Tree, path: list[int]) -> list[int]:
    for at in range(1, len(path)):
        if tree.objects[path[at]] is _tensors.graph_of(tree.objects[path[at - 1]]):
            return path[:at]
    return path


def _cut_at_chain(tree: Tree, path: list[int]) -> tuple[list[int], int]:
    """Ends the path at a chain's first link, and gives the number of links that it went through."""
    counts = collections.Counter(id(type(tree.objects[index])) for index in path)
    longest = max(counts.values())
    if longest < 2 * _CHAIN:
        return path, 0
    for at, index in enumerate(path):
        kind = type(tree.objects[index])
        later = [type(tree.objects[each]) for each in path[at : at + _CHAIN]]
        # An attribute dict that comes just before the chain is not yet a link of it.
        if (
            counts[id(kind)] * _CHAIN >= longest
            and kind in later[1:]
            and (kind is not dict or len(set(later)) == 1)
        ):
            return path[: at + 1], counts[id(kind)]
    return path[:_CHAIN], 0


def _name(tree: Tree, path: list[int]) -> naming.Name:
    variable, place = tree.variables[path[0]]
    return naming.name_of(variable, place, [tree.objects[index] for index in path])


def _held(name: naming.Name, what: str, hint: str | None, count: int = 0, more: str = "") -> Holder:
    route = f"in {name.place}" + "".join(f", from {step.text}" for step in name.earlier[::-1])
    text = f"`{name.written}` holds {what}; it is {route}{more}"
    return Holder("held", text, [*name.steps, Step(what, count=count)], hint)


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
    name, *others = [_name(tree, tree.path_to(index)) for _, index, _ in holders[:4]]
    more = ", ".join(f"`{other.written}`" for other in others)
    graph = holders[0][2]
    hint = "detach it, or update it under no_grad"
    return _held(
        name, str(graph), hint, len(graph.nodes), more and f"; the graph is also in {more}"
    )


def _length(value: Any) -> int | None:
    kind: Any = next((kind for kind in _SIZED if issubclass(type(value), kind)), None)
    return kind.__len__(value) if kind else None


def _of_container(tree: Tree, path: list[int], chain: int) -> Holder:
    objects = [tree.objects[index] for index in path]
    last, name = objects[-1], _name(tree, path)
    length = _length(last)
    if chain:
        what = f"a chain of {type_name(last)} objects that keeps growing"
    elif length is None:
        what = f"a growing {type_name(last)}"
    else:
        what = f"a growing {type_name(last)} of length {length:,}"
    return _held(name, what, _hint(objects, name), length or 0)


def _hint(objects: list[Any], name: naming.Name) -> str | None:
    last = objects[-1]
    metric: Any = getattr(sys.modules.get("torchmetrics"), "Metric", ())
    items = naming.sample_of(last)
    if any(
        map(_tensors.graph_of, items + [part for each in items for part in naming.sample_of(each)])
    ):
        return "its tensors keep their autograd graphs: store .detach() or .item(), and bound it"
    if issubclass(type(last), dict) and name.written.endswith("_hooks"):
        return "register the hook once, or call remove() on the handle that registering returns"
    if type(last) is list and any(issubclass(type(each), metric) for each in objects[-3:]):
        return "this metric stores every batch: call its reset() when the value has been computed"
    for cache in objects[-2:]:
        if type(cache) is functools._lru_cache_wrapper and cache.cache_info().maxsize is None:
            return "give the cache a maxsize" + _why_cache_misses(last)
    return None


def _why_cache_misses(cache: object) -> str:
    newest = next(reversed(cache), ()) if type(cache) is dict else ()
    parts = newest if type(newest) is tuple else ()
    has_tensor = any(issubclass(type(part), _tensors.tensor_type()) for part in parts)
    return (
        "; its keys hold tensors, which hash by identity, so equal ones miss" if has_tensor else ""
    )
