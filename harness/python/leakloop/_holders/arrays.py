"""Blames the growth of a device's pool on the lines that made its arrays."""

import collections
import dataclasses
from collections.abc import Iterator

from leakloop._holders.facts import LoopFacts
from leakloop._library import library
from leakloop._pools.pool import Pool

# A ring or a batch has arrays from only the last part of the time in which stacks were taken.
_LASTING = 0.5
# A stack with less than this of the pool's growth is not worth naming.
_LEAST = 0.01
# How far the size of one array may be from all that the pool has gained, and still account for it.
_SIZE_TOLERANCE = 2


@dataclasses.dataclass
class ArraySite:
    """The live arrays from one call stack."""

    stack: int
    owners: list[tuple[object, int]]  # for each, what keeps it and its bytes
    sizes_by_birth: collections.Counter[int]
    bytes_per_iteration: float = 0
    arrays_per_iteration: float = 0

    @property
    def size(self) -> int:
        return self.sizes_by_birth.total()


def growing_sites(
    arrays: list[object], pool: Pool, growth: float, facts: LoopFacts
) -> Iterator[ArraySite]:
    """Those that pile arrays up, and then one whose single array grows, if that is what is left."""
    sites = _sites(arrays, pool)
    last = facts.iterations - 1
    first = min((min(site.sizes_by_birth) for site in sites), default=last)
    unexplained, others = growth, []
    for site in sites:
        oldest = min(site.sizes_by_birth)
        if len(site.sizes_by_birth) > 1 and last - oldest >= _LASTING * (last - first):
            # The last iteration's arrays may be on their way out.
            kept = site.sizes_by_birth.total() - site.sizes_by_birth[last]
            site.bytes_per_iteration = kept / (last - oldest)
            site.arrays_per_iteration = len(site.owners) / (last - oldest + 1)
        if site.bytes_per_iteration >= _LEAST * growth:
            unexplained -= site.bytes_per_iteration
            yield site
        else:
            others.append(site)
    gained = unexplained * facts.iterations
    if others and unexplained >= _LASTING * growth:
        site = min(others, key=lambda each: abs(each.size - gained))
        if gained / _SIZE_TOLERANCE <= site.size <= gained * _SIZE_TOLERANCE:
            yield dataclasses.replace(site, bytes_per_iteration=unexplained, arrays_per_iteration=0)


def _sites(arrays: list[object], pool: Pool) -> list[ArraySite]:
    sites: dict[int, ArraySite] = {}
    seen: set[object] = set()
    for each in arrays:
        for address, size in pool.storages_of(each, seen):
            stack = library().leakloop_python_stack(address)
            if stack and address not in seen:
                seen.add(address)
                if stack not in sites:
                    sites[stack] = ArraySite(stack, [], collections.Counter())
                sites[stack].owners.append((each, size))
                sites[stack].sizes_by_birth[library().leakloop_python_birth(address)] += size
    return list(sites.values())
