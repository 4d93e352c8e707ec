"""Makes a full collection cheap for the length of a loop, without the program noticing.

A collection takes a tenth of a second with PyTorch loaded, and microseconds once the objects from
before the loop are frozen. They are thawed whenever the program itself collects or lists objects.
"""

import gc
import sys
import time

from leakloop._library import ALL_OBJECTS, YOUNG_OBJECTS, library_with_gil

_OLDEST_GENERATION = 2

# Frozen garbage never meets CPython's own full collections, so it gets some at this share of the
# time.
_SHARE_OF_TIME = 0.05

clear_type_cache = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache


class _Process:
    """What one loop leaves for the next."""

    next_sweep_at = 0.0
    frozen_by_nobody = 0


def count_unfrozen() -> int:
    return int(library_with_gil().leakloop_python_count_unfrozen(None))


def is_automatic() -> bool:
    return gc.isenabled() and gc.get_threshold()[0] > 0


def _program_has_frozen() -> bool:
    count, is_unfrozen = gc.get_freeze_count(), library_with_gil().leakloop_python_count_unfrozen
    # Python 3.12 counts its immortal objects as frozen, so the count alone does not tell.
    if count > _Process.frozen_by_nobody and is_unfrozen(id(sys.modules)):
        _Process.frozen_by_nobody = count
    return count > _Process.frozen_by_nobody


def sweep_if_due() -> int:
    """For before a loop. Returns the generations that have most of what is new since the last."""
    if time.monotonic() < _Process.next_sweep_at:
        return YOUNG_OBJECTS
    began = time.monotonic()
    if _Process.next_sweep_at:  # No loop has frozen anything before the first.
        gc.collect()
    _Process.next_sweep_at = began + (time.monotonic() - began) / _SHARE_OF_TIME
    return ALL_OBJECTS


class Collector:
    """Leaves the collector as it found it, once closed."""

    def __init__(self) -> None:
        # There is no way to thaw only some objects.
        self.may_freeze = not _program_has_frozen()
        self._is_frozen = False
        self._is_watching = False
        self._on_listing = self._thaw
        self.is_run_by_hand = False  # by the program, with the collector switched off

    def begin(self) -> None:
        self.freeze()
        self._watch(True)

    def close(self) -> None:
        self._watch(False)
        self._thaw()

    def freeze(self) -> None:
        if self.may_freeze:
            gc.freeze()
            self._is_frozen = True

    def _thaw(self) -> None:
        if self._is_frozen:
            gc.unfreeze()
            self._is_frozen = False

    def _on_collection(self, phase: str, facts: dict[str, int]) -> None:
        self.is_run_by_hand |= not is_automatic()
        if facts["generation"] == _OLDEST_GENERATION:
            (self._thaw if phase == "start" else self.freeze)()

    def _watch(self, wanted: bool) -> bool:
        """Returns whether it was watching."""
        was_watching = self._is_watching
        if wanted != was_watching:
            self._is_watching = wanted
            library_with_gil().leakloop_python_call_before_listings(
                id(self._on_listing) if wanted and self.may_freeze else None
            )
            if wanted:
                gc.callbacks.append(self._on_collection)
            elif self._on_collection in gc.callbacks:
                gc.callbacks.remove(self._on_collection)
        return was_watching

    def collect(self) -> int:
        """Of what is not frozen. It also empties the free lists."""
        was_watching = self._watch(False)
        found = gc.collect()
        if was_watching and not self._is_frozen:
            self.freeze()
        self._watch(was_watching)
        return found

    def collect_without_freeing(self) -> list[object]:
        """Returns the garbage, whose finalizers have run. It also empties the free lists."""
        flags, first = gc.get_debug(), len(gc.garbage)
        gc.set_debug(flags | gc.DEBUG_SAVEALL)
        try:
            self.collect()
            return gc.garbage[first:]
        finally:
            gc.set_debug(flags)
            del gc.garbage[first:]

    def collect_all(self) -> int:
        self._thaw()
        found = self.collect()
        self.freeze()
        return found

    def collect_young(self) -> int:
        """Of all that the loop has made, frozen or not."""
        if not library_with_gil().leakloop_python_make_garbage_young(None):
            return self.collect_all()
        found = self.collect()
        self.freeze()
        return found
