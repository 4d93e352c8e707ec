"""Notices a graph that an optimizer or a module keeps growing from step to step, for nothing.

A test builds its own optimizer and drops it, so repeating the test would never show that.
"""

import collections
import itertools
import sys
import types
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from leakloop import _frames, _tensors, _variables

_FEWEST_GAINS = 3
_MOST_NODES = 200_000
_MOST_ITEMS = 20_000
_MOST_MODULES = 64
_MOST_HOOKED = 256
_DEEPEST = 4


@dataclass
class Trace:
    """What one attribute has held since its graph last failed to grow."""

    name: str
    optimizer: int  # in the order of their first steps
    steps: list[int] = field(default_factory=list)
    nodes: list[int] = field(default_factory=list)
    is_used: bool = False
    is_let_go: bool = False

    def __str__(self) -> str:
        gain = (self.nodes[-1] - self.nodes[0]) / (self.steps[-1] - self.steps[0])
        return (
            f"within one run of the test, `{self.name}` holds an autograd graph that grows by "
            f"{gain:.3g} nodes with each step of an optimizer, and that no backward then uses"
        )

    def has_grown(self) -> bool:
        return len(self.steps) > _FEWEST_GAINS and not (self.is_used or self.is_let_go)

    def note(self, step: int, roots: list[Any]) -> None:
        if self.is_used or self.is_let_go:
            return
        count = _count_nodes(roots)
        if self.nodes and count <= self.nodes[-1] and count < _MOST_NODES:
            self.is_let_go = len(self.nodes) > 1 and count < self.nodes[-1]
            self.steps, self.nodes = [], []
        self.steps.append(step)
        self.nodes.append(count)
        for root in roots[-_MOST_HOOKED:]:
            root.register_prehook(self.note_use)

    def note_use(self, *_: object) -> None:
        self.is_used = True


class Turns:
    """Numbers the optimizers, and the steps of each."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[weakref.ref[object], int]] = {}
        self._steps: list[int] = []

    def take(self, optimizer: object) -> tuple[int, int]:
        reference, number = self._known.get(id(optimizer), (None, 0))
        if reference is None or reference() is not optimizer:
            number = len(self._steps)
            self._known[id(optimizer)] = weakref.ref(optimizer), number
            self._steps.append(0)
        self._steps[number] += 1
        return number, self._steps[number]


class HeldGraphs:
    """It keeps nothing of the test's alive but the owner of a graph that has grown for long."""

    def __init__(self) -> None:
        self._turns = Turns()
        self._traces: dict[int, dict[tuple[int, str], Trace]] = {}
        self._owners: dict[int, object] = {}

    def after_step(self, optimizer: object) -> None:
        number, step = self._turns.take(optimizer)
        # At each of the first 32, and then 16 times while the run doubles.
        if step % (1 << max(0, step.bit_length() - 5)):
            return
        traces = self._traces.setdefault(number, {})
        for owner in (optimizer, *_modules_in_use()):
            for attribute, roots in _graphs_of(owner):
                name = f"{type(owner).__name__}.{attribute}"
                trace = traces.setdefault((id(owner), attribute), Trace(name, number))
                trace.note(step, roots)
                if trace.has_grown():
                    self._owners[id(owner)] = owner

    def growing_for_nothing(self) -> Trace | None:
        """For when the test is over. What it has let go of by then was kept on purpose."""
        owners, self._owners = self._owners, {}
        growing = [
            trace
            for of_one in self._traces.values()
            for (owner, attribute), trace in of_one.items()
            if trace.has_grown()
            and _count_nodes(dict(_graphs_of(owners[owner])).get(attribute, [])) >= trace.nodes[-1]
        ]
        return max(growing, key=lambda each: each.nodes[-1], default=None)


def _attributes(value: object) -> dict[str, object]:
    is_code = issubclass(type(value), type | types.ModuleType | types.FunctionType)
    return {} if is_code else _variables.own_dict(value) or {}


def _is_module(value: object) -> bool:
    return issubclass(type(value), sys.modules["torch"].nn.Module)


def _modules_in_use() -> Iterator[object]:
    """Those that the step's callers have in a variable, an attribute of one, or a container."""
    values: list[object] = []
    frame: types.FrameType | None = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").startswith("_pytest."):
        if not _frames.is_leakloops_file(frame.f_code.co_filename):
            values += _variables.locals_of(frame).values()
            values += [frame.f_globals.get(name) for name in frame.f_code.co_names]
        frame = frame.f_back
    values += [each for value in values for each in _attributes(value).values()]
    for value in values[:]:
        if type(value) in (dict, list, tuple):
            items: Any = value.values() if type(value) is dict else value
            values += itertools.islice(items, _MOST_MODULES)
    pending, seen = list(filter(_is_module, values)), set()
    while pending:
        module = pending.pop()
        if id(module) not in seen:
            seen.add(id(module))
            yield module
            children: Any = _attributes(module).get("_modules", {})
            pending += filter(_is_module, children.values())


def _graphs_of(owner: object) -> Iterator[tuple[str, list[Any]]]:
    attributes = dict(_attributes(owner))
    if _is_module(owner):
        del attributes["_modules"]
        attributes.update(attributes.pop("_buffers"))  # type: ignore[call-overload]
    for name, value in attributes.items():
        graphs = map(_tensors.graph_of, itertools.islice(_tensors_in(value, 0), _MOST_ITEMS))
        if roots := [each for each in graphs if each is not None]:
            yield name, roots


def _tensors_in(value: Any, depth: int) -> Iterator[object]:
    kind = type(value)
    if issubclass(kind, _tensors.tensor_type()):
        yield value
        return
    items: Any = ()
    if issubclass(kind, dict):
        items = dict.values(value)
    elif issubclass(kind, list | tuple) or (kind is collections.deque and value.maxlen is None):
        items = value
    elif kind.__module__ != "builtins" and not _is_module(value):
        items = _attributes(value).values()
    for each in list(itertools.islice(items, _MOST_ITEMS)) if depth < _DEEPEST else ():
        yield from _tensors_in(each, depth + 1)


def _count_nodes(roots: list[Any]) -> int:
    seen: set[object] = set()
    nodes = itertools.chain.from_iterable(_tensors.nodes_from(each, seen) for each in roots)
    return sum(1 for _ in itertools.islice(nodes, _MOST_NODES))
