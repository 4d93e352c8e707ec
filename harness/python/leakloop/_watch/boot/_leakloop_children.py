"""Finds the moments at which a child of the watched program can take its parent's steps.

A worker of multiprocessing takes them when it sends or awaits a message. Any other child of the
user's takes them when it has allocated a good deal, at whatever line it is.
"""

import os
import sys

from _leakloop_imports import after_import, library_function, load
from _leakloop_program import is_installed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_FIRST_PID = os.getpid()
_has_parent: "Any" = None  # the library's function, in a worker
_has_messages = False


def _is_within(*packages: str) -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and not str(frame.f_globals.get("__name__")).startswith(packages):
        frame = frame.f_back
    return frame is not None


def _take_steps() -> bool:
    children = load("children")
    return bool(children and children.take_parents_steps())


def on_allocation() -> bool:
    main = str(getattr(sys.modules.get("__main__"), "__file__", ""))
    is_forked_from_watch = os.getpid() != _FIRST_PID and "leakloop._watch.steps" in sys.modules
    is_users = main and not is_installed(main)
    if _has_messages or not (is_users or is_forked_from_watch):
        return False
    has_parent, is_busy = library_function("parent"), _is_within("importlib.", "leakloop.")
    return bool(has_parent and (not has_parent() or is_busy or _take_steps()))


def _hear_messages(connection: "Any") -> None:
    def heard(transfer: "Any") -> "Any":
        def take_steps_first(*arguments: object, **keywords: object) -> object:
            global _has_parent, _has_messages
            if _has_parent and _has_parent() and not _is_within("leakloop."):
                _has_messages = True
                _has_parent = _take_steps() and _has_parent
            return transfer(*arguments, **keywords)

        return take_steps_first

    for name in ("_recv_bytes", "_send_bytes"):
        setattr(connection.Connection, name, heard(getattr(connection.Connection, name)))


def _follow_workers(process: "Any") -> None:
    start_up = process.BaseProcess._bootstrap

    def _bootstrap(*arguments: object, **keywords: object) -> object:
        global _has_parent
        is_first, _has_parent = _has_parent is None, library_function("parent") or False
        if is_first:
            after_import("multiprocessing.connection", _hear_messages)
        return start_up(*arguments, **keywords)

    process.BaseProcess._bootstrap = _bootstrap


def follow() -> None:
    after_import("multiprocessing.process", _follow_workers)
