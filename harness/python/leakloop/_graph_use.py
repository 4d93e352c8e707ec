"""Follows the autograd graphs that were seen growing, to learn whether they are wasted.

One look cannot tell. A graph that backward has released may be an episode's, which is done, or a
sum of losses, which goes on. One that it has not may be waiting for it, or never get it.
"""

import array
import weakref
from typing import Any

from leakloop import _library
from leakloop._holders import autograd
from leakloop._holders.facts import RECENT_STEPS, LoopFacts
from leakloop._tensors import graph_of

_MOST_FOLLOWED = 8
_MOST_HOOKS = 64


class _Hook:
    """Lives for as long as any node that it is on."""

    def __init__(self, use: "GraphUse") -> None:
        self._use = weakref.ref(use)

    def __call__(self, _: object) -> None:
        if use := self._use():
            use.has_run_backward = True


class GraphUse:
    """It keeps no tensor or node alive."""

    def __init__(self) -> None:
        self._first_number = autograd.next_node_number()
        # In an array, since a tuple or an int that is kept would be the program's growth.
        self._numbers = array.array("q", [self._first_number] * (RECENT_STEPS + 1))
        self._makes_graphs = self.has_run_backward = False
        self._waiting: list[weakref.ref[_Hook]] = []
        self._spent: list[tuple[weakref.ref[_Hook], weakref.ref[Any], int]] = []

    def facts(self, iterations: int, collects: bool) -> LoopFacts:
        return LoopFacts(max(1, iterations), collects, self._first_number, tuple(self._numbers))

    def follow(self, graphs: list[tuple[object, autograd.GrowingGraph, bool]]) -> None:
        """Each with its tensor, and whether backward has released it. As own work."""
        self._spent.clear()
        for tensor, graph, is_spent in graphs[:_MOST_FOLLOWED]:
            hook, root = _Hook(self), graph_of(tensor)
            if not hasattr(root, "register_prehook"):  # Before PyTorch 1.13.
                return
            if is_spent:
                root.register_prehook(hook)
                self._spent.append(
                    (weakref.ref(hook), weakref.ref(tensor), autograd.number_of(root))
                )
            elif not self.has_run_backward:
                # The root alone may be a side branch of a graph that is used.
                for node in graph.new_nodes[:: 1 + len(graph.new_nodes) // _MOST_HOOKS]:
                    node.register_prehook(hook)
                self._waiting.append(weakref.ref(hook))

    def _is_wasted(self) -> bool:
        goes_on = any(
            hook() and autograd.number_of(graph_of(tensor())) != number
            for hook, tensor, number in self._spent
        )
        is_dropped = bool(self._waiting) and not any(hook() for hook in self._waiting)
        return goes_on or (is_dropped and not self.has_run_backward)

    def end_step(self, run: int) -> None:
        """Tells the library what the step has shown."""
        self._numbers[:-1] = self._numbers[1:]
        self._numbers[-1] = autograd.next_node_number()
        if not self._makes_graphs and self._numbers[-1] != self._first_number:
            self._makes_graphs = True
            _library.library().leakloop_python_note_graphs(run, False)
        if (self._spent or self._waiting) and self._is_wasted():
            self._spent.clear()
            self._waiting.clear()
            _library.library().leakloop_python_note_graphs(run, True)
