"""Shows the library where this interpreter keeps its frames.

The offsets are private to CPython and change with each version, so they are found by looking for
known values in live frames. The library then has to read the right lines with them.
"""

import contextlib
import ctypes
import functools
import os
import sys
import sysconfig
import types
import warnings
from typing import Any

from leakloop._error import LeakError
from leakloop._library import encode, library, library_with_gil

WORD = ctypes.sizeof(ctypes.c_void_p)
PACKAGE = os.path.dirname(__file__)

# In these two the thread state leads to the frames through a struct on the C stack.
_THROUGH_C_FRAME = {(3, 11): (56, 8), (3, 12): (56, 0)}
_FRAME_WORDS = 9 if sys.version_info >= (3, 11) else types.FrameType.__basicsize__ // WORD
_THREAD_STATE_WORDS = 24
_TAG_BITS = 7


def _words(address: int, count: int) -> list[int]:
    return list((ctypes.c_size_t * count).from_address(address))


def _record_of(frame: types.FrameType) -> int:
    """From 3.11, a frame object only points to the interpreter's own record."""
    if sys.version_info < (3, 11):
        return id(frame)
    return _words(id(frame) + object.__basicsize__, 2)[1]


def _innermost_offsets() -> tuple[int, int]:
    if sys.version_info[:2] in _THROUGH_C_FRAME:
        return _THROUGH_C_FRAME[sys.version_info[0], sys.version_info[1]]
    get_state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))
    # Read here and not in a helper, whose frame would be the innermost.
    state = list((ctypes.c_size_t * _THREAD_STATE_WORDS).from_address(get_state()))
    return WORD * state.index(_record_of(sys._getframe())), -1


def _position_offsets(frame: types.FrameType) -> tuple[int, int]:
    if sys.version_info < (3, 11):
        numbers = list((ctypes.c_int * (2 * _FRAME_WORDS)).from_address(id(frame)))
        return ctypes.sizeof(ctypes.c_int) * numbers.index(frame.f_lasti // 2), -1
    bytecode = types.CodeType.__basicsize__
    words = _words(_record_of(frame), _FRAME_WORDS)
    return WORD * words.index(id(frame.f_code) + bytecode + frame.f_lasti), bytecode


def _name_offsets(code: types.CodeType, words: list[int]) -> list[int]:
    """Before 3.11 a function's cells and free variables have names of their own."""
    if sys.version_info < (3, 11):
        first = WORD * words.index(id(code.co_varnames))
        return [first, first + 2 * WORD, first + WORD]
    return [WORD * (words.index(id(code.co_filename)) - 2), 0, 0]


def _paused_offsets() -> tuple[int, int]:
    if sys.version_info < (3, 11):
        return 0, 0
    paused: Any = (each for each in range(0))
    return _record_of(paused.gi_frame) - id(paused), object.__basicsize__ + WORD


def _layout(frame: types.FrameType, first_variable: object) -> list[int]:
    """`frame` is waiting for a call to return, so its position stands still."""
    assert frame.f_back
    record = _words(_record_of(frame), _FRAME_WORDS)
    untagged = [word & ~_TAG_BITS for word in _words(_record_of(frame), _FRAME_WORDS + 3)]
    code = _words(id(frame.f_code), types.CodeType.__basicsize__ // WORD)
    return [
        *_innermost_offsets(),
        WORD * record.index(_record_of(frame.f_back)),
        WORD * untagged.index(id(frame.f_code)),
        *_position_offsets(frame),
        WORD * code.index(id(frame.f_code.co_filename)),
        WORD * code.index(id(frame.f_code.co_name)),
        sys.getsizeof("") - 1,
        WORD * record.index(id(frame.f_globals)),
        WORD * untagged.index(id(first_variable)),
        *_name_offsets(frame.f_code, code),
        *_paused_offsets(),
    ]


def _library_folders() -> tuple[str, ...]:
    """Where code is not the user's, besides any site-packages."""
    folders = {os.path.dirname(os.__file__), sysconfig.get_path("stdlib")}
    folders |= {os.path.join(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix)}
    folders |= {os.path.join(sys.prefix, "bin", os.pardir, "lib")}  # how conda's run path reads
    return tuple(sorted(folders | {os.path.realpath(each) for each in folders}))


def _typed_code() -> tuple[str, ...]:
    """How the names start of code that has no file, and that a person has written all the same."""
    is_command = getattr(sys, "argv", [])[:1] == ["-c"]
    return "<stdin", "<python-input", "<ipython-input", "<doctest", *["<string>"] * is_command


def is_leakloops_file(path: str) -> bool:
    return path.startswith(PACKAGE + os.sep)


def is_users_file(path: str) -> bool:
    return not is_leakloops_file(path) and not library().leakloop_python_is_library(encode(path))


def _teach(marker: object) -> bool:
    layout = _layout(sys._getframe(), marker)
    laid_out = (ctypes.c_int32 * len(layout))(*layout)
    known = (laid_out, encode(PACKAGE), encode("\n".join(_library_folders() + _typed_code())))
    read = library_with_gil().leakloop_python_read_frames
    return bool(read(*known, sys._getframe().f_lineno, sys._getframe(1).f_lineno, id(marker)))


@functools.cache
def start_reading() -> None:
    try:
        works = _teach(object())
    except ValueError:  # A value was not where it was looked for.
        works = False
    if not works:
        version = sys.version.split()[0]
        message = f"leakloop cannot read the frames of Python {version}; it shows native ones only"
        warnings.warn(message, RuntimeWarning, stacklevel=1)


def start_reading_early() -> None:
    """So that room which is reserved before any loop has its line too."""
    with contextlib.suppress(LeakError):  # The first loop says why the meters are missing.
        start_reading()
