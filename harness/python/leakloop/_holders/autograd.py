"""What PyTorch's tensors and graphs tell about a leak. It never imports torch."""

import collections
import itertools
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from leakloop._holders import blocks
from leakloop._holders.facts import LoopFacts
from leakloop._tensors import (
    graph_of,
    is_spent,
    nodes_from,
    output_number_of,
    parts_of,
    saved_by,
)

MAX_NODES = 500_000
_NODES_IN_ALL = 300_000
_NODES_OF_A_STEP = 20_000
_KINDS_SHOWN = 3
_PARTS_OF_LOOP = 4
# What AccumulateGrad has in place of a number.
_UNNUMBERED = 2**63


def next_node_number() -> int:
    ask = getattr(sys.modules.get("torch.autograd"), "_get_sequence_nr", None)
    return ask() if ask else 0


@dataclass(frozen=True)
class GrowingGraph:
    nodes: frozenset[Any]
    per_iteration: float | None  # None for a graph too large to count
    kinds: list[str]

    def __str__(self) -> str:
        kinds = ", ".join(self.kinds[:_KINDS_SHOWN] + ["..."] * (len(self.kinds) > _KINDS_SHOWN))
        if self.per_iteration is None:
            return f"an autograd graph that has grown past {MAX_NODES:,} nodes ({kinds})"
        rate = float(f"{self.per_iteration:.2g}") if self.per_iteration < 10 else self.per_iteration
        words = "1 node" if rate == 1 else f"{rate:,.0f} nodes" if rate >= 10 else f"{rate:g} nodes"
        return f"an autograd graph that grows by {words} per iteration ({kinds})"


def growing_graph(tensor: object, facts: LoopFacts) -> GrowingGraph | None:
    """None unless every part of the loop has left nodes in the tensor's graph."""
    root = graph_of(tensor)
    nodes = list(itertools.islice(nodes_from(root), MAX_NODES)) if root else []
    return _judge(nodes, facts) if nodes else None


def _judge(nodes: list[Any], facts: LoopFacts) -> GrowingGraph | None:
    first, span = facts.first_node_number, next_node_number() - facts.first_node_number
    if hasattr(nodes[0], "_sequence_nr") and span > 0:
        new = [node for node in nodes if first <= node._sequence_nr() < _UNNUMBERED]
        parts = {(node._sequence_nr() - first) * _PARTS_OF_LOOP // span for node in new}
        grows = len(parts) >= min(_PARTS_OF_LOOP, facts.iterations)
    else:  # An old release, or a graph from another thread, which counts by itself.
        new = nodes
        commonest = collections.Counter(map(type, nodes)).most_common(1)[0][1]
        grows = commonest >= facts.iterations
    is_cut = len(nodes) == MAX_NODES
    if not grows and not is_cut:
        return None
    kinds = list(dict.fromkeys(type(node).__name__ for node in new))
    return GrowingGraph(frozenset(nodes), None if is_cut else len(new) / facts.iterations, kinds)


def _number_of_newest_node(tensor: object) -> int:
    number: int = getattr(graph_of(tensor), "_sequence_nr", int)()
    return number


def growing_graphs(
    tensors: Iterable[object], facts: LoopFacts
) -> list[tuple[object, GrowingGraph]]:
    """Once it has seen enough nodes, it stops. A graph that still grows has a recent one."""
    found, budget = [], _NODES_IN_ALL
    for each in sorted(tensors, key=_number_of_newest_node, reverse=True):
        nodes = list(itertools.islice(nodes_from(graph_of(each)), MAX_NODES))
        if nodes and (graph := _judge(nodes, facts)):
            found.append((each, graph))
        budget -= len(nodes)
        if budget <= 0:
            break
    return found


def is_carried(tensor: Any) -> bool:
    """Whether its predecessor, the same output of the same call, has gone into its graph."""
    root = graph_of(tensor)
    own = blocks.stack_of_storage(root), output_number_of(tensor)
    return bool(own[0]) and any(
        type(earlier) is type(root) and (blocks.stack_of_storage(earlier), number) == own
        for node in itertools.islice(nodes_from(root), _NODES_OF_A_STEP)
        for earlier, number in node.next_functions
    )


def is_kept_for_nothing(graph: GrowingGraph, facts: LoopFacts) -> bool:
    """Whether every part of the loop has left nodes that no backward can go through again."""
    spent = [node for node in graph.nodes if is_spent(node)]
    return bool(spent and _judge(spent, facts))


def holds_itself(tensor: object) -> bool:
    """Whether its .grad leads back to it, or its own node has saved it."""
    gradient = graph_of(parts_of(tensor).get("grad"))
    if gradient and any(getattr(node, "variable", None) is tensor for node in nodes_from(gradient)):
        return True
    return any(saved is tensor for saved in saved_by(graph_of(tensor)))
