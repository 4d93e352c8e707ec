"""`leakloop watch` puts this folder on PYTHONPATH, so that every Python runs this file first.

Most of them take no step. So the modules here stand outside the package, and import neither it nor
anything else that a bare Python has not loaded, until there is something to follow.
"""

import os
import sys


def _watch() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.stderr.write("leakloop: watching needs Python 3.10 or later\n")
        return
    from _leakloop_imports import follow_after_import

    follow_after_import("torch.utils.data.dataloader", "loaders")
    name = os.environ.get("LEAKLOOP_STEP", "").strip()
    if name:
        from _leakloop_calls import follow

        follow(name)
    else:
        follow_after_import("torch.optim.optimizer", "optimizers")


def _run_the_programs_own() -> None:
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


_watch()
sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
_run_the_programs_own()
