"""Finds the classes of a package, of a module or of `module:Class`."""

import importlib
import inspect
import pkgutil
import re
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from leakloop._audit import subjects
from leakloop._audit.offline import Download, offline
from leakloop._audit.runner import gist
from leakloop._error import LeakError, quoted

# Importing these would run them. What a private module offers, a public one imports.
_NOT_FOR_IMPORT = re.compile(r"_.*|tests?|test_.*|.*_test|conftest|setup|examples?|scripts?")
_IMPORT_FAULTS = (Exception, SystemExit, Download)

OnFault = Callable[[str, str], None]


def _imported(name: str) -> ModuleType:
    with offline():
        return importlib.import_module(name)


def _modules(module: ModuleType, on_fault: OnFault) -> Iterator[ModuleType]:
    yield module
    for found in pkgutil.iter_modules(getattr(module, "__path__", ())):
        name = f"{module.__name__}.{found.name}"
        if not _NOT_FOR_IMPORT.fullmatch(found.name):
            try:
                inner = _imported(name)
            except _IMPORT_FAULTS as fault:
                on_fault(name, f"it cannot be imported ({gist(fault)})")
            else:
                yield from _modules(inner, on_fault)


def _is_subject(value: object, package: str) -> bool:
    import torch

    return (
        issubclass(type(value), type)
        and isinstance(value, type)
        and value.__module__.partition(".")[0] == package
        and not value.__name__.startswith("_")
        and not inspect.isabstract(value)
        and value not in (torch.optim.Optimizer, subjects.scheduler_bases()[0])
        and subjects.kind_of(value) not in (None, subjects.MODULE)
    )


def checked(target: str) -> str:
    """A shell completes the name of a package's folder with a slash."""
    target = target.strip().removesuffix("/")
    if not all(part.isidentifier() for part in re.split("[.:]", target)) or target.count(":") > 1:
        raise LeakError(
            f"{quoted(target)} is not a name to import. Write it as in `import my_package.optim`, "
            "and run this in its folder or put that on PYTHONPATH"
        )
    return target


def _classes(target: str, on_fault: OnFault) -> list[Any]:
    name, _, attribute = checked(target).partition(":")
    try:
        module = _imported(name)
        if attribute:
            return [pkgutil.resolve_name(f"{name}:{attribute}")]
    except _IMPORT_FAULTS as fault:
        outer, _, last = name.rpartition(".")
        is_class = outer and not attribute and (last[0].isupper() or last == "py")
        hint = f". Did you mean {outer if last == 'py' else f'{outer}:{last}'}?" if is_class else ""
        raise LeakError(f"{quoted(target)} cannot be imported ({gist(fault)}){hint}") from None
    values = (value for each in _modules(module, on_fault) for value in list(vars(each).values()))
    found = [value for value in values if _is_subject(value, name.partition(".")[0])]
    if not found:
        raise LeakError(
            f"{quoted(target)} has no optimizer, scheduler or metric: no subclass of PyTorch's "
            "Optimizer or LRScheduler, and no class with update() and compute(). For a module or a "
            "loss, call leakloop.audit() with example inputs. For anything else, write a "
            "leakloop.loop()"
        )
    return found


def subjects_of(targets: list[str], device: str, on_fault: OnFault) -> list[subjects.Subject]:
    """In the order of their names. `on_fault` hears of each submodule that cannot be imported."""
    found = dict.fromkeys(each for target in targets for each in _classes(target, on_fault))
    return sorted((subjects.subject_of(each, (), device) for each in found), key=lambda s: s.name)
