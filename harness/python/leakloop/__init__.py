"""Runs an operation many times and says whether memory grows.

    for i in leakloop.loop("optim/sgd"):
        train_step()

Start the program with `leakloop run -- python script.py`, or with `pytest --leakloop`.
"""

import sys

__all__ = ["LeakError", "Loop", "audit", "audit_test", "loop"]

_too_old: "str | None" = None

if sys.version_info >= (3, 10):  # noqa: UP036
    from leakloop import _frames
    from leakloop._audit import audit, audit_test
    from leakloop._error import LeakError
    from leakloop._loop import Loop, loop

    _frames.start_reading_early()
else:
    _too_old = f"leakloop needs Python 3.10 or later, and this is {sys.version.split()[0]}"

    # Not on import, since pytest imports its plugins unasked.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(name)
        sys.stderr.write(_too_old + "\n")
        raise SystemExit(2)
