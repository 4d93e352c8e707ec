#!/usr/bin/env python3
"""Print torch_reference.txt: what PyTorch computes, in float64, for the cases in support/.

The build never runs this. After adding a case, run it with a Python that has PyTorch:

    python suites/engine/torch_reference.py > suites/engine/torch_reference.txt
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch  # type: ignore[import-not-found, unused-ignore]

F = torch.nn.functional
OPTIMIZER_STEPS = 40


class Op(NamedTuple):
    apply: Callable[..., Any]
    shapes: list[tuple[int, ...]]
    positive: bool = False


OPS = {
    "add": Op(torch.add, [(2, 3), (2, 3)]),
    "add/broadcast": Op(torch.add, [(2, 1, 3), (4, 1)]),
    "sub": Op(torch.sub, [(2, 3), (2, 3)]),
    "sub/broadcast": Op(torch.sub, [(3,), (2, 3)]),
    "mul": Op(torch.mul, [(2, 3), (2, 3)]),
    "mul/broadcast": Op(torch.mul, [(2, 3), ()]),
    "mul/same_input": Op(lambda x: x * x, [(2, 3)]),
    "div": Op(torch.div, [(2, 3), (2, 3)], positive=True),
    "div/broadcast": Op(torch.div, [(1, 3), (2, 1)], positive=True),
    "add_scaled": Op(lambda a, b: a + 0.25 * b, [(2, 3), (3,)]),
    "scale": Op(lambda x: -1.5 * x, [(2, 3)]),
    "shift": Op(lambda x: x + 0.75, [(2, 3)]),
    "square": Op(torch.square, [(2, 3)]),
    "sqrt": Op(torch.sqrt, [(2, 3)], positive=True),
    "exp": Op(torch.exp, [(2, 3)]),
    "log": Op(torch.log, [(2, 3)], positive=True),
    "relu": Op(torch.relu, [(2, 3)]),
    "sigmoid": Op(torch.sigmoid, [(2, 3)]),
    "tanh": Op(torch.tanh, [(2, 3)]),
    "gelu": Op(F.gelu, [(2, 3)]),
    "softmax": Op(lambda x: x.softmax(1), [(2, 3, 2)]),
    "log_softmax": Op(lambda x: x.log_softmax(0), [(3, 4)]),
    "sum": Op(torch.sum, [(2, 3)]),
    "mean": Op(torch.mean, [(2, 3)]),
    "sum_dim": Op(lambda x: x.sum(1), [(2, 3, 4)]),
    "mean_dim": Op(lambda x: x.mean(2), [(2, 3, 4)]),
    "reshape": Op(lambda x: x.reshape(3, 1, 2), [(2, 3)]),
    "narrow": Op(lambda x: x.narrow(1, 1, 2), [(2, 4, 2)]),
    "concat": Op(lambda *parts: torch.cat(parts, 1), [(2, 2), (2, 1), (2, 3)]),
    "circular_pad": Op(lambda x: F.pad(x, (2, 1), "circular"), [(1, 2, 4)]),
    "circular_pad/full_wrap": Op(lambda x: F.pad(x.T, (2, 2), "circular").T, [(2, 3)]),
    "matmul": Op(torch.matmul, [(2, 3), (3, 4)]),
    "conv1d": Op(F.conv1d, [(2, 2, 6), (3, 2, 3)]),
    "conv1d/strided": Op(lambda x, w: F.conv1d(x, w, stride=2), [(2, 3, 8), (1, 3, 3)]),
    "mse_loss": Op(F.mse_loss, [(2, 3), (2, 3)]),
    "cross_entropy": Op(lambda x: F.cross_entropy(x, torch.tensor([2, 0, 3])), [(3, 4)]),
}

OPTIONS: dict[str, dict[str, Any]] = {
    "momentum": {"momentum": 0.9},
    "dampening": {"dampening": 0.25},
    "nesterov": {"nesterov": True},
    "centered": {"centered": True},
    "rate_decay": {"lr_decay": 0.05},
    "weight_decay": {"weight_decay": 0.1},
}

# Each optimizer's choices: a case takes one entry from each list.
DECAY = ["", "weight_decay"]
OPTIMIZERS = {
    "SGD": [["", "momentum", "momentum+dampening", "momentum+nesterov"], DECAY],
    "Adam": [DECAY],
    "AdamW": [DECAY],
    "Adagrad": [["", "rate_decay"], DECAY],
    "RMSprop": [["", "centered"], ["", "momentum"], DECAY],
}


def sample(shape: tuple[int, ...], seed: int) -> Any:
    """The numbers of sample_value() in support/samples.c."""
    values = [((i * 37 + seed * 17) % 101 - 50.5) / 40 for i in range(math.prod(shape))]
    return torch.tensor(values, dtype=torch.float64).reshape(shape)


def op_results() -> Iterator[tuple[str, Any]]:
    for name, op in OPS.items():
        inputs = [sample(shape, seed) for seed, shape in enumerate(op.shapes)]
        yield f"op/{name}", op.apply(*(x.abs() + 0.5 if op.positive else x for x in inputs))


def optimize(family: str, options: list[str]) -> Any:
    """The run of optimizer_matches_pytorch in test_optimizers.c."""
    arguments = {key: value for option in options for key, value in OPTIONS[option].items()}
    if family == "AdamW":
        # Its default is not zero, so the case with decay checks that default.
        arguments = {} if options else {"weight_decay": 0}
    parameter = sample((2, 3), 0).requires_grad_()
    optimizer = getattr(torch.optim, family)([parameter], **arguments)
    for step in range(1, OPTIMIZER_STEPS + 1):
        optimizer.zero_grad()
        F.mse_loss(parameter, sample((2, 3), step)).backward()
        optimizer.step()
    return parameter


def optimizer_results() -> Iterator[tuple[str, Any]]:
    for family, choices in OPTIMIZERS.items():
        for chosen in itertools.product(*choices):
            options = [option for entry in chosen if entry for option in entry.split("+")]
            yield (
                f"optim/{family.lower()}/{'+'.join(options) or 'plain'}",
                optimize(family, options),
            )


def main() -> None:
    print(
        f"# Made by torch_reference.py with PyTorch {torch.__version__}: name, rank, dims, values"
    )
    for name, result in itertools.chain(op_results(), optimizer_results()):
        values = (f"{value:.9g}" for value in result.flatten().tolist())
        print(name, result.dim(), *result.shape, *values)


if __name__ == "__main__":
    main()
