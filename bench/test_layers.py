"""A library's suite, for suite_cost.py. With LEAKS set, the library keeps every model it builds."""

import os

import pytest
import torch
from torch import nn

BUILT = []
LAYERS = {
    "Linear": lambda: nn.Linear(32, 32),
    "LayerNorm": lambda: nn.LayerNorm(32),
    "BatchNorm": lambda: nn.BatchNorm1d(32),
    "GRUCell": lambda: nn.GRUCell(32, 32),
    "PReLU": nn.PReLU,
    "Encoder": lambda: nn.TransformerEncoderLayer(32, 4, 64),
}


def build(layer, depth):
    model = nn.Sequential(*(LAYERS[layer]() for _ in range(depth)))
    if os.environ.get("LEAKS"):
        BUILT.append(model)
    return model


@pytest.mark.parametrize("depth", range(1, 11))
@pytest.mark.parametrize("layer", LAYERS)
def test_gradients_are_finite(layer, depth):
    model = build(layer, depth)
    model(torch.randn(8, 32)).square().mean().backward()
    assert all(each.grad.isfinite().all() for each in model.parameters())
