"""Where the steps of this process arrive, however they were found."""

import atexit
import contextlib
import enum
import os
import sys
import threading
from collections.abc import Hashable
from typing import NoReturn

from _leakloop_imports import undisturbed

from leakloop._watch.passes import Passes
from leakloop._watch.session import LIKELY, SURE, TENTATIVE, Session, Worker
from leakloop._watch.shortage import shortage

# No round has more, unless the program makes a new optimizer for each step and keeps them all.
_MOST_IN_A_ROUND = 1024

# Most programs go on to an optimizer's step before they have had so many of a lesser kind.
_FEWEST_UNSURE = 4


class Kind(enum.IntEnum):
    """The first step of a higher kind begins the watch anew, and the lower ones no longer count."""

    PASS = 1
    PARENTS = 2
    BACKWARD = 3
    UPDATE = 4
    NAMED = 5
    BATCH = 6  # of a DataLoader's worker


_CERTAINTY = {Kind.PASS: TENTATIVE, Kind.BACKWARD: LIKELY}


class Rounds:
    """Makes one step of several members' turns. A round ends when one has its second."""

    def __init__(self) -> None:
        self._have_had_turn: set[Hashable] = set()

    def begins_with(self, member: Hashable, must_begin: bool = False) -> bool:
        turns = self._have_had_turn
        begins = must_begin or member in turns or len(turns) % _MOST_IN_A_ROUND == 0
        if begins:
            turns.clear()
        turns.add(member)
        return begins


class Steps:
    def __init__(self) -> None:
        self.source: object = None  # stands for the pass over the data that the last batch is from
        self.are_named = bool(os.environ.get("LEAKLOOP_STEP", "").strip())
        self._session: Session | None = None
        self._parents_session: Session | None = None
        self._sees_exits = False
        self.start_afresh()

    def start_afresh(self) -> None:
        """For a forked child too."""
        self._parents_session = self._session or self._parents_session
        self.worker: Worker | None = None
        self.kind = 0  # the highest so far
        self.passes, self._finders = Passes(), Rounds()
        self._session = None
        self._stepped_on: object = None
        self._waiting = 0  # steps that have come before their watch
        self._is_beginning = self._is_complete = self._was_told_to_exit = False
        self._beginning = threading.RLock()

    def take(self, kind: Kind, words: str) -> None:
        """`words` say what a step is."""
        if kind < self.kind or (self.are_named and kind < Kind.NAMED and kind != Kind.PARENTS):
            return
        # Two frameworks may both tell of one step.
        if not self._finders.begins_with(words, kind > self.kind):
            return
        if kind > Kind.PARENTS:
            self.passes.end_interval()
        if kind > self.kind or not self._session:
            self._begin(kind, words)
        begins_epoch, self._stepped_on = self.source is not self._stepped_on, self.source
        if session := self._session:
            shortage.attend()  # The main thread may only be waiting for this one.
            self._is_complete = session.step(begins_epoch)

    def _begin(self, kind: Kind, words: str) -> None:
        with self._beginning:
            if self._is_beginning or (self._session and kind <= self.kind):
                return
            try:
                self._is_beginning = True
                undisturbed(lambda: self._open(kind, words))
            finally:
                self._is_beginning = False

    def _open(self, kind: Kind, words: str) -> None:
        if kind > self.kind:
            self.passes.end_window()
            if self._session:
                self._session.discard()
            self.kind, self._waiting = kind, 0
            self._session = self.passes.searcher = self._stepped_on = None
        self._waiting += 1
        if kind in _CERTAINTY and self._waiting < _FEWEST_UNSURE:
            return
        if self._parents_session:
            self._parents_session.release()
        self._see_exits()
        worker = self.worker if kind in (Kind.PARENTS, Kind.BATCH) else None
        self._session = Session(words, _CERTAINTY.get(kind, SURE), worker)
        self.passes.searcher = None if worker else self._session.search
        for _ in range(self._waiting - 1):
            self._session.step(False)

    def exit_if_complete(self) -> None:
        """As sys.exit() would, or abruptly where that does not end the program."""
        if not self._is_complete:
            return
        self.end()
        if threading.current_thread() is threading.main_thread() and not self._was_told_to_exit:
            self._was_told_to_exit = True
            raise SystemExit(0)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        os._exit(0)

    def end(self) -> None:
        shortage.before_exit()
        if self._session:
            self.passes.end()
            self._session.end()

    def _see_exits(self) -> None:
        if self._sees_exits:
            return
        atexit.register(self.end)
        leave = os._exit

        # The forked children of multiprocessing leave this way.
        def _exit(status: int) -> NoReturn:
            try:
                steps.end()  # `self` in the closure would lead a search to our own objects.
            finally:
                leave(status)

        os._exit, self._sees_exits = _exit, True


steps = Steps()
os.register_at_fork(after_in_child=steps.start_afresh)
