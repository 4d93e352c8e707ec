"""Clears away, before each sample, what CPython keeps of its own accord.

A collection takes a tenth of a second with PyTorch loaded, and microseconds once the objects from
before the loop are frozen. Frozen objects are never collected, though, and those that die in the
loop would look like a leak. So they are thawed and collected before a conviction.
"""

import contextlib
import ctypes
import gc
import sys
from collections.abc import Iterator

from leakloop._error import LeakError
from leakloop._library import GROWING, REHEARSAL, START_UP_ENDS, VERDICT_NEAR, WINDOW_ENDS
from leakloop._line_hook import LineHook
from leakloop._text_files import TextFiles

# With more unfrozen objects than this, a leak of objects would make each collection slower.
_CROWD = 2000

# Once frozen objects have died, so many windows in a row must show that no more do.
_THAWS_AFTER_A_FIND = 3

_clear_type_cache = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache


def _program_has_frozen() -> bool:
    # Python 3.12 counts its immortal objects as frozen, so the count alone does not tell.
    return gc.get_freeze_count() > 0 and not any(each is sys.modules for each in gc.get_objects())


class Noise:
    """Leaves the collector as it found it, once closed."""

    def __init__(self, collect: bool) -> None:
        self._collects = collect
        self._was_enabled = gc.isenabled()
        # There is no way to thaw only some objects.
        self._may_freeze = not _program_has_frozen()
        if not collect and not self._may_freeze:
            raise LeakError("collect=False cannot be used after the program has called gc.freeze()")
        self._thaws_owed = 0
        self._is_crowded = False
        self._is_blaming = False
        self._iterations = ctypes.c_int64(-1)  # An int would be allocated from 257 on.
        self._line_hook: LineHook | None = None
        gc.collect()
        self._text_files = TextFiles()
        self._text_files.find_more()
        if self._may_freeze:
            gc.freeze()
        if not collect:
            gc.disable()

    @property
    def iterations(self) -> int:
        return self._iterations.value

    def clear(self, occasion: int) -> None:
        self._iterations.value += 1
        if occasion & GROWING and not self._is_blaming:
            self._is_blaming = True
            occasion |= VERDICT_NEAR  # The sooner a frozen ring is found, the less it bends.
        if occasion & (START_UP_ENDS | VERDICT_NEAR):
            self._text_files.find_more()
        # Tracing gives each function a table of lines for good. One traced iteration at the start
        # keeps that step out of the series later.
        self._set_line_hook(self._is_blaming or bool(occasion & REHEARSAL))

        _clear_type_cache()
        if self._collects:
            self._collect(occasion)
        else:
            self._clear_free_lists()
        if self._line_hook and self._is_blaming:
            self._line_hook.begin_iteration()

    def _set_line_hook(self, wanted: bool) -> None:
        if wanted and not self._line_hook:
            self._line_hook = LineHook(self._clear_free_lists)
        elif self._line_hook and not wanted:
            self._line_hook.close()
            self._line_hook = None

    def _collect(self, occasion: int) -> None:
        gc.collect()
        if not self._may_freeze:
            return
        if occasion & VERDICT_NEAR or (self._thaws_owed and occasion & WINDOW_ENDS):
            gc.unfreeze()
            self._thaws_owed = _THAWS_AFTER_A_FIND if gc.collect() else max(0, self._thaws_owed - 1)
            gc.freeze()
        elif occasion & START_UP_ENDS or (self._is_crowded and not self._thaws_owed):
            gc.freeze()
        elif occasion & GROWING and occasion & WINDOW_ENDS:
            self._is_crowded = len(gc.get_objects()) > _CROWD

    def _clear_free_lists(self) -> None:
        """Only a full collection does that. With everything frozen, it collects nothing."""
        if not self._collects:
            gc.freeze()
            gc.collect()
        elif gc.isenabled() or not self._was_enabled:
            gc.collect()

    @contextlib.contextmanager
    def at_rest(self) -> Iterator[None]:
        """For after the last sample: every object shows in gc.get_objects(), and none is freed."""
        self._stop()
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()

    def _stop(self) -> None:
        self._set_line_hook(False)
        if self._may_freeze:
            gc.unfreeze()

    def close(self) -> None:
        self._stop()
        self._text_files.restore()
        if not self._collects and self._was_enabled:
            gc.enable()
