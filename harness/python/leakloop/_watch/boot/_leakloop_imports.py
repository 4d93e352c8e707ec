"""Hears of the program's imports, and imports the package only when that is needed."""

import _signal  # `signal` would import `enum`.
import _thread
import sys
from _frozen_importlib_external import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Action = Callable[[Any], object]


class _Loader:
    """Stands in for the module's own until that has run."""

    def __init__(self, spec: "Any", actions: "list[Action]") -> None:
        self._spec, self._own, self._actions = spec, spec.loader, actions

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._own, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = self._spec.loader = self._own
        self._own.exec_module(module)
        for action in self._actions:
            action(module)


class _Finder:
    def __init__(self) -> None:
        self.actions: dict[str, list[Action]] = {}
        self.loading_threads: set[int] = set()
        self._first_path = sys.path[:]

    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "Any":
        if _thread.get_ident() in self.loading_threads:
            # The program may have changed sys.path by now, or have a `random.py` of its own.
            is_on_path = path is None and name not in sys.builtin_module_names
            return PathFinder.find_spec(name, self._first_path) if is_on_path else None
        if name not in self.actions:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        for finder in [each for each in later if hasattr(each, "find_spec")]:
            if spec := finder.find_spec(name, path, target):
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec, self.actions[name])  # type: ignore[assignment]
                return spec
        return None


_loaded: "dict[str, Any]" = {}
_finder = _Finder()
sys.meta_path.insert(0, _finder)


def after_import(name: str, action: "Action") -> None:
    if name in sys.modules:
        action(sys.modules[name])
    else:
        _finder.actions.setdefault(name, []).append(action)


def library_function(name: str) -> "Callable[..., object] | None":
    """It keeps the GIL, and takes any object but an int as itself. None without the library."""
    import _ctypes  # All of ctypes would add a fifth to the start of the interpreter.

    class Function(_ctypes.CFuncPtr):
        _flags_ = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_PYTHONAPI

    class Object(_ctypes._SimpleCData):  # type: ignore[type-arg]
        _type_ = "O"

    class Word(_ctypes._SimpleCData):  # type: ignore[type-arg]
        _type_ = "L"

    try:
        function = Function(_ctypes.dlsym(_ctypes.dlopen(""), "leakloop_python_" + name))
    except OSError:
        return None
    return lambda *given: function(
        *[(Word if type(each) is int else Object)(each) for each in given]
    )


def undisturbed(work: "Callable[[], None]") -> None:
    """A handler that raised in the middle of an import could leave the import lock taken."""
    handled = [each for each in _signal.valid_signals() if callable(_signal.getsignal(each))]
    if call := library_function("call_undisturbed"):
        call(work, sum(1 << (each - 1) for each in handled))
    else:
        work()


def load(part: str) -> "Any":
    """A module of leakloop._watch, or None if the library is not in this process."""
    name = "leakloop._watch." + part

    def import_it() -> None:
        try:
            _finder.loading_threads.add(_thread.get_ident())
            __import__(name)
        finally:
            _finder.loading_threads.discard(_thread.get_ident())

    # sys.modules has it while another thread is still half way through it.
    if part not in _loaded and library_function("version"):
        undisturbed(import_it)
        _loaded[part] = sys.modules[name]
    return _loaded.get(part)


def follow_after_import(name: str, part: str) -> None:
    after_import(name, lambda module: (ours := load(part)) and ours.follow(module))


def attend() -> bool:
    """The library calls it; see python_steps.h. Returns whether the parent's steps matter here."""
    if shortage := getattr(sys.modules.get("leakloop._watch.shortage"), "shortage", None):
        shortage.attend()
    return sys.modules["_leakloop_children"].on_allocation() is True
