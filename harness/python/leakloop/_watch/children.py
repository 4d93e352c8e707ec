"""Has a child that takes no steps, such as a pool's worker, judged by its parent's."""

import os
import sys

from leakloop._library import library
from leakloop._watch.session import Worker
from leakloop._watch.steps import Kind, steps


def _own_number() -> int:
    process = getattr(sys.modules.get("multiprocessing.process"), "current_process", object)()
    return int(next(reversed(getattr(process, "_identity", ())), os.getpid()))


def take_parents_steps() -> bool:
    """Returns whether it may take any more."""
    if steps.kind > Kind.PARENTS:
        return False
    for _ in range(library().leakloop_python_parents_steps()):
        steps.worker = steps.worker or Worker(library().leakloop_python_parent(), _own_number())
        steps.take(Kind.PARENTS, "a step of its parent")  # as result.h has it
    return True
