"""The one pass over all objects that the searches of a pause share."""

import contextlib
import functools
import sys
from collections.abc import Mapping
from typing import Any

from leakloop import _tensors
from leakloop._holders import autograd
from leakloop._holders.facts import LoopFacts
from leakloop._holders.question import Question
from leakloop._library import library_with_gil


class Survey:
    """It keeps alive the tensors that require a gradient, and touches no other object. Make it as
    own work, and drop it before the program goes on."""

    def __init__(self, facts: LoopFacts, narrow_from: Mapping[str, object] | None = None) -> None:
        """For a narrow search it is given the test's fixtures, and keeps to that search's reach."""
        self.facts, self.is_narrow = facts, narrow_from is not None
        take = library_with_gil().leakloop_python_survey
        kind: Any = _tensors.tensor_type()
        self.tensors: list[Any]
        getter: Any = getattr(kind, "requires_grad", None)
        with sys.modules["torch"]._C.DisableTorchFunction() if getter else contextlib.nullcontext():
            if narrow_from is None:
                self.tensors = take(id(kind), id(getter)) if getter else take(None, None)
            else:
                reached = (
                    Question(facts, narrow_from).arrays("Tensor")
                    if getter and facts.has_made_nodes
                    else []
                )
                self.tensors = [
                    each for each in reached if isinstance(each, kind) and getter.__get__(each)
                ]

    @functools.cached_property
    def graphs(self) -> list[tuple[object, autograd.GrowingGraph]]:
        """Those that grow, each with its tensor."""
        return autograd.growing_graphs(self.tensors, self.facts)
