"""Hears of the steps of all of PyTorch's optimizers. It never imports torch."""

import sys
from collections.abc import Callable
from typing import Any


def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps torch.compile from tracing it into the program's graph."""
    disable = getattr(sys.modules.get("torch._compile"), "_disable_dynamo", None)
    return disable(function) if disable else function


def after_each_update(module: Any, hear: Callable[[Any], None]) -> list[Any]:
    """`module` is torch.optim.optimizer. Returns the handles, which PyTorch has from 2.0 on.

    A subclass that calls super().step() may run the hooks twice, one pair inside the other.
    """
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
        module.register_optimizer_step_pre_hook(untraced(before)),
        module.register_optimizer_step_post_hook(untraced(after)),
    ]
