"""Tears a test's fixtures down and sets them up again. pytest has no public way to do that."""

import unittest
from collections.abc import Callable, Collection
from typing import Any

import pytest


def _is_undone_between_runs(name: str, definition: Any) -> bool:
    """Bookkeeping sees to these. Those of pytest's with an underscore call the test's set-up."""
    module = getattr(definition.func, "__module__", None) or ""
    return name == "mocker" or (module.startswith("_pytest.") and not name.startswith("_"))


class SetUp:
    """Make it before the test's first run."""

    def __init__(self, item: pytest.Function) -> None:
        self._item = item
        self._request: Any = item._request
        self.definitions: dict[str, Any] = self._request._fixture_defs
        self._case: Any = item.instance if isinstance(item.instance, unittest.TestCase) else None
        self._attributes = set(getattr(item.instance, "__dict__", ()))
        self._added: set[str] = set()  # to the instance, by the test's body
        self.names = {
            name
            for name, each in self.definitions.items()
            if each.scope == "function" and not _is_undone_between_runs(name, each)
        }
        if self._case or (item.instance and self.names):
            self.names.add("self")

    def end_first_run(self) -> None:
        self._added = (
            vars(self._item.instance).keys() - self._attributes if "self" in self.names else set()
        )

    def repeat(self, names: Collection[str], between: Callable[[], object]) -> None:
        """Fixtures that depend on those named are set up again too."""
        __tracebackhide__ = True
        case = self._case if "self" in names else None
        if case:
            self._tear_down(case)
        for name in self._added if "self" in names else ():
            vars(self._item.instance).pop(name, None)
        for name in reversed(list(self.definitions)):
            # A fixture may be built on one of the same name.
            for each in self._request._arg2fixturedefs.get(name, ()) if name in names else ():
                if each.scope == "function" and each.cached_result:
                    each.finish(self._request)
        between()
        self._fill()
        if case:
            case._callSetUp()
            del case._callTearDown

    def _tear_down(self, case: Any) -> None:
        __tracebackhide__ = True
        tear_down = case._callTearDown
        # If setting up fails, unittest must not tear down a second time.
        case._callTearDown = lambda: None
        try:
            tear_down()
        finally:
            while case._cleanups:
                function, arguments, keywords = case._cleanups.pop()
                case._callCleanup(function, *arguments, **keywords)

    def _fill(self) -> None:
        """The finalizers of the first set-up serve this one too, so its own are dropped."""
        __tracebackhide__ = True
        for name in [name for name, each in self.definitions.items() if not each.cached_result]:
            del self.definitions[name]
            self._item.funcargs.pop(name, None)
            getattr(self._request, "_arg2index", {}).pop(name, None)  # pytest 7
        of_item: Any = self._item.session._setupstate.stack[self._item][0]
        lists = [of_item, *(each._finalizers for each in self.definitions.values())]
        lengths = list(map(len, lists))
        try:
            self._request._fillfixtures()
        finally:
            for finalizers, length in zip(lists, lengths, strict=True):
                del finalizers[length:]
