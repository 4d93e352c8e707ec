"""`leakloop watch` puts this folder on PYTHONPATH, so that every Python runs this file first."""

import os
import sys


def _watch() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.stderr.write("leakloop: watching needs Python 3.10 or later\n")
    else:
        from leakloop._watch import install

        install()


def _run_the_programs_own() -> None:
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
_watch()
_run_the_programs_own()
