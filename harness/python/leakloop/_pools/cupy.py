"""CuPy's memory pool."""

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


def _device_pool(cupy: Any, pool: Any, device: int) -> Pool:
    is_rocm = cupy.cuda.runtime.is_hip
    memory = functools.cache(lambda: cupy.cuda.Device(device).mem_info[1])

    def read() -> Usage:
        # The pool speaks only of the current device, and making one current would start it.
        if not is_rocm and not _library.library().leakloop_python_uses_device(device):
            return Usage()
        with cupy.cuda.Device(device):
            in_use, reserved = pool.used_bytes(), pool.total_bytes()
        return Usage(in_use, reserved, reserved and memory() - (reserved - in_use))

    def storages_of(value: Any, _seen: set[object]) -> Iterator[Storage]:
        if issubclass(type(value), cupy.ndarray) and value.data.device_id == device:
            yield Storage(id(value.data.mem), value.data.mem.size)

    return Pool(f"cupy:{device}", read, storages_of, None if is_rocm else f"cuda:{device}")
