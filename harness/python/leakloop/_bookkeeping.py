"""Undoes what pytest and unittest record of each run of a test, so that it is not blamed.

The report keeps the output, logs and warnings of the first run. What the test itself can look at,
such as `caplog`, goes back to how the first run found it. pytest has no public way to do most of
this, so anything that a release keeps elsewhere is left alone, and shows as a leak.
"""

import collections
import contextlib
import functools
import os
import shutil
import sys
import unittest
import warnings
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import pytest

from leakloop._mock_records import MockRecords

Reset = Callable[[], object]


def _reach(start: object, *attributes: str) -> Any:
    for attribute in attributes:
        start = getattr(start, attribute, None)
    return start


def _cut_back(items: Any, undo: Callable[[Any], object] | None = None) -> list[Reset]:
    """Later removes what has been appended from now on, the newest first."""
    if not isinstance(items, list | collections.deque):
        return []
    length = len(items)

    def reset() -> None:
        while len(items) > length:
            newest = items.pop()
            if undo:
                undo(newest)

    return [reset]


def _cut_back_log(handler: Any) -> list[Reset]:
    if handler is None:
        return []
    records, length = len(handler.records), handler.stream.tell()

    def reset() -> None:
        # Looked up anew, because caplog.clear() replaces the stream.
        del handler.records[records:]
        if handler.stream.tell() > length:
            handler.stream.seek(length)
            handler.stream.truncate()

    return [reset]


def _undo_patch(field: str, entry: object) -> None:
    undoer = pytest.MonkeyPatch()
    getattr(undoer, field).append(entry)
    undoer.undo()


def _restore_monkeypatch(monkeypatch: Any) -> list[Reset]:
    path = list(sys.path)

    def restore_path() -> None:
        if _reach(monkeypatch, "_savesyspath") is not None:
            sys.path[:] = path

    resets: list[Reset] = [restore_path]
    for field in ("_setattr", "_setitem"):
        resets += _cut_back(_reach(monkeypatch, field), functools.partial(_undo_patch, field))
    return resets


def _restore_mocker(mocker: object) -> list[Reset]:
    def stop(entry: Any) -> None:
        patch = entry[0] if isinstance(entry, tuple) else entry.patch
        if patch:
            patch.stop()

    before_3_13 = _cut_back(_reach(mocker, "_patches_and_mocks"), stop)
    return before_3_13 + _cut_back(_reach(mocker, "_mock_cache", "cache"), stop)


def _restore_fixtures(fixtures: dict[str, Any]) -> list[Reset]:
    resets = _restore_mocker(fixtures.get("mocker"))
    resets += _cut_back(_reach(fixtures.get("recwarn"), "list"))
    if "monkeypatch" in fixtures:
        resets += _restore_monkeypatch(fixtures["monkeypatch"])
    return resets


def _recorded_warnings() -> object:
    """The innermost catch_warnings(record=True) shows a warning by appending it to its list."""
    if getattr(sys.flags, "context_aware_warnings", False):
        return _reach(_reach(warnings, "_get_context")(), "log")
    return _reach(warnings, "_showwarnmsg_impl", "__self__")


def _paths_under(folder: Path) -> set[str]:
    return {
        os.path.join(parent, name)
        for parent, folders, files in os.walk(folder)
        for name in folders + files
    }


