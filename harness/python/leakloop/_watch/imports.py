"""Calls a function once the program has imported a module."""

import importlib.machinery
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

Action = Callable[[Any], None]


class _Loader:
    """Stands in for the module's own until that has run."""

    def __init__(self, spec: Any, action: Action) -> None:
        self._spec, self._own, self._action = spec, spec.loader, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def exec_module(self, module: types.ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._own
        self._own.exec_module(module)
        self._action(module)


class _Finder:
    def __init__(self) -> None:
        self.actions: dict[str, Action] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self.actions:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        for finder in [each for each in later if hasattr(each, "find_spec")]:
            if spec := finder.find_spec(name, path, target):
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec, self.actions[name])  # type: ignore[assignment]
                return spec
        return None


_finder = _Finder()


def after_import(name: str, action: Action) -> None:
    if name in sys.modules:
        action(sys.modules[name])
        return
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    _finder.actions[name] = action
