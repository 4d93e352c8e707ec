"""Names the variable, attribute or container that keeps each blamed site's memory.

It runs once, after a conviction, while the library still knows where each block came from.
"""

import collections
import contextlib
import ctypes
import dataclasses
from collections.abc import Iterable, Mapping

from leakloop import _library, _tensors
from leakloop._holders import arrays, compilers, reserves
from leakloop._holders.compilers import Compiler
from leakloop._holders.facts import Holder, LoopFacts
from leakloop._holders.garbage import Garbage
from leakloop._holders.reachable import Reachable
from leakloop._holders.tree import MAX_OBJECTS, Tree
from leakloop._pools.pool import Pool

# A holder is named only if this much of what a site holds is accounted for.
_ENOUGH = 0.5
# With this much of a pool's growth explained, no library is searched for the rest.
_NEARLY_ALL = 0.8
# A block that is replaced by a larger one may be there twice.
_FEW_BLOCKS = 2


def find_holders(
    run: int, facts: LoopFacts, variables: Mapping[str, object], pools: Iterable[Pool]
) -> None:
    """The collector's frozen objects must be thawed."""
    library = _library.library()
    wanted, filling = _sites_of(run, b"heap"), _sites_of(run, b"touched")
    at_work = compilers.at_work([site.stack for site in wanted.values()])
    growths = {pool: library.leakloop_python_gauge_growth(run, _name(pool)) for pool in pools}
    growths = {pool: growth for pool, growth in growths.items() if growth > 0}
    for (
        compiler
    ) in at_work:  # Its machine code lies in mappings, often made on a thread of its own.
        _put_down_to(compiler, run, b"mmap", _sites_of(run, b"mmap"))
        _put_down_to(compiler, run, b"touched", filling)
    if not wanted and not growths and not filling:
        return
    with contextlib.closing(Tree()) as tree:
        _library.know_types_of(tree.everything)
        # The user's own variables come first, and usually spare the walk through every library.
        tree.add_users_roots(variables)
        _Search(run, tree, facts, is_whole=False).explain(wanted, growths, at_work)
        for compiler in at_work:
            _put_down_to(compiler, run, b"heap", wanted)
        _explain_reserves(run, tree, filling)
        if wanted or growths or filling:
            tree.add_other_roots()
            _Search(run, tree, facts, is_whole=True).explain(wanted, growths, at_work)
            _explain_reserves(run, tree, filling)
        if wanted and tree.is_cut_short:
            note = f"the search for Python holders stopped at its limit of {MAX_OBJECTS:,} objects"
            library.leakloop_python_note_on_holders(run, _library.encode(note))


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
    holder = _laid_out(compiler.holder)
    for place in [each for each, site in wanted.items() if compiler.has_made(site.stack)]:
        _library.library().leakloop_python_set_holder(run, meter, place, holder)
        del wanted[place]


def _explain_reserves(run: int, tree: Tree, filling: dict[int, _Site]) -> None:
    """Takes out of `filling` what needs no further search."""
    library = _library.library()
    for place, site in list(filling.items()):
        start = library.leakloop_python_reserve(site.stack)
        holder = reserves.holder_of(tree, start) if start else None
        if holder:
            library.leakloop_python_set_holder(run, b"touched", place, _laid_out(holder))
        if holder or not start:
            del filling[place]


def _name(pool: Pool) -> bytes:
    return _library.encode(pool.name)


class _Search:
    """One pass over the objects that the tree has so far."""

    def __init__(self, run: int, tree: Tree, facts: LoopFacts, is_whole: bool) -> None:
        self._run, self._tree, self._facts, self._is_whole = run, tree, facts, is_whole
        self._reachable, self._garbage = Reachable(tree, facts), Garbage(tree, facts)

    def explain(
        self, wanted: dict[int, _Site], growths: dict[Pool, float], at_work: list[Compiler]
    ) -> None:
        """Takes out of the first two what it has explained."""
        library, graphs = _library.library(), self._reachable.graphs
        first = {id(_tensors.graph_of(self._tree.objects[index])) for index in graphs}
        for place, shares in (_weigh(self._run, self._tree, first) if wanted else {}).items():
            site = wanted.get(place)
            holder = self._describe(shares, site.size, site.blocks <= _FEW_BLOCKS) if site else None
            if site and holder and site.blocks <= _FEW_BLOCKS and not holder.witnesses:
                holder = dataclasses.replace(holder, witnesses=(site.stack,))
            if holder:
                holder = next((each.holder for each in at_work if each.outranks(holder)), holder)
            if holder and (self._is_whole or not holder.is_weak):
                library.leakloop_python_set_holder(self._run, b"heap", place, _laid_out(holder))
                del wanted[place]
        for pool, growth in list(growths.items()):
            sites = list(arrays.growing_sites(self._tree, pool, growth, self._facts))
            explained = sum(site.bytes_per_iteration for site in sites)
            if self._is_whole or explained >= _NEARLY_ALL * growth:
                for blamed in sorted(sites, key=lambda each: -each.bytes_per_iteration):
                    self._blame(pool, blamed)
                del growths[pool]

    def _blame(self, pool: Pool, site: arrays.ArraySite) -> None:
        holder = self._describe(site.shares, site.shares.total(), is_one_block=True)
        _library.library().leakloop_python_blame_gauge(
            self._run,
            _name(pool),
            site.stack,
            site.bytes_per_iteration,
            site.arrays_per_iteration,
            holder and _laid_out(holder),
        )

    def _describe(self, shares: Mapping[int, int], whole: int, is_one_block: bool) -> Holder | None:
        tree, enough = self._tree, max(1, whole * _ENOUGH)
        held = {index: size for index, size in shares.items() if index < tree.reached}
        unreached = {index: size for index, size in shares.items() if index >= tree.reached}
        if sum(held.values()) >= enough:
            return self._reachable.describe(held, is_one_block)
        if sum(unreached.values()) >= enough:
            return self._garbage.describe(unreached)
        return None


def _weigh(run: int, tree: Tree, first: set[int]) -> dict[int, collections.Counter[int]]:
    """For each site, the bytes that each object owns, by its index."""
    layout = tree.layout(first)
    found = ctypes.POINTER(ctypes.c_int64)()
    count = _library.library_with_gil().leakloop_python_weigh(
        run, layout.buffer_info()[0], len(tree.objects), tree.reached, ctypes.byref(found)
    )
    if count < 0:
        raise OSError("memory has run out, or the process may not read its own")
    numbers = found[: 3 * count] if count else []
    by_site: dict[int, collections.Counter[int]] = collections.defaultdict(collections.Counter)
    for index, site, size in zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True):
        by_site[site][index] += size
    return by_site


def _laid_out(holder: Holder) -> object:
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
        expression=encode(holder.expression) if holder.expression else None,
        witnesses=holder.witnesses[-_library.MOST_WITNESSES :],
        identity=holder.identity,
        is_witness_the_store=holder.is_witness_the_store,
        is_weak=holder.is_weak,
        has_descriptors=holder.has_descriptors,
    )
    return ctypes.byref(whole)
