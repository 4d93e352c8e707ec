"""The runs of one test, each of which must do what the first did."""

import contextlib
import inspect
import unittest
from collections.abc import Callable, Iterator

import pytest

from leakloop._bookkeeping import Bookkeeping
from leakloop._fixture_contents import FixtureContents, Note
from leakloop._loops_taken import loops_taken
from leakloop._randomness import Randomness
from leakloop._set_up import SetUp
from leakloop._stash import TIMEOUT

FAULTS = (Exception, pytest.fail.Exception, pytest.skip.Exception)


class UsedUp(Exception):
    """A run would do nothing."""


class Runs:
    """A test's fixtures are kept from run to run, so that growth in them shows, and it draws new
    random numbers, which may lead to a leak that the first run's did not. Each of those is given up
    only when the test needs it."""

    def __init__(self, item: pytest.Function, body: Callable[[], None], is_marked: bool) -> None:
        self._item, self._body, self._is_marked = item, body, is_marked
        self._bookkeeping, self._set_up = Bookkeeping(item), SetUp(item)
        self._contents = FixtureContents(item, self._set_up)
        self._function = inspect.unwrap(item.function) if self._set_up.names else None
        self._before = self._after = self._randomness()
        self._loops_of_first: set[int] = set()
        self._notes: list[Note] = []
        self._undone: list[Note] = []  # before each run
        self._draws_anew, self._is_rehearsal = True, True
        self._timeout = item.stash.get(TIMEOUT, None)
        self.fresh: set[str] = set()  # the fixtures that are set up for each run
        self.why_fresh = ""

    def _randomness(self) -> Randomness:
        attributes = getattr(self._item.instance, "__dict__", {})
        return Randomness([*self._item.funcargs.values(), *attributes.values()])

    @contextlib.contextmanager
    def first(self) -> Iterator[None]:
        with loops_taken(self._function) as self._loops_of_first:
            yield

    @contextlib.contextmanager
    def later(self) -> Iterator[None]:
        """Afterwards all is as a single run would have left it."""
        self._stop_timer()
        self._after = self._randomness()
        self._set_up.end_first_run()
        # A marked test's fixtures are the state that it is there to check.
        self._notes = [] if self._is_marked else self._contents.notes()
        try:
            with self._bookkeeping.repeating():
                yield
        finally:
            self._after.restore()
            self._leave_notes_of_one_run()
            self._start_timer()

    def _leave_notes_of_one_run(self) -> None:
        for note in self._undone:
            note.leave_as_after_one_run()

    def _start_timer(self) -> None:
        if self._timeout:
            self._item.ihook.pytest_timeout_set_timer(item=self._item, settings=self._timeout)

    def _stop_timer(self) -> None:
        if self._timeout:
            self._item.ihook.pytest_timeout_cancel_timer(item=self._item)

    def _run_once(self) -> None:
        __tracebackhide__ = True
        self._start_timer()
        try:
            if self.fresh:
                self._leave_notes_of_one_run()
                is_all = self.fresh == self._set_up.names
                self._set_up.repeat(
                    self.fresh, self._bookkeeping.empty_tmp_path if is_all else bool
                )
            for note in self._undone:
                note.undo()
            if not self._draws_anew:
                self._before.restore()
            self._body()
        finally:
            self._stop_timer()
            self._bookkeeping.reset()

    def run_like_first(self) -> None:
        __tracebackhide__ = True
        self._bookkeeping.reset()
        self._before.restore()
        self._run_once()

    def run(self) -> None:
        __tracebackhide__ = True
        while True:
            try:
                self._run_once()
                break
            except FAULTS as fault:
                if not self._give_way_to(fault):
                    raise
        self._replace_what_is_used_up()

    def rehearse(self) -> None:
        """The second run. It raises what keeps the test from being repeated."""
        __tracebackhide__ = True
        self._bookkeeping.reset()
        self._replace_what_is_used_up()
        with loops_taken(self._function) as loops:
            self.run()
        was_fresh = set(self.fresh)
        if self._loops_of_first - loops:
            self._set_up_afresh({"self"}, "a loop in it does nothing the second time")
        self._undo_notes()
        if self.fresh != was_fresh:
            self.run()
        self._is_rehearsal = False

    def _give_way_to(self, fault: BaseException) -> bool:
        """Changes how the test is run, the least first. Returns False if nothing is left to try."""
        if self._draws_anew and self._before.differs_from(self._after):
            self._draws_anew = False
            return True
        self._draws_anew = True
        if self._is_rehearsal and (
            self._undo_notes(even_level=True) or self._bookkeeping.start_emptying_tmp_path()
        ):
            return True
        # A marked test is a step of training, which has to go on working.
        is_skip = isinstance(fault, pytest.skip.Exception | unittest.SkipTest)
        may_refresh = self._is_rehearsal or not (self._is_marked or is_skip)
        return may_refresh and self._set_up_afresh({"self"}, "it fails with used ones")

    def _set_up_afresh(self, names: set[str], why: str) -> bool:
        """Any fixture may have had a hand in the attributes of `self`."""
        names = self._set_up.names if "self" in names else names & self._set_up.names
        if names <= self.fresh:
            return False
        self.fresh, self.why_fresh = self.fresh | names, self.why_fresh or why
        return True

    def _replace_what_is_used_up(self) -> None:
        __tracebackhide__ = True
        for name, is_own in self._contents.used_up().items():
            if is_own and name not in self._set_up.names and self._is_rehearsal:
                raise UsedUp(f"it uses up `{name}`, which cannot be set up again")
            self._set_up_afresh({name}, "it uses them up")

    def _undo_notes(self, even_level: bool = False) -> bool:
        """What only the first run has added may be a cache, and is left unless a run fails."""
        notes = [each for each in self._notes if even_level or each.has_grown_again()]
        self._notes = [each for each in self._notes if each not in notes]
        for note in notes:
            definition = self._set_up.definitions.get(note.fixture)
            # A factory keeps what it has made for its teardown to close.
            is_factory = (
                definition
                and note.fixture in self._set_up.names
                and inspect.isgeneratorfunction(definition.func)
                and inspect.isfunction(definition.cached_result[0])
            )
            if is_factory:
                self._set_up_afresh({note.fixture}, "they keep what they make for it")
            else:
                self._undone.append(note)
        return bool(notes)
