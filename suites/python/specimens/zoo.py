"""A library to audit. Each class that leaks needs one option, two, or one way of calling."""

import torch


class Plain(torch.optim.Optimizer):
    """Args:
    style (str): "gentle" or "eager".
    """

    def __init__(self, params, lr=0.01, momentum=0, weight_decay=0.0, style="gentle"):
        options = {"momentum": momentum, "weight_decay": weight_decay, "style": style}
        super().__init__(params, {"lr": lr, **options})

    def direction(self, weight, group):
        return weight.grad.detach()

    def step(self, closure=None):
        for group in self.param_groups:
            for weight in group["params"]:
                direction, state = self.direction(weight, group), self.state[weight]
                if group["momentum"]:
                    direction = state["b"] = group["momentum"] * state.get("b", 0) + direction
                weight.data.sub_(direction.detach(), alpha=group["lr"])


class Decayed(Plain):
    def direction(self, weight, group):
        if group["weight_decay"]:
            return weight.grad.detach() + group["weight_decay"] * weight
        return weight.grad.detach()


class Eager(Plain):
    def direction(self, weight, group):
        if group["style"] == "eager":
            self.state[weight].setdefault("seen", []).append(weight.detach().clone())
        return weight.grad.detach()


class Curved(Plain):
    def direction(self, weight, group):
        return torch.autograd.grad(weight.grad.sum(), weight, retain_graph=True)[0]


class NeedsKey(Plain):
    def __init__(self, params, key):
        super().__init__(params, lr=key.rate)


class Patient(torch.optim.lr_scheduler.ReduceLROnPlateau):
    total = 0

    def step(self, metrics):
        self.total = self.total + metrics
        super().step(metrics.item())


class Median:
    def __init__(self):
        self.reset()

    def reset(self):
        self.seen = []

    def update(self, predictions, target):
        self.seen.append((predictions - target).detach())

    def compute(self):
        return torch.cat(self.seen).median()


class SquaredError(Median):
    def reset(self):
        self.total = 0

    def update(self, predictions, target):
        self.total = self.total + (predictions - target).square().sum()

    def compute(self):
        return self.total


class Counted(SquaredError):
    def update(self, count: int):
        self.total = self.total + count


class Words(SquaredError):
    """
    >>> metric = Words(separator=" ")
    >>> text = "two words"
    >>> metric.update(text)
    """

    def __init__(self, separator):
        self.separator, self.total = separator, 0

    def update(self, text):
        self.total += len(text.split(self.separator))