class Bookkeeping:
    """Make it before the test's first run."""

    def __init__(self, item: pytest.Function) -> None:
        self._item = item
        self._fixtures: dict[str, Any] = item.funcargs
        self._logging = item.config.pluginmanager.getplugin("logging-plugin")
        self._capture = item.config.pluginmanager.getplugin("capturemanager")
        self._case = item.instance if isinstance(item.instance, unittest.TestCase) else None
        folder = self._fixtures.get("tmp_path")
        self._tmp_path = folder if isinstance(folder, Path) else None
        self._tmp_paths = _paths_under(self._tmp_path) if self._tmp_path else set()
        self._is_emptying = False
        self._resets = _cut_back(_reach(self._case, "_cleanups"), self._clean_up)
        self._resets += _cut_back_log(_reach(self._logging, "caplog_handler"))
        self._resets += _restore_fixtures(self._fixtures)
        # Or a warning would not be shown again, and each new text of one would be remembered.
        self._resets.append(getattr(warnings, "_filters_mutated", lambda: None))
        self._requested = set(self._fixtures)

    def _fetched_by_the_body(self) -> dict[str, Any]:
        active = _reach(self._item, "_request", "_fixture_defs") or {}
        return {
            name: definition.cached_result[0]
            for name, definition in active.items()
            if name not in self._requested and definition.cached_result
        }

    def _clean_up(self, cleanup: Any) -> None:
        function, arguments, keywords = cleanup
        _reach(self._case, "_callCleanup")(function, *arguments, **keywords)

    def _what_the_report_keeps(self) -> list[Reset]:
        item = self._item
        finalizers = _reach(item.session, "_setupstate", "stack").get(item, [None])[0]
        resets = _cut_back(finalizers, lambda finalizer: finalizer())
        # Those that a fixture adds when the test calls it.
        for each in _reach(item, "_request", "_fixture_defs").values():
            if each.scope == "function":
                resets += _cut_back(each._finalizers, lambda finalizer: finalizer())
        for items in (item.user_properties, item.own_markers, _recorded_warnings()):
            resets += _cut_back(items)
        for kept in _reach(item.config.stash, "_storage").values():
            # The queues of unraisable and thread exceptions, and the JUnit file's properties.
            is_queue = isinstance(kept, collections.deque)
            resets += _cut_back(kept if is_queue else _reach(kept, "global_properties"))
        resets += _cut_back_log(_reach(self._logging, "report_handler"))
        if self._capture:
            self._set_output_aside()
            resets.append(self._discard_output)
        return resets + _cut_back(_reach(item, "_report_sections"))

    def _take_output(self) -> tuple[Any, Any]:
        fixture = _reach(self._capture, "_capture_fixture")
        unread = fixture.readouterr() if fixture else None
        return unread, self._capture.read_global_capture()

    def _has_output(self) -> bool:
        """Asking is far quicker than taking it."""
        streams = _reach(self._capture, "_global_capturing")
        files = [_reach(streams, name, "tmpfile") for name in ("out", "err")]
        return bool(_reach(self._capture, "_capture_fixture")) or any(
            each is None or each.buffer.tell() for each in files
        )

    def _discard_output(self) -> None:
        if self._has_output():
            self._take_output()

    def _set_output_aside(self) -> None:
        for output in filter(None, self._take_output() if self._has_output() else ()):
            for stream, text in zip(("stdout", "stderr"), output, strict=True):
                shown = text.decode(errors="replace") if isinstance(text, bytes) else text
                self._item.add_report_section("call", stream, shown)

    @contextlib.contextmanager
    def repeating(self) -> Iterator[None]:
        """Open it after the first run. Subtests then stop reporting, and a failing one raises."""
        self._resets += _restore_fixtures(self._fetched_by_the_body())
        self._resets += self._what_the_report_keeps()
        with pytest.MonkeyPatch.context() as patches:
            self._resets.append(MockRecords(patches).reset)
            for owner, method in (
                (self._case, "subTest"),
                (self._fixtures.get("subtests"), "test"),
            ):
                if hasattr(owner, method):
                    patches.setattr(owner, method, lambda *_, **__: contextlib.nullcontext())
            yield

    def reset(self) -> None:
        for reset in self._resets:
            reset()

    def start_emptying_tmp_path(self) -> bool:
        """Has reset() remove what the test adds to `tmp_path`. False if that is nothing new."""
        folder = self._tmp_path
        if not folder or self._is_emptying or _paths_under(folder) <= self._tmp_paths:
            return False
        self._is_emptying = True
        self._resets.append(functools.partial(self.empty_tmp_path, self._tmp_paths))
        self.reset()
        return True

    def empty_tmp_path(self, kept: Collection[str] = ()) -> None:
        paths = _paths_under(self._tmp_path) if self._tmp_path else set()
        for path in sorted(paths.difference(kept), reverse=True):
            is_folder = os.path.isdir(path) and not os.path.islink(path)
            (shutil.rmtree if is_folder else os.unlink)(path)
