"""Runs an operation many times and says whether memory grows.

    for i in leakloop.loop("optim/sgd"):
        train_step()

Start the program with `leakloop run -- python script.py`, or with `pytest --leakloop`.
"""

from leakloop import _frames
from leakloop._error import LeakError
from leakloop._loop import Loop, loop

__all__ = ["LeakError", "Loop", "loop"]

_frames.start_reading_early()
