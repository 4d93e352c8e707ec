"""Names the variable, attribute or container that keeps each blamed site's memory.

It runs before and at a leak verdict, while the library still knows where each block came from.
"""

import ctypes
import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from leakloop import _library, _tensors
from leakloop._holders import arrays, autograd, compilers, question, reachable, receivers
from leakloop._holders.compilers import Compiler
from leakloop._holders.facts import Holder
from leakloop._holders.garbage import Garbage
from leakloop._holders.records import Path, records
from leakloop._holders.source import Sources
from leakloop._holders.survey import Survey
from leakloop._pools.pool import Pool

# A holder is named only if this much of what a site holds is accounted for.
_ENOUGH = 0.5
# A narrow search does not see who has the rest.
_ENOUGH_IF_NARROW = 0.75
# A block that is replaced by a larger one may be there twice.
_FEW_BLOCKS = 2
_GRAPHS_NAMED = 256
_HANDOVERS_SOUGHT = 32


def find_holders(
    run: int, survey: Survey, fixtures: Mapping[str, object], pools: Iterable[Pool]
) -> None:
    library = _library.library()
    wanted, filling = _sites_of(run, b"heap"), _sites_of(run, b"touched")
    at_work = compilers.at_work([site.stack for site in wanted.values()])
    growths = {pool: library.leakloop_python_gauge_growth(run, _name(pool)) for pool in pools}
    growths = {pool: growth for pool, growth in growths.items() if growth > 0}
    # A compiler's machine code lies in mappings, often made on a thread of its own.
    for compiler in at_work:
        _put_down_to(compiler, run, b"mmap", _sites_of(run, b"mmap"))
        _put_down_to(compiler, run, b"touched", filling)
    starts = {place: library.leakloop_python_reserve(site.stack) for place, site in filling.items()}
    reserves = {place: start for place, start in starts.items() if start}
    if not wanted and not growths and not reserves:
        return

    search = _Search(survey, fixtures)
    in_pools = [
        (pool, site)
        for pool, growth in growths.items()
        for site in arrays.growing_sites(search.arrays_of(pool), pool, growth, survey.facts)
    ]
    in_pools.sort(key=lambda each: -each[1].bytes_per_iteration)
    first_in_pools = len(wanted)
    search.run(run, [site for _, site in in_pools], first_in_pools, list(reserves.values()))

    for place, site in list(wanted.items()):
        if holder := _holder_of_site(search, place, site, at_work):
            library.leakloop_python_set_holder(run, b"heap", place, _laid_out(run, holder))
            del wanted[place]
    for compiler in at_work:
        _put_down_to(compiler, run, b"heap", wanted)
    # The native search comes later, and may find these to be lost objects.
    for place in list(wanted)[: 0 if survey.is_narrow else _HANDOVERS_SOUGHT]:
        if found := receivers.handover_of(search.sources, wanted[place].stack):
            words = _library.encode(found[1])
            library.leakloop_python_set_receiver(run, place, found[0].as_stack(run), words)
    for place, path in zip(reserves, search.of_reserves, strict=True):
        if path:
            holder = reachable.of_reserve(Path.of(path))
            library.leakloop_python_set_holder(run, b"touched", place, _laid_out(run, holder))
    for number, (pool, blamed) in enumerate(in_pools, first_in_pools):
        holder = search.describe(number, blamed.size, blamed.stack, is_one_block=True)
        rates = blamed.bytes_per_iteration, blamed.arrays_per_iteration
        library.leakloop_python_blame_gauge(
            run, _name(pool), blamed.stack, *rates, holder and _laid_out(run, holder)
        )


@dataclasses.dataclass(frozen=True)
class _Site:
    stack: int
    size: int
    blocks: int


def _sites_of(run: int, meter: bytes) -> dict[int, _Site]:
    """By their places."""
    sites: dict[int, _Site] = {}
    held = (ctypes.c_int64 * 2)()
    while stack := _library.library().leakloop_python_site(run, meter, len(sites), held):
        sites[len(sites)] = _Site(stack, *held)
    return sites


def _put_down_to(compiler: Compiler, run: int, meter: bytes, wanted: dict[int, _Site]) -> None:
    holder = _laid_out(run, compiler.holder)
    for place in [each for each, site in wanted.items() if compiler.has_made(site.stack)]:
        _library.library().leakloop_python_set_holder(run, meter, place, holder)
        del wanted[place]


def _name(pool: Pool) -> bytes:
    return _library.encode(pool.name)


