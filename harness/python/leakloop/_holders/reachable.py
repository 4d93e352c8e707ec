"""Describes memory that a variable still leads to."""

import collections
import dataclasses

from leakloop import _tensors
from leakloop._holders import autograd, blocks, naming
from leakloop._holders.contents import contents_of
from leakloop._holders.facts import Holder, LoopFacts, Step
from leakloop._holders.records import OWN_DICT, Path, Record

# These make room for more at the line that stores into them.
_CONTAINERS = (list, dict, set, collections.deque)
# A holder with less than this of a site is one of several.
_MOST = 0.6
# A path with so many objects of one kind runs along a linked structure.
_CHAIN = 8
# A variable with less than this of a site is one of too many to name, as with leaked threads.
_LEAST = 0.05
_CLASSES_SHOWN = 3
_CANDIDATES = 8

# The tensors that a variable leads to and whose graphs grow, the nearest first.
Graphs = list[tuple[Path, autograd.GrowingGraph]]


class Reachable:
    def __init__(self, facts: LoopFacts, graphs: Graphs) -> None:
        self._facts, self._graphs = facts, graphs
        self._known: dict[tuple[int, bool], Holder | None] = {}

    def describe(self, path: Path, first: float, last: float, is_one_block: bool) -> Holder | None:
        """`first` and `last` are the shares of a site that hang from the path's two ends."""
        if first < _LEAST:
            return None
        path, links = _cut_at_chain(_cut_at_graph(path))
        end = path.steps[-1]
        if (end.address, is_one_block) not in self._known:
            holder = _of_graph(path, self._facts, self._graphs)
            # An array has no room for many blocks, and only shares a way to them.
            if not holder and (is_one_block or not _is_array(end)):
                holder = _of_container(path, links, self._facts, is_one_block)
            if holder and last < _MOST and not links:
                text = holder.text + "; others like it hold the rest"
                holder = dataclasses.replace(holder, text=text)
            self._known[end.address, is_one_block] = holder
        return self._known[end.address, is_one_block]


def _is_array(value: Record) -> bool:
    return any("__dlpack__" in vars(kind) for kind in value.kind.__mro__)


def _cut_at_graph(path: Path) -> Path:
    for at, step in enumerate(path.steps[1:], 1):
        if step.written == ".grad_fn" and path.steps[at - 1].array is not None:
            return path._replace(steps=path.steps[:at])
    return path


def _cut_at_chain(path: Path) -> tuple[Path, list[type]]:
    """Ends the path at a chain's first link, and gives the classes of the links."""
    kinds = [each.kind for each in path.steps]
    counts = collections.Counter(map(id, kinds))
    longest = max(counts.values())
    if longest < 2 * _CHAIN:
        return path, []
    links = list(
        {id(each): each for each in kinds if counts[id(each)] * _CHAIN >= longest}.values()
    )
    # Tuples, lists and dicts are mostly the way from one of the program's objects to the next.
    links = [each for each in links if each.__module__ != "builtins"] or links
    for at, step in enumerate(path.steps):
        if any(step.kind is each for each in links) and step.link != OWN_DICT:
            return path._replace(steps=path.steps[: at + 1]), links
    return path._replace(steps=path.steps[:_CHAIN]), links


def _held(path: Path, what: str, hint: str | None, count: int = 0, more: str = "") -> Holder:
    name = naming.name_of(path)
    route = f"in {name.place}" + "".join(f", from {step.text}" for step in name.earlier[::-1])
    text = f"`{name.written}` holds {what}; it is {route}{more}"
    return naming.held_by(path, name, text, Step(what, count=count), hint)


def _allocation_stacks_of(holder: Holder, of_store: int, of_item: int) -> Holder:
    allocation_stacks = tuple(filter(None, [of_store or of_item]))
    return dataclasses.replace(
        holder, allocation_stacks=allocation_stacks, is_from_store=bool(of_store)
    )


def _of_graph(path: Path, facts: LoopFacts, graphs: Graphs) -> Holder | None:
    end = path.steps[-1]
    known = (graph for each, graph in graphs if each.steps[-1].address == end.address)
    own = next(known, None)
    graph = own or autograd.growing_graph(end.array, facts)
    if not graph:
        return None
    # A loss reaches the graph too, but the tensor that is carried along has the least of it.
    holders = [] if own else [(path, graph)]
    holders += [each for each in graphs if 2 * len(each[1].nodes & graph.nodes) > len(graph.nodes)]
    holders.sort(key=lambda each: len(each[1].nodes))
    holders[:_CANDIDATES] = sorted(
        holders[:_CANDIDATES], key=lambda each: not autograd.is_carried(each[0].steps[-1].array)
    )
    path, graph = holders[0]
    more = ", ".join(f"`{naming.name_of(other).written}`" for other, _ in holders[1:4])
    hint = "detach it, or update it under no_grad"
    if path.steps[-1].written == ".grad":
        hint = "set .grad to None after backward(create_graph=True), or use torch.autograd.grad()"
    holder = _held(
        path, str(graph), hint, len(graph.nodes), more and f"; the graph is also in {more}"
    )
    newest = _tensors.graph_of(path.steps[-1].array)
    return _allocation_stacks_of(
        holder, blocks.stack_of(newest) or blocks.stack_of_storage(newest), 0
    )


def _of_container(path: Path, links: list[type], facts: LoopFacts, is_one_block: bool) -> Holder:
    last = path.steps[-1]
    if links:
        classes = " and ".join(each.__name__ for each in links[:_CLASSES_SHOWN])
        hint = "each keeps the one before it alive: carry on only its value, or cut the link"
        holder = _held(path, f"a chain of {classes} objects that keeps growing", hint)
        return _allocation_stacks_of(holder, 0, last.stack)
    if last.length < 0:
        holder = _held(path, f"a growing {last.kind.__name__}", None)
        if is_one_block or last.birth < facts.iterations - 1:
            return holder
        doubt = "; the evidence is weak, since it is new in each iteration and may only share that"
        return dataclasses.replace(holder, text=f"perhaps {holder.text}{doubt}", is_weak=True)
    contents = contents_of(path, naming.name_of(path).written)
    what = f"a growing {last.kind.__name__} of length {last.length:,}{contents.words}"
    holder = dataclasses.replace(
        _held(path, what, contents.hint, last.length),
        has_descriptors=contents.has_descriptors,
        is_weak=contents.is_weak,
    )
    of_room = last.storage_stack if issubclass(last.kind, _CONTAINERS) else 0
    of_items = filter(None, (each.stack for each in [last, *path.contents.items]))
    return _allocation_stacks_of(holder, of_room, next(of_items, 0))


def of_reserve(path: Path) -> Holder:
    """For the array, tensor or buffer whose reserved room fills."""
    name, kind = naming.name_of(path), path.steps[-1].kind.__name__
    text = f"it is the {kind} `{name.written}`, in {name.place}"
    return dataclasses.replace(naming.held_by(path, name, text, Step(kind)), expression=None)
