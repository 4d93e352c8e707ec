"""Follows the autograd graphs that were seen growing, to learn whether they are wasted.

One look cannot tell. A graph that backward has released may be an episode's, which is done, or a
sum of losses, which goes on. One that it has not may be waiting for it, or never get it.
"""

import array
import sys
import weakref
from typing import Any

from leakloop import _library
from leakloop._holders import autograd
from leakloop._holders.facts import RECENT_STEPS, LoopFacts
from leakloop._tensors import graph_of

_MOST_FOLLOWED = 8
_MOST_HOOKS = 64

# Each with its tensor, and whether backward has released it.
Graphs = list[tuple[object, autograd.GrowingGraph, bool]]


class _Hook:
    """Lives for as long as any node that it is on."""

    def __init__(self, has_run: list[bool]) -> None:
        self._has_run = has_run

    def __call__(self, _: object) -> None:
        self._has_run[0] = True


def _hook_on(nodes: list[Any], has_run: list[bool]) -> weakref.ref[_Hook]:
    hook = _Hook(has_run)
    for node in nodes:
        node.register_prehook(hook)
    return weakref.ref(hook)


def _newest_number(tensor: object) -> int:
    return autograd.number_of(graph_of(tensor))


def may_hook_nodes() -> bool:
    """Compiled autograd would trace the hooks, and compile once more without them."""
    return not getattr(sys.modules.get("torch._dynamo.config"), "compiled_autograd", False)


class Waiting:
    """Nodes that no backward has been through."""

    def __init__(self, nodes: list[Any]) -> None:
        self._has_run = [False]
        # The root alone may be a side branch of a graph that is used.
        self._hook = _hook_on(nodes[:: 1 + len(nodes) // _MOST_HOOKS], self._has_run)

    @property
    def is_used(self) -> bool:
        return self._has_run[0]

    def is_wasted(self) -> bool | None:
        return None if self._hook() else not self._has_run[0]


class _Spent:
    def __init__(self, tensor: object, graphs: Graphs) -> None:
        root = graph_of(tensor)
        self._hook, self._number = _hook_on([root], [False]), autograd.number_of(root)
        self._tensor = weakref.ref(tensor)
        self._holders = [
            (weakref.ref(each), _newest_number(each))
            for each, graph, _ in graphs
            if root in graph.nodes
        ]

    def is_wasted(self) -> bool | None:
        """Its root must live on beneath a newer node, not just in a loss that is still there."""
        if not self._hook():
            return False
        is_as_it_was = any(_newest_number(each()) == number for each, number in self._holders)
        return (_newest_number(self._tensor()) > self._number or not is_as_it_was) or None


class GraphUse:
    """It keeps no tensor or node alive."""

    def __init__(self) -> None:
        self._first_number = autograd.next_node_number()
        # In an array, since a tuple or an int that is kept would be the program's growth.
        self._numbers = array.array("q", [self._first_number] * (RECENT_STEPS + 1))
        self._makes_graphs = False
        self._followed: list[Waiting | _Spent] = []

    def facts(self, iterations: int, collects: bool) -> LoopFacts:
        return LoopFacts(max(1, iterations), collects, self._first_number, tuple(self._numbers))

    def follow(self, graphs: Graphs) -> None:
        """In place of those before. As own work."""
        self._followed = [
            _Spent(tensor, graphs) if is_spent else Waiting(graph.new_nodes)
            for tensor, graph, is_spent in graphs[:_MOST_FOLLOWED]
            if is_spent or may_hook_nodes()
            if hasattr(graph_of(tensor), "register_prehook")  # From PyTorch 1.13.
        ]

    def end_step(self, run: int) -> None:
        """Tells the library what the step has shown."""
        self._numbers[:-1] = self._numbers[1:]
        self._numbers[-1] = autograd.next_node_number()
        if not self._makes_graphs and self._numbers[-1] != self._first_number:
            self._makes_graphs = True
            _library.library().leakloop_python_note_graphs(run, _library.GRAPHS_MADE)
        if not self._followed:
            return
        answers = {each.is_wasted() for each in self._followed}
        if True in answers or answers == {False}:
            self._followed.clear()
            news = _library.GRAPH_WASTED if True in answers else _library.GRAPHS_USED
            _library.library().leakloop_python_note_graphs(run, news)
