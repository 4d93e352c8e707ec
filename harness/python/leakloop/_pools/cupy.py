"""CuPy's memory pool."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

from leakloop import _library
from leakloop._pools.pool import Pool, Storage, Usage, most_cuda_devices


def pools(cupy: Any) -> Iterator[Pool]:
    # With any other allocator, the driver's meter sees each array.
    pool = getattr(cupy.cuda.get_allocator(), "__self__", None)
    if isinstance(pool, cupy.cuda.MemoryPool):
        for device in range(most_cuda_devices()):
            yield _device_pool(cupy, pool, device)


def _peak_hook(cupy: Any, pool: Any, device: int, peak: ctypes.c_int64) -> Any:
    """CuPy keeps no peak, but tells the hooks of a thread about each array that it makes."""

    def malloc_postprocess(*, device_id: int, **_others: int) -> None:
        if device_id == device:
            peak.value = max(peak.value, pool.used_bytes())

    hook = cupy.cuda.MemoryHook()
    hook.name, hook.malloc_postprocess = f"leakloop:{id(hook)}", malloc_postprocess
    return hook


def _device_pool(cupy: Any, pool: Any, device: int) -> Pool:
    peak, hooks = ctypes.c_int64(), contextlib.ExitStack()
    install_hook = functools.cache(
        lambda: hooks.enter_context(_peak_hook(cupy, pool, device, peak))
    )
    is_rocm = cupy.cuda.runtime.is_hip
    memory = functools.cache(lambda: cupy.cuda.Device(device).mem_info[1])

    def read() -> Usage:
        # The pool speaks only of the current device, and making one current would start it.
        if not is_rocm and not _library.library().leakloop_python_uses_device(device):
            return Usage()
        with cupy.cuda.Device(device):
            in_use, reserved = pool.used_bytes(), pool.total_bytes()
        return Usage(in_use, reserved, reserved and memory() - (reserved - in_use), peak.value)

    def restart_peak() -> None:
        install_hook()
        peak.value = 0

    def close() -> None:
        with contextlib.suppress(KeyError):  # An abandoned loop may end on another thread.
            hooks.close()

    def storages_of(value: Any, _seen: set[object]) -> Iterator[Storage]:
        if issubclass(type(value), cupy.ndarray) and value.data.device_id == device:
            yield Storage(id(value.data.mem), value.data.mem.size)

    source = None if is_rocm else f"cuda:{device}"
    return Pool(
        f"cupy:{device}", read, cupy.ndarray.__name__, storages_of, source, restart_peak, close
    )
