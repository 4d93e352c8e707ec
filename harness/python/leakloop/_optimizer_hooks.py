"""Hears of the steps of all of PyTorch's optimizers, from its 2.0 on. It never imports torch."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

_Hook = Callable[..., None]


def _register(
    module: Any, hear: Callable[[Any], None], wrap: Callable[[_Hook], _Hook]
) -> list[Any]:
    """A subclass that calls super().step() may run the hooks twice, one pair inside the other."""
    if not hasattr(module, "register_optimizer_step_post_hook"):
        return []
    has_begun: set[int] = set()

    def before(optimizer: object, *_: object) -> None:
        has_begun.add(id(optimizer))

    def after(optimizer: object, *_: object) -> None:
        if id(optimizer) in has_begun:
            has_begun.discard(id(optimizer))
            hear(optimizer)

    return [
        module.register_optimizer_step_pre_hook(wrap(before)),
        module.register_optimizer_step_post_hook(wrap(after)),
    ]


def _outside_graph(hook: _Hook) -> _Hook:
    disable = getattr(sys.modules.get("torch._compile"), "_disable_dynamo", None)
    return disable(hook) if disable else hook


def _unless_compiled(hook: _Hook) -> _Hook:
    is_compiling = getattr(sys.modules.get("torch.compiler"), "is_compiling", bool)

    def eager(*arguments: object) -> None:
        if not is_compiling():
            hook(*arguments)

    return eager


def hear_every_update(module: Any, hear: Callable[[Any], None]) -> None:
    """`module` is torch.optim.optimizer. torch.compile ends its graph at such a step."""
    _register(module, hear, _outside_graph)


@contextlib.contextmanager
def hearing_eager_updates(hear: Callable[[Any], None]) -> Iterator[None]:
    """A test may count what torch.compile makes, so this leaves no trace there."""
    handles = _register(sys.modules.get("torch.optim.optimizer"), hear, _unless_compiled)
    try:
        yield
    finally:
        for handle in handles:
            handle.remove()
