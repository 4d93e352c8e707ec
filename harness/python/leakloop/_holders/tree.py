"""Every Python object, by its shortest path from a variable.

Nothing here runs the program's code: no property, __getattr__, __hash__ or __repr__.
"""

import array
import gc
import sys
import threading
import types
from collections.abc import Iterable, Iterator, Mapping, Set

from leakloop import _frames, _tensors
from leakloop._collector import all_objects
from leakloop._holders import naming

MAX_OBJECTS = 3_000_000
ROOT = -1

# These have no storage but their own block, which may be smaller than their type says.
_SELF_CONTAINED = (str, bytes, int, float)


def _namespace(module: object) -> dict[str, object]:
    """vars() would wake a lazy module."""
    is_module = issubclass(type(module), types.ModuleType)
    return object.__getattribute__(module, "__dict__") or {} if is_module else {}


def _is_users(namespace: Mapping[str, object]) -> bool:
    file = namespace.get("__file__")
    if namespace.get("__name__") == "__main__" and file is None:
        return True
    return isinstance(file, str) and _frames.is_users_file(file)


def _running_frames() -> Iterator[types.FrameType]:
    """Those of this thread first."""
    by_thread = sys._current_frames()
    for thread in sorted(by_thread, key=lambda each: each != threading.get_ident()):
        frame: types.FrameType | None = by_thread[thread]
        while frame:
            if not _frames.is_leakloops_file(frame.f_code.co_filename):
                yield frame
            frame = frame.f_back


class Tree:
    """The first `reached` objects have a path. The rest are those that the collector knows of."""

    def __init__(self) -> None:
        self.everything = all_objects()  # before the search has made any of its own
        self.objects: list[object] = []
        self.parents = array.array("q")
        self.variables: dict[int, tuple[str, str]] = {}  # a root's name, and where it is
        self.reached = 0
        self.is_cut_short = False
        self._frames = list(_running_frames())
        self._namespaces = [_namespace(each) for each in list(sys.modules.values())]
        self._namespaces += [frame.f_globals for frame in self._frames]
        # A module's variables are roots, so no path needs to lead through a module.
        self.seen = {id(each) for each in (*self._namespaces, *self._frames, sys.modules)}
        self.seen |= {id(each) for each in list(sys.modules.values())}
        # Ways that a person would take only if there were no other, each with its parent.
        self._through_methods: list[tuple[object, int]] = []
        self._through_classes: list[tuple[object, int]] = []

    def close(self) -> None:
        """The tree is among its own objects, and would hold them all until the next collection."""
        vars(self).clear()

    def add_users_roots(self, fixtures: Mapping[str, object]) -> None:
        self._add_variables(fixtures, "the test's fixtures")
        self._add_roots(of_user=True)
        self._walk()
        self._walk_on(self._through_methods)

    def add_other_roots(self) -> None:
        self._add_roots(of_user=False)
        self._walk()
        while self._through_methods or self._through_classes:
            self._walk_on(self._through_methods or self._through_classes)
        if not self.is_cut_short:
            self.objects += [each for each in self.everything if id(each) not in self.seen]

    def _add_roots(self, of_user: bool) -> None:
        for frame in self._frames:
            code = frame.f_code
            if _frames.is_users_file(code.co_filename) == of_user:
                self._add_variables(naming.locals_of(frame), f"{code.co_name}()")
        for namespace in {id(each): each for each in self._namespaces}.values():
            if _is_users(namespace) == of_user:
                self._add_variables(namespace, f"module {namespace.get('__name__')}")

    def _add_variables(self, variables: Mapping[str, object], place: str) -> None:
        for name, value in list(variables.items()):
            # pytest's `request` leads everywhere, and never by the way that a person would go.
            is_runners = str(type(value).__module__).startswith("_pytest.")
            if not is_runners and self._add(value, ROOT):
                self.variables[len(self.objects) - 1] = (str(name), place)

    def _add(self, value: object, parent: int) -> bool:
        if id(value) in self.seen:
            return False
        self.seen.add(id(value))
        self.objects.append(value)
        self.parents.append(parent)
        return True

    def _walk_on(self, put_off: list[tuple[object, int]]) -> None:
        while put_off:
            for each, parent in put_off:
                self._add(each, parent)
            put_off.clear()
            self._walk()

    def _walk(self) -> None:
        objects, tensor_type = self.objects, _tensors.tensor_type()
        while self.reached < len(objects) < MAX_OBJECTS:
            index, holder = self.reached, objects[self.reached]
            self.reached += 1
            children: Iterable[object] = gc.get_referents(holder)
            if issubclass(type(holder), tensor_type):
                children = [*children, *_tensors.parts_of(holder).values()]
            for child in children:
                if id(child) in self.seen:
                    continue
                if child is type(holder):
                    self._through_classes.append((child, index))
                elif type(holder) is types.MethodType or type(holder) is types.BuiltinMethodType:
                    self._through_methods.append((child, index))
                else:
                    self._add(child, index)
        self.is_cut_short |= self.reached < len(objects)
        self.reached = len(objects)

    def path_to(self, index: int) -> list[int]:
        path = [index]
        while self.parents[path[-1]] != ROOT:
            path.append(self.parents[path[-1]])
        return path[::-1]

    def layout(self, first: Set[int]) -> "array.array[int]":
        """The objects as binding.h has them. Those whose ids are in `first` go first, and then
        containers, whose fields are exact."""
        known: dict[int, tuple[int, int]] = {}
        laid_out = array.array("Q")
        for each in self.objects:
            kind = type(each)
            if id(kind) not in known:
                size = 0 if issubclass(kind, _SELF_CONTAINED) else kind.__basicsize__
                known[id(kind)] = size, 1 if issubclass(kind, naming.CONTAINERS) else 2
            size, turn = known[id(kind)]
            laid_out.extend((id(each), size, 0 if id(each) in first else turn))
        return laid_out
