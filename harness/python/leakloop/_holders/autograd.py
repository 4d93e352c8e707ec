"""What PyTorch's tensors and graphs tell about a leak. It never imports torch."""

import bisect
import collections
import itertools
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from leakloop._holders import blocks
from leakloop._holders.facts import RECENT_STEPS, LoopFacts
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
    new_nodes: list[Any]  # from the loop, the nearest first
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
    """None unless each part of the loop, or of its latest steps, has left nodes in the graph."""
    root = graph_of(tensor)
    nodes = list(itertools.islice(nodes_from(root), MAX_NODES)) if root else []
    return _judge(nodes, facts) if nodes else None


def _judge(nodes: list[Any], facts: LoopFacts) -> GrowingGraph | None:
    first, span = facts.first_node_number, next_node_number() - facts.first_node_number
    steps = facts.iterations
    if hasattr(nodes[0], "_sequence_nr") and span > 0:
        new = [node for node in nodes if first <= node._sequence_nr() < _UNNUMBERED]
        parts = {(node._sequence_nr() - first) * _PARTS_OF_LOOP // span for node in new}
        grows = len(parts) >= min(_PARTS_OF_LOOP, facts.iterations)
        if not grows and (recent := of_every_recent_part(new, facts)):
            grows, new, steps = True, recent, RECENT_STEPS
    else:  # An old release, or a graph from another thread, which counts by itself.
        new = nodes
        commonest = collections.Counter(map(type, nodes)).most_common(1)[0][1]
        grows = commonest >= facts.iterations
    is_cut = len(nodes) == MAX_NODES
    if not grows and not is_cut:
        return None
    kinds = list(dict.fromkeys(type(node).__name__ for node in new))
    return GrowingGraph(frozenset(nodes), new, None if is_cut else len(new) / steps, kinds)


def of_every_recent_part(nodes: list[Any], facts: LoopFacts) -> list[Any]:
    """The nodes from the latest steps, if each part of those has left some."""
    starts = facts.recent_node_numbers[: -1 : RECENT_STEPS // _PARTS_OF_LOOP]
    recent = [node for node in nodes if starts[0] <= node._sequence_nr() < _UNNUMBERED]
    parts = {bisect.bisect(starts, node._sequence_nr()) for node in recent}
    return recent if len(parts) == _PARTS_OF_LOOP else []


def number_of(node: Any) -> int:
    """0 for None, and in an old release."""
    number: int = getattr(node, "_sequence_nr", int)()
    return number


def growing_graphs(
    tensors: Iterable[object], facts: LoopFacts
) -> list[tuple[object, GrowingGraph]]:
    """Once it has seen enough nodes, it stops. A graph that still grows has a recent one."""
    found, budget = [], _NODES_IN_ALL
    for each in sorted(tensors, key=lambda each: number_of(graph_of(each)), reverse=True):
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


def is_spent_throughout(graph: GrowingGraph, facts: LoopFacts) -> bool:
    """Whether every part of the loop has left nodes that no backward can go through again."""
    spent = [node for node in graph.nodes if is_spent(node)]
    return bool(spent and _judge(spent, facts))


def holds_itself(tensor: object) -> bool:
    """Whether its .grad leads back to it, or its own node has saved it."""
    gradient = graph_of(parts_of(tensor).get("grad"))
    if gradient and any(getattr(node, "variable", None) is tensor for node in nodes_from(gradient)):
        return True
    return any(saved is tensor for saved in saved_by(graph_of(tensor)))
