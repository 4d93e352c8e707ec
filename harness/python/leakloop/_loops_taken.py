"""Tells which of the loops in a test's own function have gone round. From Python 3.12."""

import contextlib
import opcode
import sys
from collections.abc import Iterator
from typing import Any

from leakloop._line_hook import spare_tool


@contextlib.contextmanager
def loops_taken(function: object) -> Iterator[set[int]]:
    """Gathers the offsets at which they begin."""
    taken: set[int] = set()
    code = getattr(function, "__code__", None)
    has_loops = code and opcode.opmap.get("JUMP_BACKWARD", 0) in code.co_code[::2]
    tool = spare_tool() if has_loops else None
    if tool is None:
        yield taken
        return

    def note(_: object, source: int, destination: int) -> None:
        if destination < source:
            taken.add(destination)

    monitoring: Any = getattr(sys, "monitoring")  # noqa: B009
    monitoring.use_tool_id(tool, "leakloop")
    monitoring.register_callback(tool, monitoring.events.JUMP, note)
    monitoring.set_local_events(tool, code, monitoring.events.JUMP)
    try:
        yield taken
    finally:
        monitoring.set_local_events(tool, code, 0)
        monitoring.register_callback(tool, monitoring.events.JUMP, None)
        monitoring.free_tool_id(tool)
