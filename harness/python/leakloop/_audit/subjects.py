"""What is audited: a class, a factory or an instance, and how source code refers to it."""

import copy
import functools
import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from leakloop._audit.arguments import Parameter, parameters_of

OPTIMIZER, SCHEDULER, METRIC, MODULE = "optimizer", "scheduler", "metric", "module"

_GIVEN_NOTE = "# `subject` and `inputs` are what leakloop.audit() was given."


def scheduler_bases() -> tuple[type, ...]:
    from torch.optim import lr_scheduler

    base = getattr(lr_scheduler, "LRScheduler", lr_scheduler._LRScheduler)
    return base, lr_scheduler.ReduceLROnPlateau


def kind_of(cls: type) -> str | None:
    import torch

    if issubclass(cls, torch.optim.Optimizer):
        return OPTIMIZER
    if issubclass(cls, scheduler_bases()):
        return SCHEDULER
    if all(callable(getattr(cls, each, None)) for each in ("update", "compute")):
        return METRIC
    return MODULE if issubclass(cls, torch.nn.Module | torch.autograd.Function) else None


@dataclass
class Subject:
    kind: str
    cls: Any  # or a function of the inputs
    # It has `spelling` as its name in source code. There is none for an instance.
    factory: Callable[..., object] | None
    spelling: str
    preamble: str
    variables: dict[str, object] = field(default_factory=dict)
    device: str = ""

    @property
    def name(self) -> str:
        return f"{self.cls.__module__}.{self.cls.__qualname__}"

    @functools.cached_property
    def parameters(self) -> list[Parameter]:
        return parameters_of(self.factory) if self.factory else []

    @property
    def has_inputs(self) -> bool:
        return bool(self.variables.get("inputs"))

    @functools.cached_property
    def code_paths(self) -> list[str]:
        """Its package. Of PyTorch only its part, or a cause would lie in `Module.__call__`."""
        parts = self.cls.__module__.split(".")
        package = sys.modules.get(".".join(parts[: 2 if parts[0] == "torch" else 1]))
        paths = list(getattr(package, "__path__", [getattr(package, "__file__", None)]))
        return [each for path in paths if path for each in {path, os.path.realpath(path)}]

    def own_instance(self) -> str:
        """The source of a copy, so that the user's keeps its weights and its state."""
        try:
            copy.deepcopy(self.variables["subject"])
        except Exception:  # It has a lock, say, or a tensor with a graph.
            return "subject"
        return "copy.deepcopy(subject)"


def _import_line(cls: Any) -> str | None:
    """From the shortest path that has it."""
    parts, name = cls.__module__.split("."), cls.__name__
    for module in (".".join(parts[:count]) for count in range(1, len(parts) + 1)):
        if module != "__main__" and vars(sys.modules.get(module, sys)).get(name) is cls:
            return f"from {module} import {name}"
    return None


def _product_of(factory: Callable[..., object]) -> object:
    import torch

    if not any(each.is_required for each in parameters_of(factory)):
        return factory()
    parameters = list(torch.nn.Linear(4, 4).parameters())
    try:
        return factory(parameters)
    except (TypeError, AttributeError):
        return factory(torch.optim.SGD(parameters, lr=0.01))


def subject_of(given: Any, inputs: tuple[object, ...], device: str) -> Subject:
    variables = {"subject": given, "inputs": inputs}
    note = f"import copy\n{_GIVEN_NOTE}"
    inner = given.func if isinstance(given, functools.partial) else given
    if isinstance(inner, type) and (kind := kind_of(inner)):
        if inner is given and (line := _import_line(given)):
            preamble = f"{line}\n{_GIVEN_NOTE}" if inputs else line
            return Subject(kind, given, given, given.__name__, preamble, variables, device)
        return Subject(kind, inner, given, "subject", note, variables, device)
    if kind := kind_of(type(given)):
        return Subject(kind, type(given), None, "subject", note, variables, device)
    if callable(given) and not isinstance(inner, type):
        if inputs and any(each.is_required for each in parameters_of(given)):
            named = inner if inspect.isroutine(inner) else type(inner)
            return Subject(MODULE, named, None, "subject", note, variables, device)
        made = type(_product_of(given))
        if kind := kind_of(made):
            return Subject(kind, made, given, "subject", note, variables, device)
    raise TypeError(
        f"{given!r} is no optimizer, scheduler, metric, module or autograd.Function, and makes none"
    )
