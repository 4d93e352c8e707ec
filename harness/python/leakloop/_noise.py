"""Clears away, before each sample, what CPython keeps of its own accord.

Frozen objects that die in the loop would look like a leak. So all are thawed and collected once
growth is suspected, for as long as that finds any, and before counts can flag it. That takes long,
so any other search goes with a collection of the loop's own objects.
"""

import ctypes
import gc

from leakloop._collector import (
    Collector,
    clear_type_cache,
    count_unfrozen,
    is_automatic,
    sweep_if_due,
)
from leakloop._leftovers import Leftovers
from leakloop._library import (
    ALL_OBJECTS,
    GROWING,
    START_UP,
    START_UP_ENDS,
    UNFROZEN_OBJECTS,
    VERDICT_NEAR,
    WINDOW_ENDS,
    as_own_work,
)
from leakloop._line_hook import LineHook
from leakloop._text_files import TextFiles

# With more unfrozen objects than this, a leak of objects would make each collection slower.
_CROWD = 2000
# Unless they are this many times what one iteration leaves, they are only its working set.
_CROWD_GROWTH = 3

# Once frozen objects have died, so many windows in a row must show that no more do.
_THAWS_AFTER_A_FIND = 3


class _Crowd:
    """Decides when the loop's own objects are frozen too."""

    def __init__(self) -> None:
        self._at_first = 0
        self._frozen = 0
        self._is_a_ring = False

    def should_freeze(self) -> bool:
        count = 0 if self._is_a_ring else count_unfrozen()
        self._at_first = self._at_first or count
        if count <= max(_CROWD, _CROWD_GROWTH * self._at_first):
            return False
        self._frozen += count
        self._at_first = 0
        return True

    def note_thaw(self, garbage: int) -> None:
        """Freezing what is about to die would make up a growth."""
        self._is_a_ring |= 0 < self._frozen < 2 * garbage
        self._frozen = self._at_first = 0


class Noise:
    """Leaves the collector as it found it, once closed."""

    def __init__(self, collect: bool) -> None:
        self._may_collect = collect
        self.collects = collect and is_automatic()
        self._was_enabled = gc.isenabled()
        self._collector = Collector()
        self._leftovers = Leftovers(self._collector)
        self._thaws_owed = 0
        self._was_searched = False
        self._thawed_at = ctypes.c_int64()  # 0 for never
        self._crowd = _Crowd()
        self._iterations = ctypes.c_int64(-1)  # An int would be allocated from 257 on.
        self._line_hook: LineHook | None = None
        self._text_files = TextFiles()
        self._text_files.find_among(sweep_if_due())
        gc.collect(1)
        self._collector.begin()
        if not collect:
            gc.disable()

    @property
    def iterations(self) -> int:
        return self._iterations.value

    def clear(self, run: int, occasion: int) -> None:
        self._iterations.value += 1
        self._follow_the_program()
        clear_type_cache()
        if self.collects:
            self._leftovers.collect(run, self.iterations)
        else:
            self._clear_garbage()
        if occasion & GROWING and not self._line_hook:
            as_own_work(self._begin_blame)
        if occasion & (START_UP_ENDS | VERDICT_NEAR):
            self._text_files.find_among(UNFROZEN_OBJECTS)
        if self.collects and self._collector.may_freeze:
            self._tend_frozen(occasion)
        if self._line_hook:
            self._line_hook.begin_iteration()
        if occasion:
            self._clear_garbage()

    def _follow_the_program(self) -> None:
        """Cycles are leaks in a program that has switched the collector off and never calls it."""
        collects = self._may_collect and (self._collector.is_run_by_hand or is_automatic())
        if collects and not self.collects:
            self._thaws_owed = _THAWS_AFTER_A_FIND
        self.collects = collects

    def _begin_blame(self) -> None:
        self._text_files.find_among(ALL_OBJECTS)
        self._line_hook = LineHook(self._clear_free_lists)

    def _tend_frozen(self, occasion: int) -> None:
        # The sooner a frozen ring is found, the less it bends. A search may well come first.
        is_first_due = not self._thawed_at and occasion & GROWING and self.iterations > 2 * START_UP
        if occasion & VERDICT_NEAR or (self._thaws_owed and occasion & WINDOW_ENDS):
            self._collect_frozen(is_whole=True)
        elif is_first_due:
            as_own_work(self.before_inspection)
        elif occasion & START_UP_ENDS or (occasion & GROWING and self._crowd.should_freeze()):
            self._collector.freeze()

    def before_inspection(self) -> None:
        """With the collector off, garbage is what the loop is looking for."""
        self._was_searched = True
        if self.collects and self._thawed_at.value != self.iterations:
            self._collect_frozen(is_whole=not self._thawed_at or self._thaws_owed > 1)

    def _collect_frozen(self, is_whole: bool) -> None:
        if self._line_hook:
            self._line_hook.pause()
        try:
            found = self._collector.collect_all() if is_whole else self._collector.collect_young()
        finally:
            if self._line_hook:
                self._line_hook.begin_iteration()
        self._crowd.note_thaw(found)
        # What the first finds may have been dead before the loop.
        owed = _THAWS_AFTER_A_FIND if self._thawed_at else 1
        self._thaws_owed = owed if found else max(0, self._thaws_owed - is_whole)
        if is_whole:
            self._thawed_at.value = self.iterations

    def _clear_garbage(self) -> None:
        """Only a full collection empties the free lists. With everything frozen, that is all."""
        if not self.collects:
            self._collector.freeze()
        if self.collects or self._collector.may_freeze:
            self._collector.collect()
        else:
            self._collector.collect_without_freeing()

    def _clear_free_lists(self) -> None:
        if gc.isenabled() or not self._was_enabled or not self.collects:
            self._clear_garbage()

    def before_explanation(self) -> None:
        self._was_searched = True
        if self._line_hook:
            self._line_hook.pause()

    def after_pause(self) -> None:
        """The program must not take the search's uncounted blocks from a free list."""
        if self._was_searched:
            self._was_searched = False
            self._clear_garbage()
            self._collector.freeze()  # What the search has left would slow each collection.
            if self._line_hook:
                self._line_hook.begin_iteration()

    def close(self) -> None:
        if self._line_hook:
            self._line_hook.close()
            self._line_hook = None
        self._collector.close()
        self._text_files.restore()
        if not self._may_collect and self._was_enabled:
            gc.enable()
