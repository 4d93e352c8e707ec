"""Judges the passes that are no steps, such as a validation's, by the graphs that they pile up.

A cell that is unrolled makes many passes for one backward. So they are counted in batches: as many
passes as usually come between two steps or backwards.
"""

import collections
import ctypes
import itertools
import statistics
import threading
from collections.abc import Callable
from typing import Any

from leakloop import _library
from leakloop._graph_use import Waiting, may_hook_nodes
from leakloop._holders import autograd, blocks
from leakloop._holders.facts import RECENT_STEPS, LoopFacts
from leakloop._holders.survey import Survey
from leakloop._signals import unless_signalled
from leakloop._tensors import graph_of, nodes_from

_SMALLEST_NODE = 256  # bytes
_NODES_NAMED = 2048
_INTERVALS_KEPT, _INTERVALS_NEEDED = 5, 3
_HALF = RECENT_STEPS // 2

# It is given a survey and a search, and makes the search with that survey.
Searcher = Callable[[Survey, Callable[[], bool]], bool]


def _piled_up(survey: Survey) -> list[Any]:
    """The nodes from the passes that are still there, if each quarter has left some."""
    numbers, seen = survey.facts.recent_node_numbers, set[object]()
    roots = [graph_of(each) for each in survey.tensors]
    roots = [each for each in roots if numbers[0] <= autograd.number_of(each) < numbers[-1]]
    nodes = itertools.chain.from_iterable(nodes_from(each, seen) for each in roots)
    return autograd.of_every_recent_part(
        list(itertools.islice(nodes, autograd.MAX_NODES)), survey.facts
    )


class _Usual:
    """How many of something the latest intervals have had."""

    def __init__(self) -> None:
        self.now, self.value = 0, 1
        self.latest: collections.deque[int] = collections.deque(maxlen=_INTERVALS_KEPT)

    def end_interval(self) -> None:
        if self.now and (self.now != self.value or self.latest.count(self.now) < _INTERVALS_KEPT):
            self.latest.append(self.now)
            self.value = statistics.median_low(self.latest)
        self.now = 0


class Passes:
    """It keeps no tensor or node alive."""

    def __init__(self) -> None:
        self.searcher: Searcher | None = None  # while there is a watch
        self._all, self._with_graphs = _Usual(), _Usual()
        self._number = 0  # of autograd's next node, when the latest pass began
        self._numbers: list[int] = []  # the same for each batch of this window
        self._level = 0  # of the heap, when this half of it began
        self._traced = 0  # the pass from which on all blocks have stacks, or 0
        self._windows_to_skip = self._fruitless = 0
        self._found: Waiting | None = None
        self._length = 0  # in passes, for which that graph has grown
        self._is_growing = False
        self._busy = threading.Lock()

    def _unless_busy(self, work: Callable[[], None]) -> None:
        """No thread waits for another's search, and no fault of ours reaches the program."""
        if not self._busy.locked():
            with self._busy, unless_signalled(Exception):
                work()

    def begin_pass(self) -> None:
        self._unless_busy(self._begin_pass)

    def end_interval(self) -> None:
        """For a step or a backward."""
        self._unless_busy(self._end_interval)

    def end(self) -> None:
        self._unless_busy(self._end)

    def _begin_pass(self) -> None:
        self._all.now += 1
        if self._all.now == 2 * self._all.value + 1:
            _library.library().leakloop_python_note_passes()
        if not self._has_made_nodes():
            return
        if self._found:
            self._length += self._is_growing
            self._follow()
        elif self.searcher and self._with_graphs.now % self._with_graphs.value == 0:
            self._end_batch(self.searcher)

    def _has_made_nodes(self) -> bool:
        before, self._number = self._number, autograd.next_node_number()
        self._with_graphs.now += before != self._number
        return before != self._number

    def _end_batch(self, searcher: Searcher) -> None:
        """A window's first half shows growth, and its second where that comes from."""
        batches = len(self._numbers)
        self._numbers.append(self._number)
        if batches % _HALF:
            return
        before, self._level = self._level, _library.library().leakloop_python_rough_level()
        grows = self._level - before >= _HALF * _SMALLEST_NODE
        if batches == _HALF and grows and may_hook_nodes():
            self._windows_to_skip -= 1
            if self._windows_to_skip < 0:
                self._traced = self._with_graphs.now
                _library.library().leakloop_python_trace_passes(True)
                return
        if batches == RECENT_STEPS and grows:
            _library.as_own_work(lambda: self._search(searcher))
        self.end_window()
        self._numbers.append(self._number)

    def end_window(self) -> None:
        self._numbers.clear()
        if self._traced:
            self._traced = 0
            _library.library().leakloop_python_trace_passes(False)

    def _search(self, searcher: Searcher) -> None:
        survey = Survey(LoopFacts(RECENT_STEPS, True, self._numbers[0], tuple(self._numbers)))
        nodes = _piled_up(survey)
        named = {blocks.stack_of_storage(each) for each in nodes[:: 1 + len(nodes) // _NODES_NAMED]}
        stacks, passes = (
            (ctypes.c_size_t * len(named))(*named),
            self._with_graphs.now - self._traced,
        )
        explain = _library.library().leakloop_python_explain_passes
        if nodes and searcher(survey, lambda: explain(passes, stacks, len(stacks))):
            self._found, self._length, self._is_growing = Waiting(nodes), 2 * passes, True
        # A search takes long, and most validations gather something.
        self._fruitless += 1
        self._windows_to_skip = 2**self._fruitless - 2

    def _follow(self, is_over: bool = False) -> None:
        assert self._found
        is_dropped = self._found.is_wasted() is not None
        self._is_growing &= not is_dropped
        # Before the first steps there is no telling how long a batch is.
        is_known = len(self._with_graphs.latest) >= _INTERVALS_NEEDED
        if self._found.is_used or is_over or (is_dropped and is_known):
            is_long = not is_known or self._length >= RECENT_STEPS * self._with_graphs.value
            is_wasted, self._found = is_long and not self._found.is_used, None
            _library.library().leakloop_python_settle_passes(is_wasted, is_over)

    def _end_interval(self) -> None:
        if self._all.now:
            self._has_made_nodes()
            self._all.end_interval()
            self._with_graphs.end_interval()
            self.end_window()
        self._number = autograd.next_node_number()
        if self._found:
            self._follow()

    def _end(self) -> None:
        self.end_window()
        if self._found:
            self._follow(is_over=True)
