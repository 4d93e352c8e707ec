"""The searches among Python's objects that the library calls back for."""

import sys
from collections.abc import Callable, Generator
from typing import Any, Protocol

from leakloop import _frames, _library, _tensors
from leakloop._cells import hand_in_cells
from leakloop._gauges import Gauges
from leakloop._graph_use import GraphUse
from leakloop._holders import find_holders
from leakloop._holders.facts import LoopFacts
from leakloop._holders.survey import Survey
from leakloop._object_facts import hand_in_facts
from leakloop._register import register
from leakloop._signals import is_from_signal_handler

_SMALL_OBJECTS_HIDDEN = (
    "Python's own allocator hides small objects from the meters. Set PYTHONMALLOC=malloc, as "
    "`leakloop run` does, and leave out -E and -I, which ignore it"
)
_TENSORS_HIDDEN = (
    "PyTorch takes its tensors from an allocator of its own, whose pages cannot be counted here. "
    "That needs the `touched` meter, which reads /proc/self/pagemap"
)
_FREE_THREADED = "free-threaded Python hides its objects from the meters. Use a build with the GIL"


class _Collector(Protocol):
    def before_inspection(self) -> None: ...
    def before_explanation(self) -> None: ...


class Searches:
    def __init__(
        self,
        facts: Callable[[], LoopFacts],
        graph_use: GraphUse,
        gauges: Gauges | None,
        collector: _Collector | None,
    ) -> None:
        """A watch has no `collector`, since the library asks for its collections."""
        self._collector, self._facts, self._graph_use = collector, facts, graph_use
        self._pools = gauges.pools if gauges else {}
        self._run = 0
        self._survey: Survey | None = None
        self._interruption: BaseException | None = None
        self._on_leak = self.guarded(self._find_holders)
        self._on_inspection = self.guarded(self._list_facts)

    def begin(self, run: int, notes_lengths: bool = False) -> None:
        """Also proves that the meters see Python's objects and PyTorch's tensors."""
        self._run, library = run, _library.library()
        library.leakloop_python_search_with(run, self._on_inspection, self._on_leak, notes_lengths)
        planted = bytes(bytearray(b"small enough for pymalloc"))
        if not library.leakloop_python_sees(run, id(planted)):
            cause = _FREE_THREADED if "t" in sys.abiflags else _SMALL_OBJECTS_HIDDEN
            library.leakloop_python_fail(run, _library.encode(cause))
        storage = _tensors.plant_storage()
        if storage is not None and not (
            library.leakloop_python_sees(run, storage.data_ptr())
            or library.leakloop_python_follows(run, storage.data_ptr())
        ):
            library.leakloop_python_fail(run, _library.encode(_TENSORS_HIDDEN))

    def close(self) -> None:
        """Its callbacks would keep it, and all that it refers to, until a collection."""
        vars(self).clear()

    def guarded(self, work: Callable[[int], None]) -> Any:
        """What C calls must not raise, so this makes a callback that says how it has ended.

        A signal that came meanwhile has its handler run as soon as Python is entered. A function
        would not be inside its `try` by then, and a generator is.
        """

        def serve() -> Generator[int, int, None]:
            outcome = _library.DONE
            while True:
                try:
                    while True:
                        work((yield outcome))
                        outcome = _library.DONE
                except GeneratorExit:
                    return
                except BaseException as error:
                    outcome = _library.FAILED
                    if _is_the_programs(error):
                        outcome = _library.INTERRUPTED
                        self._interruption = self._interruption or error
                        _let_go_of_ours(error)

        server = serve()
        next(server)
        return _library.PackageCallback(server.send)

    def end_pause(self) -> None:
        """Call before the program goes on. It raises what a signal's handler has meanwhile."""
        self._survey = None
        interruption, self._interruption = self._interruption, None
        if interruption:
            raise interruption

    def use_survey(self, survey: Survey | None) -> None:
        """For the rest of the pause."""
        self._survey = survey

    def _list_facts(self, need: int) -> None:
        self._survey = None
        if self._collector:
            self._collector.before_inspection()
        self._survey = Survey(self._facts())
        hand_in_facts(self._survey, need, self._graph_use)

    def _find_holders(self, is_narrow: int) -> None:
        """A narrow search starts only at the variables of holders that are flagged already."""
        try:
            hand_in_cells()
            if self._collector:
                self._collector.before_explanation()
            survey = self._survey or Survey(
                self._facts(), register.variables if is_narrow else None
            )
            find_holders(self._run, survey, register.variables, self._pools)
        except BaseException as error:
            if not _is_the_programs(error):
                note = _library.encode(f"the search for Python holders failed with {error!r}")
                _library.library().leakloop_python_note_on_holders(self._run, note)
            raise


def _is_the_programs(error: BaseException) -> bool:
    """Whether a signal's handler has raised it, as for Ctrl-C or a time limit."""
    trace = error.__traceback__
    while trace and not _frames.is_users_file(trace.tb_frame.f_code.co_filename):
        trace = trace.tb_next
    return trace is not None or not isinstance(error, Exception) or is_from_signal_handler(error)


def _let_go_of_ours(error: BaseException) -> None:
    """Its traceback would keep the search's tensors alive."""
    trace = error.__traceback__
    while trace and _frames.is_leakloops_file(trace.tb_frame.f_code.co_filename):
        trace = trace.tb_next
    error.__traceback__ = trace
