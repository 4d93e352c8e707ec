"""Makes one step of each round of PyTorch's optimizers."""

import weakref
from collections.abc import Callable
from typing import Any

from leakloop._optimizer_hooks import hear_every_update
from leakloop._watch.steps import steps

# No round has more, unless the program makes a new one for each step and keeps them all.
_MOST_IN_A_ROUND = 1024


class _Rounds:
    """A round ends when an optimizer has its second turn, or when the first of them is gone."""

    def __init__(self) -> None:
        self._first: Callable[[], object] = lambda: None
        self._have_had_turn: set[int] = set()

    def note(self, optimizer: object) -> None:
        turns = self._have_had_turn
        if id(optimizer) in turns or self._first() is None or len(turns) >= _MOST_IN_A_ROUND:
            self._first, self._have_had_turn = weakref.ref(optimizer), {id(optimizer)}
            if not steps.worker:
                steps.take("an optimizer's step")
                steps.exit_if_complete()
        else:
            turns.add(id(optimizer))


def follow(module: Any) -> None:
    hear_every_update(module, _Rounds().note)
