"""The leaks of docs/fixes.md, or with the argument "fixed" their cures.

leakloop run --quick --patience 8 -- python common_leaks.py [fixed]
"""

import sys
from collections.abc import Callable

import leakloop
import torch

Step = Callable[[], object]
FIXED = sys.argv[1:] == ["fixed"]
model = torch.nn.Linear(16, 16)


def forward() -> torch.Tensor:
    return model(torch.randn(8, 16)).square().mean()


def running_total() -> Step:
    total = torch.zeros(())

    def step() -> None:
        nonlocal total
        loss = forward()
        loss.backward()
        if FIXED:
            total += loss.detach()
        else:
            total += loss

    return step


def kept_outputs() -> Step:
    outputs: list[object] = []

    def step() -> None:
        loss = forward()
        if FIXED:
            outputs[:] = [loss.item()]
        else:
            outputs.append(loss)

    return step


def hidden_state() -> Step:
    cell, hidden = torch.nn.GRUCell(16, 16), torch.zeros(8, 16)

    def step() -> None:
        nonlocal hidden
        hidden = cell(torch.randn(8, 16), hidden)
        if FIXED:
            hidden = hidden.detach()

    return step


def hooks() -> Step:
    def step() -> None:
        handle = model.register_forward_hook(lambda *_: None)
        forward()
        if FIXED:
            handle.remove()

    return step


def second_order() -> Step:
    def step() -> None:
        weights = torch.randn(16, requires_grad=True)
        loss = weights.pow(3).sum()
        if FIXED:
            torch.autograd.grad(loss, weights, create_graph=True)
        else:
            loss.backward(create_graph=True)

    return step


for make in running_total, kept_outputs, hidden_state, hooks, second_order:
    step = make()
    try:
        for _ in leakloop.loop(make.__name__):
            step()
    except leakloop.LeakError as error:
        print(error)
