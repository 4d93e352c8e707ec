"""Hands this process over to the command that was installed with this package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from leakloop._error import LeakError

_PACKAGE = Path(__file__).resolve().parent
# Where an install has it, then where Meson builds it.
_COMMANDS = (_PACKAGE / "_native" / "leakloop", _PACKAGE.parent.parent / "leakloop")


def _become_command(*arguments: str) -> NoReturn:
    for command in filter(Path.is_file, _COMMANDS):
        sys.stdout.flush()
        sys.stderr.flush()
        # Python ignores these, and an ignored signal is inherited.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        os.execv(command, [str(command), *arguments])
    raise LeakError(f"the command was not installed with the package in {_PACKAGE}")


def run_command() -> NoReturn:
    if sys.argv[1:2] == ["audit"]:
        os.environ["LEAKLOOP_PYTHON"] = sys.executable
    try:
        _become_command(*sys.argv[1:])
    except (LeakError, OSError) as error:
        print(f"leakloop: {error}", file=sys.stderr)
        sys.exit(2)


def restart_with_meters() -> NoReturn:
    """Starts this program again as `leakloop run` would, but with its own exit status."""
    # A restart keeps the process id, and a child has another.
    if os.environ.get("LEAKLOOP_RESTARTED") == str(os.getpid()):
        raise LeakError("libleakloop could not be preloaded")
    os.environ["LEAKLOOP_RESTARTED"] = str(os.getpid())
    _become_command("exec", sys.executable, *sys.orig_argv[1:])
