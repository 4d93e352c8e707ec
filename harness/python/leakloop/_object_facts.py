"""Tells the inspection of the heap what only Python and PyTorch know; see reachability.h."""

import sys

from leakloop import _library
from leakloop._graph_use import GraphUse
from leakloop._holders import autograd, blocks
from leakloop._holders.survey import Survey
from leakloop._tensors import graph_of

_WAITING_GRAPH, _SPENT_GRAPH, _LOST = 5, 6, 7


def hand_in_facts(survey: Survey, need: int, graph_use: GraphUse) -> None:
    """As own work."""
    tensors = survey.tensors if need >= _library.INSPECTION_NEEDED else []
    facts = [(address, _LOST) for address in _lost_among(tensors)]
    if need >= _library.INSPECTION_OF_GRAPHS:
        graphs = [
            (*each, autograd.is_spent_throughout(each[1], survey.facts)) for each in survey.graphs
        ]
        for tensor, _, is_spent in graphs:
            # A tensor that is updated in place is older than the loop, and hides its graph.
            addresses = id(tensor), *blocks.behind(graph_of(tensor), 1)
            facts += [(each, _SPENT_GRAPH if is_spent else _WAITING_GRAPH) for each in addresses]
        graph_use.follow(graphs)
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
