"""The library's watch of this process, and what only Python can do for it."""

import contextlib
import ctypes
import functools
import gc
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass

from leakloop import _frames, _library
from leakloop._cells import hand_in_cells
from leakloop._collector import clear_type_cache, is_automatic
from leakloop._error import LeakError
from leakloop._gauges import Gauges
from leakloop._graph_use import GraphUse
from leakloop._holders.facts import LoopFacts
from leakloop._holders.survey import Survey
from leakloop._pools.pytorch import giving_way_to_profiler
from leakloop._ranks import rank_labels
from leakloop._searches import Searches
from leakloop._signals import is_from_signal_handler

# As watch.h has them.
SURE, LIKELY, TENTATIVE = range(3)


@dataclass(frozen=True)
class Worker:
    parent: int
    number: int
    is_restart: bool = False


def _forget_freed_shared_tensors() -> None:
    """PyTorch does so only once it has heard of 128, and each takes half a kibibyte till then."""
    cache = getattr(sys.modules.get("torch.multiprocessing.reductions"), "shared_cache", None)
    if cache and cache.lock.acquire(blocking=False):
        try:
            cache.free_dead_references()
        finally:
            cache.lock.release()


def _leave_mark() -> int:
    """In the collector's lists, and for good. It never moves what C refers to."""
    mark: list[object] = []
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(mark))
    return id(mark)


def _clear_garbage(mark: int, collection: int) -> None:
    """It freezes nothing, and never collects for a program that has switched that off."""
    library = _library.library_with_gil()
    if collection and is_automatic():
        if collection == _library.COLLECT_YOUNG and library.leakloop_python_make_garbage_young(
            mark
        ):
            gc.collect(1)
            library.leakloop_python_free_spare_tuples()
        else:
            gc.collect()
    clear_type_cache()
    _forget_freed_shared_tensors()


def program_name() -> str:
    folder, file = os.path.split(sys.argv[0] if getattr(sys, "argv", None) else "")
    name = os.path.basename(folder) if file == "__main__.py" else file
    return "python" if name in ("", "-", "-c") else name


class Session:
    """Nothing that goes wrong in here reaches the program. It makes the result an error."""

    def __init__(self, step: str, certainty: int, worker: Worker | None) -> None:
        self._library = library = _library.library()
        self._surroundings = contextlib.ExitStack()
        self._gauges: Gauges | None = None
        _frames.start_reading()
        self._graph_use = GraphUse()
        fault = None if worker else self._add_gauges()
        self._searches = Searches(self._facts, self._graph_use, self._gauges, None)
        self._on_garbage = self._searches.guarded(functools.partial(_clear_garbage, _leave_mark()))

        labels = {**rank_labels(), **({"worker": worker.number} if worker else {})}
        subject = _library.WatchSubject(
            name=_library.encode(program_name()),
            labels=_library.encode(",".join(f"{key}={value}" for key, value in labels.items())),
            step=_library.encode(step),
            worker_of=worker.parent if worker else 0,
            is_restart=bool(worker and worker.is_restart),
            certainty=certainty,
        )
        _library.as_own_work(hand_in_cells)
        self._run = library.leakloop_python_watch(ctypes.byref(subject), self._on_garbage)
        if self._run:
            self._searches.begin(self._run, notes_lengths=not (worker and worker.is_restart))
        if self._run and fault:
            self._fail(fault)

    def _add_gauges(self) -> LeakError | None:
        try:
            self._gauges = Gauges({}, may_wait=False)
        except LeakError as fault:
            return fault
        self._surroundings.callback(self._gauges.close)
        self._surroundings.enter_context(giving_way_to_profiler())
        return None

    def _fail(self, fault: Exception) -> None:
        self._gauges = None
        self._library.leakloop_python_fail(self._run, _library.encode(str(fault)))

    def _facts(self) -> LoopFacts:
        iterations = self._library.leakloop_python_iterations(self._run)
        return self._graph_use.facts(iterations, is_automatic())

    def step(self, begins_epoch: bool) -> bool:
        """Returns whether the program has run for as long as was asked."""
        try:
            if self._gauges and self._run:
                self._gauges.read()
                if self._gauges.pools:
                    self._gauges.note_peaks()
        except (LeakError, RuntimeError) as fault:
            if is_from_signal_handler(fault):
                raise
            self._fail(fault)
        if self._run:
            self._graph_use.end_step(self._run)
        is_complete: bool = self._library.leakloop_python_watch_step(begins_epoch)
        self._searches.end_pause()
        return is_complete

    def search(self, survey: Survey, explain: Callable[[], bool]) -> bool:
        self._searches.use_survey(survey)
        try:
            return explain()
        finally:
            self._searches.end_pause()

    def discard(self) -> None:
        self._run = None
        self._library.leakloop_python_watch_discard()
        self.release()

    def end(self) -> None:
        _library.as_own_work(hand_in_cells)
        self._library.leakloop_python_watch_end()
        self.release()

    def release(self) -> None:
        self._run = None
        self._surroundings.close()
