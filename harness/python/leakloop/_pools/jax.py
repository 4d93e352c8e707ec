"""JAX's allocator, which by default reserves most of a device at the start."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any

from leakloop._pools.pool import Pool, Storage, Unmeasured, Usage, most_cuda_devices


def pools(jax: Any) -> Iterator[Pool | Unmeasured]:
    devices = _accelerators(jax)
    if devices == []:
        return  # On the CPU its arrays are on the heap.
    if devices and not devices[0].memory_stats():
        yield Unmeasured("jax", "its allocator keeps no statistics")
        return
    for number in range(len(devices) if devices else most_cuda_devices()):
        is_cuda = not devices or "cuda" in devices[number].client.platform_version.lower()
        source = f"cuda:{devices[number].local_hardware_id if devices else number}"
        read = functools.partial(_usage, jax, number)
        storages_of = functools.partial(_storages, jax, number)
        wait = functools.partial(_wait, jax, number)
        yield Pool(
            f"jax:{number}", read, "ArrayImpl", storages_of, source if is_cuda else None, wait=wait
        )


def _accelerators(jax: Any) -> list[Any] | None:
    """None until JAX has started its backends, which asking for the devices would do."""
    bridge = sys.modules.get("jax._src.xla_bridge")
    if not bridge or not bridge.backends_are_initialized():
        return None
    return [device for device in jax.local_devices() if device.platform != "cpu"]


def _device(jax: Any, number: int) -> Any:
    devices = _accelerators(jax) or []
    return devices[number] if number < len(devices) else None


def _wait(jax: Any, number: int) -> None:
    if (device := _device(jax, number)) is not None:
        with contextlib.suppress(RuntimeError):  # A failure is the program's to find, as it would.
            jax.block_until_ready(device.client.live_arrays())


def _usage(jax: Any, number: int) -> Usage:
    device = _device(jax, number)
    if device is None:
        return Usage()
    statistics = device.memory_stats() or {}
    in_use = statistics.get("bytes_in_use", 0)
    within_a_step = statistics.get("peak_bytes_in_use", in_use) - in_use
    capacity = max(0, statistics.get("bytes_limit", 0) - within_a_step)
    return Usage(in_use, statistics.get("pool_bytes", in_use), capacity, in_use + within_a_step)


def _storages(jax: Any, number: int, value: Any, _seen: set[object]) -> Iterator[Storage]:
    if not value.is_deleted() and _device(jax, number) in value.devices():
        size = value.on_device_size_in_bytes() // len(value.devices())
        yield Storage(id(value), size)
