"""Tells the inspection of the heap what only Python and PyTorch know; see reachability.h."""

import sys

from leakloop import _library
from leakloop._holders import autograd, blocks
from leakloop._holders.survey import Survey
from leakloop._tensors import graph_of

_SPENT, _LOST = 4, 5


def hand_in_facts(survey: Survey, need: int, is_watch: bool) -> None:
    """As own work."""
    tensors = survey.tensors if need >= _library.INSPECTION_NEEDED else []
    facts = [(address, _LOST) for address in _lost_among(tensors)]
    for tensor, graph in survey.graphs if need >= _library.INSPECTION_OF_GRAPHS else ():
        # A watch can take its verdict back, so there any graph that grows will do.
        if is_watch or autograd.is_kept_for_nothing(graph, survey.facts):
            # A tensor that is updated in place is older than the loop, and hides its graph.
            addresses = id(tensor), *blocks.behind(graph_of(tensor), 1)
            facts += [(address, _SPENT) for address in addresses]
    library = _library.library_with_gil()
    if not all(library.leakloop_python_add_fact(*each) for each in facts):
        raise MemoryError
    keeps_garbage = need >= _library.INSPECTION_NEEDED and not survey.facts.collects
    if keeps_garbage and not library.leakloop_python_add_garbage():
        raise MemoryError


def _lost_among(tensors: list[object]) -> list[int]:
    *counts, of_asking = map(sys.getrefcount, [*tensors, object()])
    # One more reference is that of `tensors`, and one that of the tensor in C++.
    return [
        id(each)
        for each, count in zip(tensors, counts, strict=True)
        if count - of_asking <= 2 and blocks.birth(each) and autograd.holds_itself(each)
    ]
