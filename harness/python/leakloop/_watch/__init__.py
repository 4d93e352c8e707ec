"""The part of `leakloop watch` that runs in a Python program. It imports no framework."""

import os

from leakloop import _library
from leakloop._watch import loaders, named, optimizers
from leakloop._watch.imports import after_import
from leakloop._watch.steps import steps


def install() -> None:
    if not _library.is_loaded():
        return
    os.register_at_fork(after_in_child=steps.start_afresh)
    after_import("torch.utils.data.dataloader", loaders.follow)
    if name := os.environ.get("LEAKLOOP_STEP", "").strip():
        named.follow(name)
    else:
        after_import("torch.optim.optimizer", optimizers.follow)
