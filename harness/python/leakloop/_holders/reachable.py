"""Describes memory that a variable still leads to."""

import collections
import dataclasses
import types

from leakloop import _tensors
from leakloop._holders import autograd, blocks, known, lines, naming, tracking
from leakloop._holders.contents import contents_of
from leakloop._holders.facts import Holder, LoopFacts, Step
from leakloop._holders.records import OWN_DICT, Path, Record
from leakloop._holders.source import Sources
from leakloop._holders.stacks import Line, frames_of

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
# Their arrays have no room for many blocks, and only share a way to them.
_EAGER = "torch", "numpy", "jax", "jaxlib", "cupy"

# The tensors that a variable leads to and whose graphs grow, the nearest first.
Graphs = list[tuple[Path, autograd.GrowingGraph]]


class Reachable:
    def __init__(self, facts: LoopFacts, sources: Sources, graphs: Graphs) -> None:
        self._facts, self._sources, self._graphs = facts, sources, graphs
        self._known: dict[tuple[int, bool], Holder | None] = {}

    def describe(
        self, path: Path, first: float, last: float, site: int, is_one_block: bool
    ) -> Holder | None:
        """`first` and `last` are the shares of the stack `site` that hang from the path's ends."""
        if first < _LEAST:
            return None
        path, links = _cut_at_chain(_cut_at_graph(path))
        end = path.steps[-1]
        if end.kind is types.CodeType:  # What it has beside its constants is the interpreter's own.
            return None
        if (end.address, is_one_block) not in self._known:
            holder = self._of_graph(path)
            if not holder and (links or (_is_array(end) and not is_one_block)):
                holder = self._of_chain(path, links, site)
            elif not holder:
                holder = self._of_container(path, site, is_one_block)
            if holder and last < _MOST and not links:
                text = holder.text + "; others like it hold the rest"
                holder = dataclasses.replace(holder, text=text)
            self._known[end.address, is_one_block] = holder
        return self._known[end.address, is_one_block]

    def _of_graph(self, path: Path) -> Holder | None:
        end, graphs = path.steps[-1], self._graphs
        own = next((graph for each, graph in graphs if each.steps[-1].address == end.address), None)
        if not own and end.length >= 0 and not _has_grown(path, self._facts):
            # A site is spread over the tensors in it, as over an optimizer's for each parameter.
            beneath = (e for e in graphs if end.address in (step.address for step in e[0].steps))
            own = next(beneath, (None, None))[1]
        graph = own or autograd.growing_graph(end.array, self._facts)
        if not graph:
            return None
        # A loss reaches the graph too, but the tensor that is carried along has the least of it.
        holders = [] if own else [(path, graph)]
        holders += [e for e in graphs if 2 * len(e[1].nodes & graph.nodes) > len(graph.nodes)]
        holders.sort(key=lambda each: len(each[1].nodes))
        holders[:_CANDIDATES] = sorted(
            holders[:_CANDIDATES], key=lambda each: not autograd.is_carried(each[0].steps[-1].array)
        )
        path, graph = holders[0]
        more = ", ".join(f"`{naming.name_of(other).written}`" for other, _ in holders[1:4])
        newest = _tensors.graph_of(path.steps[-1].array)
        stack = blocks.stack_of_node(newest)
        line, hint = self._update_of(path, newest, stack)
        holder = _held(
            path, str(graph), hint, len(graph.nodes), more and f"; the graph is also in {more}"
        )
        return dataclasses.replace(holder, allocation_stacks=(stack,) if stack else (), fix=line)

    def _update_of(self, path: Path, newest: object, stack: int) -> tuple[Line | None, str | None]:
        """The line to change for a graph, and how."""
        store = lines.Stores(self._sources, stack, path, is_chain=True).on_the_stack()
        if path.steps[-1].written == ".grad":
            cure = (
                "set .grad to None after backward(create_graph=True), or use torch.autograd.grad()"
            )
            return store, cure
        is_optimizers = bool(known.row_for(known.OPTIMIZER, path.steps))
        update = store or Line.innermost(stack)
        # A layer needs the gradient of what it is given, and a metric does not.
        is_metrics = known.row_for(known.STORE, path.steps)
        may_detach = is_metrics or not tracking.is_in_layer(frames_of(stack))
        follows = may_detach or is_optimizers
        earliest = tracking.entry_of(self._sources, newest, is_optimizers) if follows else 0
        entry = update and Line.innermost(earliest, update.frame.package)
        if entry and update and entry.frame != update.frame:
            cure = "detach what this takes, as tracking enters here, or update under no_grad"
            return entry, lines.for_whom(cure, entry)
        way_round = "detach what you pass to this call" if may_detach else ""
        return store, lines.for_whom("detach it, or update it under no_grad", store, way_round)

    def _of_chain(self, path: Path, links: list[type], site: int) -> Holder | None:
        """Of Python's objects, or with no `links` of an array's native nodes."""
        end = path.steps[-1]
        if not links and any(
            str(each.__module__).partition(".")[0] in _EAGER for each in end.kind.__mro__
        ):
            return None
        classes = " and ".join(each.__name__ for each in links[:_CLASSES_SHOWN])
        what = f"a chain of {classes} objects that keeps growing"
        cure = "each keeps the one before it alive: carry on only its value, or cut the link"
        row = known.row_for(known.LAZY_ARRAY, path.steps[-3:])
        if row or not links:
            what = f"a lazy array whose graph of {classes or 'native'} nodes keeps growing"
            cure = row.cure.decode() if row else "evaluate it in each step, or keep only its value"
            while links and not known.row_for(known.LAZY_ARRAY, path.steps[-1:]):
                path = path._replace(steps=path.steps[:-1])
        stack = end.stack if links else end.storage_stack
        holder = self._with_store(_held(path, what, cure), path, stack, site, is_chain=True)
        return holder if row else _for_whom(holder)

    def _of_container(self, path: Path, site: int, is_one_block: bool) -> Holder:
        last = path.steps[-1]
        if last.length < 0:
            holder = _held(path, f"a growing {last.kind.__name__}", None)
            if not is_one_block and last.birth >= self._facts.iterations - 1:
                doubt = "it is new in each iteration and may only share that"
                holder = dataclasses.replace(
                    holder,
                    text=f"perhaps {holder.text}; the evidence is weak, since {doubt}",
                    is_weak=True,
                )
            return self._with_store(holder, path, 0, site)
        contents = contents_of(path, naming.name_of(path).written)
        has_grown = _has_grown(path, self._facts)
        what = f"{last.kind.__name__} of length {last.length:,}{contents.words}"
        holder = dataclasses.replace(
            _held(
                path,
                f"a growing {what}" if has_grown else f"it in a {what}",
                contents.hint,
                last.length,
            ),
            has_descriptors=contents.has_descriptors,
            is_weak=contents.is_weak,
            # Values that are replaced in each step count only if they get larger.
            has_not_grown=not has_grown
            and (site == last.storage_stack or not _is_renewed(path, self._facts)),
        )
        of_room = last.storage_stack if issubclass(last.kind, _CONTAINERS) else 0
        of_items = filter(None, (each.stack for each in [last, *path.contents.items]))
        holder = self._with_store(
            holder, path, of_room or next(of_items, 0), site, is_store=bool(of_room)
        )
        return holder if contents.is_known else _for_whom(holder)

    def _with_store(
        self,
        holder: Holder,
        path: Path,
        stack: int,
        site: int,
        is_store: bool = False,
        is_chain: bool = False,
    ) -> Holder:
        """`stack` has made the newest item, or if it `is_store` the container's own room."""
        stores = lines.Stores(self._sources, stack or site, path, is_chain)
        made_at = Line.innermost(stack or site)
        line = stores.on_the_stack() or (made_at if is_store else stores.elsewhere())
        return dataclasses.replace(
            holder,
            allocation_stacks=(stack,) if stack else (),
            fix=stores.on_behalf_of(line) if line else made_at,
            evicts=bool(line and stores.evicts_near(line)),
            only_allocates=not line and not is_store,
        )


