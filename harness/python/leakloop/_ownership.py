"""Tells, by reference counts, which of the loop's objects nothing but some containers keeps.

A search for pointers cannot: stale ones make up to half of all small objects look held.
"""

import collections
import gc
import sys

from leakloop._library import library


def references(objects: list[object]) -> list[int]:
    """Less those that the list and the asking add."""
    objects.append(object())
    counts = list(map(sys.getrefcount, objects))
    objects.pop()
    return [count - counts[-1] for count in counts[:-1]]


def _born_behind(containers: list[object]) -> tuple[list[object], collections.Counter[int]]:
    """Also gives how often each is referred to by the containers or by the others."""
    birth, skipped = library().leakloop_python_birth, set(map(id, containers))
    found: list[object] = []
    inner: collections.Counter[int] = collections.Counter()
    newest = containers
    while newest:
        known = len(found)
        for each in gc.get_referents(*newest):
            if id(each) in inner or (id(each) not in skipped and birth(id(each))):
                found += [each] * (id(each) not in inner)
                inner[id(each)] += 1
        newest = found[known:]
    return found, inner


def split_by_owner(containers: list[object]) -> tuple[list[int], list[int]]:
    """The addresses of the objects behind them that only they keep, and of the others."""
    found, inner = _born_behind(containers)
    counts = references(found)
    newest = [each for each, count in zip(found, counts, strict=True) if count > inner[id(each)]]
    shared = set(map(id, newest))
    while newest:
        behind = {id(each): each for each in gc.get_referents(*newest) if id(each) in inner}
        newest = [each for key, each in behind.items() if key not in shared]
        shared.update(behind)
    return [key for key in inner if key not in shared], list(shared)
