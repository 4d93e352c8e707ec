"""Where the steps of this process arrive, however they were found."""

import atexit
import contextlib
import os
import sys
import threading
from typing import NoReturn

from _leakloop_imports import undisturbed

from leakloop._watch.session import Session, Worker


class Steps:
    def __init__(self) -> None:
        self.worker: Worker | None = None
        self.source: object = None  # stands for the pass over the data that the last batch is from
        self.interval: object = None  # stands for the time since the last step, once that is asked
        self._stepped_on: object = None
        self._session: Session | None = None
        self._parents_session: Session | None = None
        self._is_beginning = self._is_complete = self._was_told_to_exit = self._sees_exits = False
        self._beginning = threading.RLock()

    def start_afresh(self) -> None:
        """For a forked child."""
        self._parents_session = self._session or self._parents_session
        self.worker = self._session = self._stepped_on = None
        self._is_beginning = self._is_complete = self._was_told_to_exit = False
        self._beginning = threading.RLock()

    def take(self, words: str) -> None:
        """`words` say what a step is."""
        if not self._session:
            self._begin(words)
        begins_epoch, self._stepped_on = self.source is not self._stepped_on, self.source
        self.interval = None
        if self._session:
            self._is_complete = self._session.step(begins_epoch)

    def _begin(self, words: str) -> None:
        with self._beginning:
            if self._session or self._is_beginning:
                return
            try:
                self._is_beginning = True
                undisturbed(lambda: self._open(words))
            finally:
                self._is_beginning = False

    def _open(self, words: str) -> None:
        if self._parents_session:
            self._parents_session.release()
        self._see_exits()
        self._session = Session(words, self.worker)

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
        if self._session:
            self._session.end()

    def _see_exits(self) -> None:
        if self._sees_exits:
            return
        atexit.register(self.end)
        leave = os._exit

        # The forked children of multiprocessing leave this way.
        def _exit(status: int) -> NoReturn:
            try:
                self.end()
            finally:
                leave(status)

        os._exit, self._sees_exits = _exit, True


steps = Steps()
os.register_at_fork(after_in_child=steps.start_afresh)
