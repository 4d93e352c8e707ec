"""One loop from its beginning to its verdict: the library's run, and all that surrounds it."""

import collections
import contextlib
import ctypes

from leakloop import _frames, _library
from leakloop._error import VERDICTS, LeakError
from leakloop._gauges import Gauges
from leakloop._graph_use import GraphUse
from leakloop._holders.facts import LoopFacts
from leakloop._noise import Noise
from leakloop._options import Options
from leakloop._pools.pytorch import giving_way_to_profiler
from leakloop._ranks import Agreement, rank_labels
from leakloop._register import register
from leakloop._searches import Searches

_CONTAINERS = (list, dict, set, collections.deque, collections.OrderedDict, collections.defaultdict)
_CONTAINER_TYPES = (ctypes.c_size_t * len(_CONTAINERS))(*map(id, _CONTAINERS))


class Measurement:
    def __init__(self, name: str, options: Options) -> None:
        __tracebackhide__ = True
        self._library = library = _library.library()
        self._name, self._settle = name, options.settle

        self._is_over = self.is_flagged = False
        _frames.start_reading()
        self._graph_use = GraphUse()
        self._agreement = Agreement.among(options.ranks, name)
        self._laid_out = options.for_library(rank_labels())
        with contextlib.ExitStack() as surroundings:
            if self._agreement:
                self._laid_out.agree = _library.Agree(self._agreement.agree)
                surroundings.callback(self._leave_agreement)
            self._gauges = Gauges(options.gauges)
            surroundings.callback(self._gauges.close)
            surroundings.enter_context(giving_way_to_profiler())
            self._noise = Noise(options.collect)
            surroundings.callback(self._noise.close)
            self._searches = Searches(self._facts, self._graph_use, self._gauges, self._noise)
            surroundings.callback(self._searches.close)
            self._run = library.leakloop_begin(_library.encode(name), ctypes.byref(self._laid_out))
            if not self._run:
                raise MemoryError("leakloop has no memory for its records")
            self._surroundings = surroundings.pop_all()
        peak_limit = library.leakloop_python_peak_limit(self._run)
        if peak_limit and (fault := self._gauges.follow_peaks(peak_limit)):
            library.leakloop_python_fail(self._run, _library.encode(fault))
        self._searches.begin(self._run)

    def _facts(self) -> LoopFacts:
        return self._graph_use.facts(self._noise.iterations, self._noise.collects)

    def _leave_agreement(self) -> None:
        if self._agreement and not self._is_over:
            self._agreement.leave()

    def discard(self) -> None:
        self._library.leakloop_python_discard(self._run)

    def explain(self, why: str) -> None:
        """For a loop that ends without a verdict."""
        self._library.leakloop_python_explain(self._run, _library.encode(why))

    def note_scenario(self, test: str, changes: int) -> None:
        self._library.leakloop_python_note_scenario(self._run, _library.encode(test), changes)

    def trace_everything(self) -> None:
        self._library.leakloop_python_trace_everything(self._run)

    def sample(self, leak_reason: str = "") -> bool:
        """Returns whether to run the operation once more. A `leak_reason` says why it must not."""
        if self._settle:
            self._settle()
        self._graph_use.end_step(self._run)
        occasion = self._library.leakloop_python_occasion(self._run)
        if occasion & _library.AFTER_START_UP:
            self._library.leakloop_python_watch_containers(
                self._run, _CONTAINER_TYPES, len(_CONTAINERS)
            )
        self._noise.clear(self._run, occasion)
        self._gauges.read()

        if leak_reason:
            encoded = _library.encode(leak_reason)
            self.is_flagged = self._library.leakloop_python_flag_graph(self._run, encoded)
        self._is_over = not self._library.leakloop_python_next(self._run)
        if self._is_over:
            self._library.leakloop_python_stop(self._run)
        else:
            self._noise.after_pause()
        self._searches.end_pause()
        if self._agreement and self._agreement.interruption:
            raise self._agreement.interruption
        if self._is_over:
            self._library.leakloop_python_show_failure(self._run)
        return not self._is_over

    def end(self, excuse_leak: bool) -> LeakError | None:
        """`excuse_leak` records a leak as expected, and still returns it."""
        with self._surroundings:
            if self._agreement and self._agreement.fault:
                self.explain(self._agreement.fault)
            if excuse_leak:
                self._library.leakloop_python_excuse(self._run)
            self._library.leakloop_python_forget_containers(self._run)
            verdict = VERDICTS[self._library.leakloop_end(self._run)]
            message = self._library.leakloop_message().decode(errors="replace")
            remarks = self._library.leakloop_python_remarks().decode(errors="replace")
        if self._agreement and self._is_over:
            self._agreement.wait_for_results()
        if verdict == "clean":
            register.note_remarks(self._name, remarks.splitlines())
        return None if verdict == "clean" else LeakError(message, verdict)