def _holder_of_site(
    search: "_Search", place: int, site: _Site, at_work: list[Compiler]
) -> Holder | None:
    holder = search.describe(place, site.size, site.stack, site.blocks <= _FEW_BLOCKS)
    if not holder:
        return None
    if site.blocks <= _FEW_BLOCKS and not holder.allocation_stacks:
        holder = dataclasses.replace(holder, allocation_stacks=(site.stack,))
    return next((each.holder for each in at_work if each.outranks(holder)), holder)


class _Search:
    """Tells the library what it cannot see of arrays, and reads its answers."""

    def __init__(self, survey: Survey, fixtures: Mapping[str, object]) -> None:
        self._facts, self._question = survey.facts, question.Question(survey.facts, fixtures)
        self._tensors, known = survey.tensors[:], set(map(id, survey.tensors))
        # The list grows, since asking for a gradient may make its object only now.
        for each in self._tensors:
            gradient = self._question.note_parts(each).get("grad")
            if id(gradient) not in known and _tensors.graph_of(gradient) is not None:
                known.add(id(gradient))
                self._tensors.append(gradient)
        gradients = self._tensors[len(survey.tensors) :]
        graphs = survey.graphs + autograd.growing_graphs(gradients, self._facts)
        graphs.sort(key=lambda each: len(each[1].nodes))
        for rank, (tensor, _) in enumerate(graphs):
            self._question.note(tensor, question.GRAPH, rank < _GRAPHS_NAMED)
        self._graphs = {id(tensor): graph for tensor, graph in graphs}
        self._enough = _ENOUGH_IF_NARROW if survey.is_narrow else _ENOUGH
        self._answers: dict[int, Any] = {}
        self._paths: dict[int, Path] = {}  # Many sites share one.
        self.of_reserves: list[Any] = []
        self.sources = Sources()

    def arrays_of(self, pool: Pool) -> list[object]:
        return self._question.arrays(pool.array_class)

    def run(
        self, run: int, in_pools: list[arrays.ArraySite], first: int, reserves: list[int]
    ) -> None:
        """The sites in pools are numbered from `first` on."""
        for number, site in enumerate(in_pools, first):
            for owner, size in site.owners:
                self._question.note(owner, question.BYTES, size, number)
        for tensor in self._question.arrays("Tensor") if reserves else ():
            if address := _tensors.host_address_of(tensor):
                self._question.note(tensor, question.POINTER, address)
        sites, reached, self.of_reserves, unreached, lost = self._question.search(run, reserves)
        self._answers = {number: rest for number, *rest in sites}
        named = [each for each in sorted(reached, key=lambda each: each[1]) if each[2]]
        self._reachable = reachable.Reachable(
            self._facts,
            self.sources,
            [(Path.of(path), self._graphs[address]) for address, _, path in named],
        )
        held = {address for address, _, _ in reached}
        held |= {part for address in held for part in self._question.parts.get(address, ())}
        self._garbage = Garbage(self._facts, self.sources, lost, set(unreached), held)

    def describe(self, number: int, whole: int, stack: int, is_one_block: bool) -> Holder | None:
        size, held, unreached = self._answers.get(number, (0, None, None))
        if size < max(1, whole * self._enough):
            return None
        if unreached:
            return self._garbage.describe(*map(records, unreached))
        path, below_first, below_last = held
        if id(path) not in self._paths:
            self._paths[id(path)] = Path.of(path)
        return self._reachable.describe(
            self._paths[id(path)], below_first / size, below_last / size, stack, is_one_block
        )


def _laid_out(run: int, holder: Holder) -> object:
    encode = _library.encode
    steps = (_library.HolderStep * len(holder.steps))()
    for laid_out, step in zip(steps, holder.steps, strict=True):
        laid_out.text, laid_out.count = encode(step.text), step.count
        laid_out.symbol = encode(step.symbol) if step.symbol else None
    whole = _library.Holder(
        kind=_library.HOLDER_KINDS.index(holder.kind),
        steps=steps,
        step_count=len(steps),
        text=encode(holder.text),
        hint=encode(holder.hint) if holder.hint else None,
        key=encode(holder.key),
        root=encode(holder.root) if holder.root else None,
        module=encode(holder.module) if holder.module else None,
        bound=holder.bound,
        allocation_stacks=holder.allocation_stacks[-_library.MOST_ALLOCATION_STACKS :],
        fix=holder.fix.as_stack(run) if holder.fix else 0,
        identity=holder.identity,
        **{each: getattr(holder, each, False) for each in _library.HOLDER_FLAGS},
    )
    return ctypes.byref(whole)
