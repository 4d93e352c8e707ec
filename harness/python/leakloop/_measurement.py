"""One loop from its beginning to its verdict: the library's run, and all that surrounds it."""

import collections
import contextlib
import ctypes
import sys

from leakloop import _frames, _library
from leakloop._claims import Claims
from leakloop._error import VERDICTS, LeakError
from leakloop._gauges import Gauges
from leakloop._holders import autograd, find_holders
from leakloop._holders.facts import LoopFacts
from leakloop._noise import Noise
from leakloop._options import Options
from leakloop._pools.pytorch import giving_way_to_profiler
from leakloop._ranks import Ballot, rank_labels
from leakloop._register import register

_SMALL_OBJECTS_HIDDEN = (
    "Python's own allocator hides small objects from the meters. Set PYTHONMALLOC=malloc, as "
    "`leakloop run` does, and leave out -E and -I, which ignore it"
)
_FREE_THREADED = "free-threaded Python hides its objects from the meters. Use a build with the GIL"


_CONTAINERS = (list, dict, set, collections.deque, collections.OrderedDict, collections.defaultdict)
_CONTAINER_TYPES = (ctypes.c_size_t * len(_CONTAINERS))(*map(id, _CONTAINERS))


class Measurement:
    def __init__(self, name: str, options: Options) -> None:
        __tracebackhide__ = True
        self._library = library = _library.library()
        self._settle = options.settle
        self._collects = options.collect

        self._interruption: BaseException | None = None
        self._is_over = False
        self._landmark = [None]  # frozen with everything else
        _frames.start_reading()
        self._first_node_number = autograd.next_node_number()
        self._on_conviction = _library.Callback(self._find_holders)
        self._on_inspection = _library.ClaimLister(self._list_claims)
        self._ballot = Ballot.among(options.ranks, name)
        self._laid_out = options.for_library(rank_labels())
        with contextlib.ExitStack() as surroundings:
            if self._ballot:
                self._laid_out.agree = _library.Agree(self._ballot.agree)
                surroundings.callback(self._leave_ballot)
            self._gauges = Gauges(options.gauges)
            surroundings.callback(self._gauges.close)
            surroundings.enter_context(giving_way_to_profiler())
            self._noise = Noise(options.collect)
            surroundings.callback(self._noise.close)
            self._claims = Claims(self._noise)
            self._run = library.leakloop_begin(_library.encode(name), ctypes.byref(self._laid_out))
            if not self._run:
                raise MemoryError("leakloop has no memory for its records")
            self._surroundings = surroundings.pop_all()
        library.leakloop_python_list_claims_with(self._run, self._on_inspection)
        self._prove_sight()

    def _prove_sight(self) -> None:
        planted = bytes(bytearray(b"small enough for pymalloc"))
        if not self._library.leakloop_python_sees(self._run, id(planted)):
            self.fail("blind", _FREE_THREADED if "t" in sys.abiflags else _SMALL_OBJECTS_HIDDEN)

    def _facts(self) -> LoopFacts:
        return LoopFacts(max(1, self._noise.iterations), self._collects, self._first_node_number)

    def _list_claims(self, need: int) -> None:
        """Called from C, so it must not raise. If it fails, the counts alone decide."""
        try:
            self._claims.hand_in(need, self._facts())
        except BaseException as error:
            self._interruption = None if isinstance(error, Exception) else error

    def _find_holders(self) -> None:
        """The same goes here. Whatever happens, the verdict stands."""
        try:
            with self._noise.at_rest():
                find_holders(self._run, self._facts(), register.variables, self._gauges.pools)
        except BaseException as error:
            self._interruption = None if isinstance(error, Exception) else error
            note = f"the search for Python holders failed with {error!r}"
            self._library.leakloop_python_note_on_holders(self._run, _library.encode(note))

    def _leave_ballot(self) -> None:
        if self._ballot and not self._is_over:
            self._ballot.leave()

    def fail(self, reason: str, cause: str) -> None:
        self._library.leakloop_python_fail(self._run, reason.encode(), _library.encode(cause))

    def sample(self) -> bool:
        """Returns whether to run the operation once more."""
        if self._settle:
            self._settle()
        occasion = self._library.leakloop_python_occasion(self._run)
        if occasion & _library.AFTER_START_UP:
            self._library.leakloop_python_watch_containers(
                self._run, id(self._landmark), _CONTAINER_TYPES, len(_CONTAINERS)
            )
        self._noise.clear(occasion)
        self._gauges.read()

        self._is_over = not self._library.leakloop_python_next(self._run)
        if self._is_over:
            self._library.leakloop_python_stop(self._run, self._on_conviction)
        interruption = self._interruption or (self._ballot and self._ballot.interruption)
        if interruption:
            raise interruption
        if self._is_over:
            self._library.leakloop_python_show_failure(self._run)
        return not self._is_over

    def end(self, excuse_leak: bool) -> LeakError | None:
        """`excuse_leak` records a leak as expected, and still returns it."""
        with self._surroundings:
            if self._ballot and self._ballot.fault:
                self._library.leakloop_python_explain(
                    self._run, _library.encode(self._ballot.fault)
                )
            if excuse_leak:
                self._library.leakloop_python_excuse(self._run)
            self._library.leakloop_python_forget_containers(self._run)
            # Its callbacks are methods of this object, and would keep it until a collection.
            del self._on_conviction, self._on_inspection
            verdict = VERDICTS[self._library.leakloop_end(self._run)]
            message = self._library.leakloop_message().decode(errors="replace")
        if self._ballot and self._is_over:
            self._ballot.wait_for_results()
        return None if verdict == "clean" else LeakError(message, verdict)
