"""Finds the containers that are filling towards a bound which their own type enforces.

An attribute that merely has the name of a bound proves nothing: a cache that forgets to evict has
one too.
"""

import collections
import contextlib
import functools
import gc
import math
import sys
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from leakloop._library import instances_among

_LRU_CACHE: Any = functools._lru_cache_wrapper

# Module, class, and the attributes for the bound and the items. Any other attribute that has the
# last word in its name is the class's own bookkeeping.
_OWNERS = (
    ("queue", "Queue", "maxsize", "queue", None),
    ("asyncio.queues", "Queue", "_maxsize", "_queue", None),
    ("cachetools", "Cache", "_Cache__maxsize", "_Cache__data", "Cache__"),
)


@dataclass(frozen=True)
class Bounded:
    length: int
    storage: list[object]  # all that only these lead to is within the bound
    beside: list[object]  # apart from what these do


def _of_lru_cache(cache: Any) -> Bounded | None:
    state = cache.cache_info()
    if state.maxsize is None:
        return None
    attributes = vars(cache)
    tables = [each for each in gc.get_referents(cache) if type(each) is dict]
    table = [each for each in tables if each is not attributes and len(each) == state.currsize]
    links = [link for each in table[:1] for link in each.values()]
    return Bounded(state.currsize, [cache, *table[:1], *links], [attributes])


def _of_owner(owner: object, bound: str, items: str, others: str | None) -> Bounded | None:
    attributes = object.__getattribute__(owner, "__dict__")
    if type(attributes[items]) not in (collections.deque, list, dict):
        return None
    if type(attributes[bound]) is not int or attributes[bound] <= 0:
        return None
    storage = [value for name, value in attributes.items() if others and others in name]
    return Bounded(len(attributes[items]), [attributes[items], *storage], [])


def _describe(each: Any, owners: dict[type, Any]) -> Bounded | None:
    if type(each) is _LRU_CACHE:
        return _of_lru_cache(each)
    if issubclass(type(each), collections.deque):
        has_bound = vars(collections.deque)["maxlen"].__get__(each) is not None
        return Bounded(collections.deque.__len__(each), [each], []) if has_bound else None
    with contextlib.suppress(AttributeError, KeyError):  # Another release, or half made.
        return _of_owner(each, *next(owners[kind] for kind in type(each).__mro__ if kind in owners))
    return None


def _bounded_among(objects: list[object]) -> Iterator[tuple[object, Bounded]]:
    owners: dict[type, Any] = {}
    for module, name, *attributes in _OWNERS:
        if isinstance(kind := getattr(sys.modules.get(module), name, None), type):
            owners[kind] = attributes
    for each in instances_among(objects, _LRU_CACHE, collections.deque, *owners):
        if found := _describe(each, owners):
            yield each, found


class Bounds:
    def __init__(self) -> None:
        self._lengths: dict[int, int] = {}
        self._have_filled: set[int] = set()
        self._known: list[weakref.ref[object]] | None = None

    def may_be_filling(self, young: list[object]) -> bool:
        """Spares a walk through all objects, once there has been one."""
        if self._known is None or self._have_filled:
            return True
        found = _bounded_among([*(each() for each in self._known), *young])
        return any(bounded.length > self._lengths.get(id(each), 0) for each, bounded in found)

    def filling(self, objects: list[object], least_cached: int = 1) -> list[Bounded]:
        """Those that have gained items between two calls. In any other, what grows is a single
        item, which no bound limits. A function's cache must have gained `least_cached`."""
        owned = list(_bounded_among(objects))
        self._known = [weakref.ref(each) for each, _ in owned]
        found = {id(each): bounded for each, bounded in owned}
        before, self._lengths = self._lengths, {key: each.length for key, each in found.items()}
        self._have_filled |= {
            id(each)
            for each, bounded in owned
            if bounded.length - before.get(id(each), math.inf)
            >= (least_cached if type(each) is _LRU_CACHE else 1)
        }
        return [each for key, each in found.items() if key in self._have_filled]
