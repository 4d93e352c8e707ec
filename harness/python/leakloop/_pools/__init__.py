"""The device memory pools of the frameworks that the program has imported.

A driver sees only the large segments that a pool cuts its arrays from, and a pool keeps those when
the arrays are freed. Nothing here imports a framework, or starts a device.
"""

import functools
import glob
import os
import sys

from leakloop import _library
from leakloop._pools import cupy, jax, pytorch
from leakloop._pools.pool import Pool, Unmeasured

_FINDERS = {"torch": pytorch.pools, "jax": jax.pools, "cupy": cupy.pools}


def find_pools() -> list[Pool | Unmeasured]:
    _offer_cupti()
    imported = [(sys.modules.get(name), find) for name, find in _FINDERS.items()]
    return [pool for module, find in imported if module for pool in find(module)]


@functools.cache
def _offer_cupti() -> None:
    """Where conda and NVIDIA's wheels put it, for a framework that does not load it itself."""
    folders = [os.path.join(sys.prefix, "lib")]
    for entry in sys.path:
        folders += glob.glob(os.path.join(glob.escape(os.fspath(entry)), "nvidia", "cu*", "lib"))
    for folder in folders:
        _library.library().leakloop_python_offer_cupti(os.fsencode(folder))
