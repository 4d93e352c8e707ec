"""The one pass over all objects that the searches of a pause share."""

import functools
import sys
from typing import Any

from leakloop import _tensors
from leakloop._holders import autograd
from leakloop._holders.facts import LoopFacts
from leakloop._library import library_with_gil


class Survey:
    """It keeps alive the tensors that require a gradient, and touches no other object. Make it as
    own work, and drop it before the program goes on."""

    def __init__(self, facts: LoopFacts) -> None:
        self.facts = facts
        take, kind = library_with_gil().leakloop_python_survey, _tensors.tensor_type()
        self.tensors: list[Any]
        if getter := getattr(kind, "requires_grad", None):
            with sys.modules["torch"]._C.DisableTorchFunction():
                self.tensors = take(id(kind), id(getter))
        else:
            self.tensors = take(None, None)

    @functools.cached_property
    def graphs(self) -> list[tuple[object, autograd.GrowingGraph]]:
        """Those that grow, each with its tensor."""
        return autograd.growing_graphs(self.tensors, self.facts)
