"""Shows the library the source of a notebook's cells, which is on no disk."""

import os
import sys

from leakloop._library import encode, library

_seen: set[str] = set()


def _title_of(file: str) -> str:
    """As IPython's tracebacks have it."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    number = getattr(getattr(shell, "compile", None), "_filename_map", {}).get(file)
    return file if number is None else f"Cell In[{number}]"


def hand_in_cells() -> None:
    """As own work."""
    cache = getattr(sys.modules.get("linecache"), "cache", {})
    for file in cache.copy().keys() - _seen:
        _seen.add(file)
        entry = cache.get(file, ())
        # One that has no time is from no file. Those in brackets are generated code.
        is_cell = len(entry) == 4 and entry[1] is None and not os.path.exists(file)
        if is_cell and (not file.startswith("<") or file.startswith("<ipython-input")):
            text = encode("".join(entry[2]))
            library().leakloop_python_add_source(encode(file), encode(_title_of(file)), text)
