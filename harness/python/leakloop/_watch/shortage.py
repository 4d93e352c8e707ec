"""Hears that memory has run short, and has the variables that hold it named."""

import atexit
import contextlib
import re
import sys
import traceback
import types

from leakloop import _frames, _library
from leakloop._cells import hand_in_cells
from leakloop._exhaustion import is_out_of_memory, is_pools_refusal, words_of
from leakloop._pools import find_pools
from leakloop._pools.pool import Pool
from leakloop._watch.hearing import hear_errors
from leakloop._watch.largest import largest_holders
from leakloop._watch.session import program_name

_ON_HOST = re.compile(r"DefaultCPUAllocator")
_REQUEST = re.compile(r"allocat\w+ ([\d,]+(?:\.\d+)?) ?([KMGT]?)(?:iB|B|bytes)")
_DEVICE = re.compile(r"\bGPU (\d+)")


def _bytes_asked(words: str) -> int:
    found = _REQUEST.search(words)
    return (
        int(float(found[1].replace(",", "")) * 1024 ** " KMGT".index(found[2] or " "))
        if found
        else 0
    )


def _exhausted_pool(words: str) -> Pool | None:
    """The one that the error names, or else the fullest."""
    pools = [each for each in find_pools() if isinstance(each, Pool) and "pinned" not in each.name]
    if device := _DEVICE.search(words):
        pools = [each for each in pools if each.name.endswith(f":{device[1]}")] or pools
    return (
        max(pools, key=lambda each: each.read().in_use)
        if len(pools) > 1
        else next(iter(pools), None)
    )


def _frames_of(error: BaseException | None) -> list[tuple[types.FrameType, int]]:
    """The innermost first. Its traceback has those that it has left."""
    left = list(traceback.walk_tb(error.__traceback__ if error else None))[::-1]
    both = left + list(traceback.walk_stack(sys._getframe()))
    return [each for each in both if not _frames.is_leakloops_file(each[0].f_code.co_filename)]


def _name_holders(error: BaseException | None, pool: Pool | None = None) -> None:
    hand_in_cells()
    found = largest_holders([frame for frame, _ in _frames_of(error)], pool)
    laid_out = [_library.LargeHolder(_library.encode(words), *rest) for words, *rest in found]
    ended = (_library.LargeHolder * (len(laid_out) + 1))(*laid_out)
    _library.library().leakloop_python_name_large_holders(ended)


def _note_refusal(error: BaseException, words: str, pool: str) -> None:
    frames = _frames_of(error)
    own = [each for each in frames if _frames.is_users_file(each[0].f_code.co_filename)]
    frame, line = (own or frames)[0]
    place = map(_library.encode, (frame.f_code.co_filename, frame.f_code.co_name))
    _library.library().leakloop_python_note_refusal(
        _library.encode(pool) or None, _bytes_asked(words), *place, line
    )


def _explain(error: BaseException, has_heard_host: bool) -> None:
    if not is_out_of_memory(error):
        return
    words, is_pools = words_of(error), is_pools_refusal(error)
    library, pool = _library.library(), None
    is_on_host = _ON_HOST.search(words) or (isinstance(error, MemoryError) and not is_pools)
    if not library.leakloop_python_has_shortage() and not (is_on_host and has_heard_host):
        pool = None if is_on_host else _exhausted_pool(words)
        _note_refusal(error, words, "" if is_on_host else pool.name if pool else "the device")
        if not library.leakloop_python_has_shortage():
            return  # It has been told often enough.
    _name_holders(error, pool)


class Shortage:
    """Nothing that goes wrong in here reaches the program, which has trouble enough."""

    def __init__(self) -> None:
        _frames.start_reading()
        _library.library().leakloop_python_name_program(_library.encode(program_name()))
        self._awaits_exit = not hear_errors(self._on_error)
        atexit.register(self.before_exit)

    def _on_error(self, error: BaseException) -> None:
        if error.__traceback__ and not error.__traceback__.tb_next:
            with contextlib.suppress(Exception):
                _library.as_own_work(lambda: _explain(error, has_heard_host=False))

    def before_exit(self) -> None:
        """Before Python 3.12, only an error that has ended the program is seen."""
        error, awaits = getattr(sys, "last_value", None), self._awaits_exit
        self._awaits_exit = False
        if awaits and isinstance(error, MemoryError | RuntimeError):
            with contextlib.suppress(Exception):
                _library.as_own_work(lambda: _explain(error, has_heard_host=True))

    def attend(self) -> None:
        """For what the library has noticed by itself."""
        if _library.library().leakloop_python_has_shortage():
            error = sys.exc_info()[1] or getattr(sys, "last_value", None)
            with contextlib.suppress(Exception):
                _library.as_own_work(lambda: _name_holders(error))


shortage = Shortage()


def follow(_module: object) -> None:
    """Importing this has begun it."""
