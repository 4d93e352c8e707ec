"""The searches among Python's objects that the library calls back for."""

import contextlib
import functools
import sys
from collections.abc import Callable, Generator
from typing import Any, Protocol

from leakloop import _frames, _library, _tensors
from leakloop._claims import Claims
from leakloop._gauges import Gauges
from leakloop._holders import find_holders
from leakloop._holders.facts import LoopFacts
from leakloop._register import register

_SMALL_OBJECTS_HIDDEN = (
    "Python's own allocator hides small objects from the meters. Set PYTHONMALLOC=malloc, as "
    "`leakloop run` does, and leave out -E and -I, which ignore it"
)
_TENSORS_HIDDEN = (
    "PyTorch takes its tensors from an allocator of its own, whose pages cannot be counted here. "
    "That needs the `touched` meter, which reads /proc/self/pagemap"
)
_FREE_THREADED = "free-threaded Python hides its objects from the meters. Use a build with the GIL"


class _Restful(Protocol):
    def at_rest(self) -> contextlib.AbstractContextManager[None]: ...


class Searches:
    def __init__(
        self,
        claims: Claims,
        collector: _Restful,
        facts: Callable[[], LoopFacts],
        gauges: Gauges | None,
    ) -> None:
        self._claims, self._collector, self._facts = claims, collector, facts
        self._pools = gauges.pools if gauges else {}
        self._run = 0
        self._interruption: BaseException | None = None
        self.on_conviction = _library.Callback(
            functools.partial(self.guarded(self._find_holders), None)
        )
        self._on_inspection = _library.ClaimLister(self.guarded(self._list_claims))

    def begin(self, run: int) -> None:
        """Also proves that the meters see Python's objects and PyTorch's tensors."""
        self._run, library = run, _library.library()
        library.leakloop_python_list_claims_with(run, self._on_inspection)
        planted = bytes(bytearray(b"small enough for pymalloc"))
        if not library.leakloop_python_sees(run, id(planted)):
            cause = _FREE_THREADED if "t" in sys.abiflags else _SMALL_OBJECTS_HIDDEN
            library.leakloop_python_fail(run, b"blind", _library.encode(cause))
        storage = _tensors.plant_storage()
        if storage is not None and not (
            library.leakloop_python_sees(run, storage.data_ptr())
            or library.leakloop_python_follows(run, storage.data_ptr())
        ):
            library.leakloop_python_fail(run, b"blind", _library.encode(_TENSORS_HIDDEN))

    def close(self) -> None:
        """Its callbacks would keep it, and all that it refers to, until a collection."""
        vars(self).clear()

    def guarded(self, work: Callable[[Any], None]) -> Callable[[Any], None]:
        """What C calls must not raise. If it fails, the counts alone decide.

        A signal that came meanwhile has its handler run as soon as Python is entered. A function
        would not be inside its `try` by then, and a generator is.
        """

        def serve() -> Generator[None, Any, None]:
            while True:
                try:
                    while True:
                        work((yield))
                except GeneratorExit:
                    return
                except BaseException as error:
                    if _is_the_programs(error):
                        self._interruption = error

        server = serve()
        next(server)
        return server.send

    def pass_on_interruption(self) -> None:
        interruption, self._interruption = self._interruption, None
        if interruption:
            raise interruption

    def _list_claims(self, need: int) -> None:
        self._claims.hand_in(need, self._facts())

    def _find_holders(self, _: None) -> None:
        try:
            with self._collector.at_rest():
                find_holders(self._run, self._facts(), register.variables, self._pools)
        except BaseException as error:
            note = f"the search for Python holders failed with {error!r}"
            _library.library().leakloop_python_note_on_holders(self._run, _library.encode(note))
            raise


def _is_the_programs(error: BaseException) -> bool:
    """Whether a signal's handler has raised it, as for Ctrl-C or a time limit."""
    trace = error.__traceback__
    while trace and not _frames.is_users_file(trace.tb_frame.f_code.co_filename):
        trace = trace.tb_next
    return trace is not None or not isinstance(error, Exception)
