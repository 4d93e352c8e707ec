"""Runs scenarios in a child, so that a crash or a hang does not end the audit."""

import ctypes
import multiprocessing
import os
import signal
from multiprocessing.connection import Connection
from typing import Any

from leakloop import _library
from leakloop._audit import runner
from leakloop._audit.scenario import Scenario
from leakloop._audit.subjects import Subject

# A step that takes longer has hung.
LONGEST_STEP = 30.0

_PR_SET_PDEATHSIG = 1


def _serve(subjects: list[Subject], options: dict[str, Any], line: Connection, steps: Any) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # The command reports from the results, and thousands of loops would bury that.
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 1)
    os.dup2(null, 2)
    # For curl and wget, which refuse this scheme. Python's own clients do not read it from here.
    for scheme in ("http", "https"):
        os.putenv(f"{scheme}_proxy", "offline://")

    def count_step() -> None:
        steps.value += 1

    while True:
        number, scenario = line.recv()
        line.send(runner.run(subjects[number], scenario, options, count_step))


class Worker:
    def __init__(self, subjects: list[Subject], options: dict[str, Any]) -> None:
        self._subjects, self._options = subjects, options
        self._steps = multiprocessing.RawValue(ctypes.c_uint64)
        self._process: Any = None

    def _start(self) -> None:
        import torch

        # CUDA does not survive a fork, and a fork saves the imports.
        context: Any = multiprocessing.get_context(
            "spawn" if torch.cuda.is_initialized() else "fork"
        )
        self._line, theirs = context.Pipe()
        given = self._subjects, self._options, theirs, self._steps
        self._process = context.Process(target=_serve, args=given)
        self._process.start()
        theirs.close()

    def run(self, number: int, scenario: Scenario) -> runner.Outcome:
        """On the subject of that number."""
        if not self._process:
            self._start()
        self._line.send((number, scenario))
        steps = self._steps.value
        while not self._line.poll(LONGEST_STEP):
            if steps == self._steps.value:
                self.close()
                return runner.Outcome(runner.STOPPED, f"it hangs for over {LONGEST_STEP:.0f} s")
            steps = self._steps.value
        try:
            outcome: runner.Outcome = self._line.recv()
        except (EOFError, ConnectionError):
            status = self.close()
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            return runner.Outcome(runner.CRASHED, f"it ends its process ({how})")
        return outcome

    def close(self) -> int:
        """Returns the child's status. The next scenario starts another."""
        process, self._process = self._process, None
        if not process:
            return 0
        process.kill()
        # Its end is reported here, and is no failure of the command.
        _library.as_own_work(process.join)
        self._line.close()
        return int(process.exitcode)
