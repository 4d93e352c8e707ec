"""Finds Keras's steps by its callbacks, which are the same on every backend."""

from typing import Any

from leakloop._watch.hearing import hear
from leakloop._watch.steps import Kind, steps


def _on_training(_place: int) -> None:
    steps.exit_if_complete()
    steps.take(Kind.UPDATE, "a training batch of Keras")


def _on_other(_place: int) -> None:
    steps.exit_if_complete()
    steps.take(Kind.PASS, "a batch of Keras")


def _on_epoch(_place: int) -> None:
    steps.source = object()


def follow(keras: Any) -> None:
    callbacks = getattr(getattr(keras, "callbacks", None), "CallbackList", None)
    if not callbacks or steps.are_named:
        return
    hear(callbacks.on_epoch_begin, _on_epoch)
    for function in (callbacks.on_train_batch_begin, keras.Model.train_on_batch):
        hear(function, _on_training)
    for function in (callbacks.on_test_batch_begin, callbacks.on_predict_batch_begin):
        hear(function, _on_other)
