"""An ordinary test suite, one of whose tests leaks."""

import torch

model = torch.nn.Linear(16, 1)
predictions = []


def test_loss_is_finite():
    assert model(torch.randn(8, 16)).mean().isfinite()


def test_predictions_are_logged():
    predictions.append(model(torch.randn(8, 16)))
    assert predictions[-1].shape == (8, 1)
