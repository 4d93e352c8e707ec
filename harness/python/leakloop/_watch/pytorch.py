"""Finds PyTorch's steps and passes: its optimizers' updates, backwards, and calls of modules."""

import functools
import sys
import weakref
from collections.abc import Callable
from typing import Any

from leakloop._optimizer_hooks import hear_every_update
from leakloop._watch.hearing import hear
from leakloop._watch.steps import Kind, Rounds, steps


class _Updates:
    """A round also ends when the first of its optimizers is gone."""

    def __init__(self) -> None:
        self._first: Callable[[], object] = lambda: None
        self._rounds = Rounds()

    def note(self, optimizer: object) -> None:
        if self._rounds.begins_with(id(optimizer), self._first() is None):
            self._first = weakref.ref(optimizer)
            steps.take(Kind.UPDATE, "an optimizer's step")
            steps.exit_if_complete()


_backwards = Rounds()


def _on_backward(place: int) -> None:
    _hear_batches()
    steps.passes.end_interval()
    if steps.kind <= Kind.BACKWARD and _backwards.begins_with(place):
        steps.exit_if_complete()
        steps.take(Kind.BACKWARD, "a backward pass")


def _on_pass() -> None:
    if steps.kind <= Kind.PASS:
        _hear_batches()
        steps.exit_if_complete()
        steps.take(Kind.PASS, "a call of a module")
    steps.passes.begin_pass()


@functools.cache
def _hear_batches() -> None:
    """A model may be plain functions. Not from the start, since loading alone is no pass."""
    iterator = getattr(sys.modules.get("torch.utils.data.dataloader"), "_BaseDataLoaderIter", None)
    hear(getattr(iterator, "__next__", None), _on_pass, by_rounds=True)


def follow(torch: Any) -> None:
    if not hasattr(torch, "autograd"):
        return  # The program has a module of that name.
    hear(torch.nn.Module.__call__, _on_pass, by_rounds=True)
    hear(torch.autograd.backward, _on_backward)
    hear(torch.autograd.grad, _on_backward)
    if not steps.are_named:
        hear_every_update(sys.modules.get("torch.optim.optimizer"), _Updates().note)