def _for_whom(holder: Holder) -> Holder:
    store = None if holder.only_allocates else holder.fix
    hint = lines.for_whom(holder.hint, store, "look for a call that undoes this one")
    return dataclasses.replace(holder, hint=hint)


def _has_grown(path: Path, facts: LoopFacts) -> bool:
    """A table of fixed size gets new items too, and one that only churns gets new room."""
    last, items = path.steps[-1], path.contents.items
    if not last.birth and not last.storage_birth and issubclass(last.kind, list | dict):
        # Only a long one has had that much room to spare.
        return last.length >= 2 * facts.iterations and any(each.birth for each in items[:1])
    births = list(filter(None, [last.birth, last.storage_birth, *(each.birth for each in items)]))
    is_long = 2 * last.length >= facts.iterations
    # One is filled on first use, as an optimizer's state is, or when it is made, as a batch is.
    if max(births, default=0) == 1 < facts.iterations or (
        last.birth and max(births) - min(births) <= 1 and not is_long
    ):
        return False
    return last.length > 0 and (is_long or not _is_renewed(path, facts))


def _is_renewed(path: Path, facts: LoopFacts) -> bool:
    return min((each.birth for each in path.contents.items), default=0) >= facts.iterations - 1 > 0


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


def of_reserve(path: Path) -> Holder:
    """For the array, tensor or buffer whose reserved room fills."""
    name, kind = naming.name_of(path), path.steps[-1].kind.__name__
    text = f"it is the {kind} `{name.written}`, in {name.place}"
    return naming.held_by(path, name, text, Step(kind))
