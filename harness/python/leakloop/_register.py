"""Keeps a loop that is left early from passing.

Python ignores an exception raised while an iterator is dropped. Such a failure waits here for the
pytest plugin to take it, or else it sets the exit status.
"""

import atexit
import contextlib
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Protocol

from leakloop import _library
from leakloop._error import VERDICTS, LeakError, quoted


class Abandonable(Protocol):
    def _abandon(self) -> None: ...


class Register:
    def __init__(self) -> None:
        self.loops_made = self.loops_discarded = 0
        self.excuses_leaks: Callable[[], bool] = bool  # true in a test that is expected to fail
        self.test_thread: int | None = None
        self.variables: Mapping[str, object] = {}
        self.place = ""  # of those, in words
        # By id, because a weak reference is dead by the time that its loop is finalized.
        self._loops: dict[int, tuple[int, weakref.ref[Abandonable]]] = {}
        self._failures: list[LeakError] = []
        self._remarks: list[tuple[str, str]] = []

    def add(self, loop: Abandonable) -> None:
        if self.loops_made == 0:
            atexit.register(self._at_exit)
            os.register_at_fork(after_in_child=self._forget)
            self._watch_threads()
        self._loops = {key: each for key, each in self._loops.items() if each[1]() is not None}
        self._loops[id(loop)] = (self.loops_made, weakref.ref(loop))
        self.loops_made += 1

    def holds(self, loop: Abandonable) -> bool:
        """False for a parent's loop in a forked child."""
        return id(loop) in self._loops

    def add_failure(self, failure: LeakError) -> None:
        self._failures.append(failure)

    def note_raised(self, failure: LeakError) -> None:
        """pytest makes only a warning of what another thread raises."""
        if self.test_thread not in (None, threading.get_ident()):
            self.add_failure(failure)

    def _watch_threads(self) -> None:
        """Nor does an exception that ends a thread change a script's exit status."""
        report = threading.excepthook

        def note_and_report(ending: threading.ExceptHookArgs) -> None:
            if isinstance(ending.exc_value, LeakError) and ending.exc_value not in self._failures:
                self.add_failure(ending.exc_value)
            report(ending)

        threading.excepthook = note_and_report

    def abandon_loops(self, since: int = 0) -> None:
        """Ends those still open that were made once `loops_made` had reached `since`."""
        for number, reference in list(self._loops.values()):
            loop = reference()
            if loop is not None and number >= since:
                loop._abandon()

    def take_failures(self) -> list[LeakError]:
        failures, self._failures = self._failures, []
        return failures

    def note_remarks(self, name: str, remarks: list[str]) -> None:
        """For pytest, which hides the output of a test that passes."""
        if self.test_thread is not None:
            self._remarks += [(quoted(name), remark) for remark in remarks]

    def take_remarks(self) -> list[tuple[str, str]]:
        remarks, self._remarks = self._remarks, []
        return remarks

    @contextlib.contextmanager
    def naming(
        self, variables: Mapping[str, object], place: str = "the test's fixtures"
    ) -> Iterator[None]:
        """Offers a test's fixtures as the places from which a holder's path may start."""
        self.variables, self.place = variables, place
        try:
            yield
        finally:
            self.variables = {}

    def _forget(self) -> None:
        self._loops, self._failures = {}, []

    def _at_exit(self) -> None:
        self.abandon_loops()
        failures, uncaught = self.take_failures(), getattr(sys, "last_value", None)
        is_interactive = hasattr(sys, "ps1") or "pytest" in sys.modules
        if failures:
            for failure in failures:
                print(f"leakloop: {failure}", file=sys.stderr)
            _set_exit_status(failures)
        elif isinstance(uncaught, LeakError) and not is_interactive:
            _set_exit_status([uncaught])


def _set_exit_status(failures: list[LeakError]) -> None:
    statuses = [VERDICTS.index(failure.verdict) for failure in failures]
    try:
        library = _library.library()
        library.leakloop_python_set_exit_status(max(statuses, key=library.leakloop_verdict_rank))
    except LeakError:  # Without the library, loops fail alike, and there is only the abrupt way.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


register = Register()
