"""`leakloop watch` puts this folder on PYTHONPATH, so that every Python runs this file first.

Most of them take no step. So the modules here stand outside the package, and import neither it nor
anything else that a bare Python has not loaded, until there is something to follow.
"""

import os
import sys


def _note_script() -> None:
    """For the command's advice, if no step comes; see no_step.c."""
    script, preloaded = "".join(sys.argv[:1]), os.environ.get("LD_PRELOAD", "")
    lines = [os.path.abspath(script)] if script.endswith(".py") else []
    lines += [] if "libleakloop" in preloaded or "/proc/" in preloaded else ["LD_PRELOAD"]
    folder, run = os.environ.get("LEAKLOOP_RESULTS"), os.environ.get("LEAKLOOP_RUN")
    if lines and folder and run:
        try:  # noqa: SIM105
            with open(f"{folder}/python.{run}.scripts", "ab") as notes:
                notes.write(os.fsencode("".join(f"{each}\n" for each in lines)))
        except OSError:
            pass


def _watch() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.stderr.write("leakloop: watching needs Python 3.10 or later\n")
        return
    import _leakloop_children
    import _leakloop_threads
    from _leakloop_imports import after_import, follow_after_import

    _note_script()
    _leakloop_children.follow()
    after_import("concurrent.futures.thread", _leakloop_threads.follow)
    for framework in ("numpy", "jax"):
        follow_after_import(framework, "shortage")
    follow_after_import("torch.utils.data.dataloader", "loaders")
    follow_after_import("torch", "pytorch")
    follow_after_import("keras", "keras")
    follow_after_import("tf_keras", "keras")
    follow_after_import("optax", "optax")
    if name := os.environ.get("LEAKLOOP_STEP", "").strip():
        from _leakloop_calls import follow

        follow(name)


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
