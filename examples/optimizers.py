"""An optimizer that leaks only with both momentum and weight decay.

leakloop audit examples.optimizers
"""

from collections.abc import Iterable

import torch


class Heavy(torch.optim.Optimizer):  # type: ignore[misc]
    def __init__(
        self, params: Iterable[torch.Tensor], momentum: float = 0, weight_decay: float = 0
    ) -> None:
        super().__init__(params, {"momentum": momentum, "weight_decay": weight_decay})

    def step(self) -> None:
        for group in self.param_groups:
            for weight in group["params"]:
                change, state = weight.grad.detach(), self.state[weight]
                if group["weight_decay"]:
                    change = change + group["weight_decay"] * weight
                if group["momentum"]:
                    change = state["speed"] = group["momentum"] * state.get("speed", 0) + change
                weight.data.sub_(change.detach(), alpha=0.01)
