"""PyTorch's caching allocators: on CUDA, ROCm and XPU, and for pinned memory."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from leakloop import _library, _tensors
from leakloop._pools.pool import Pool, Storage, Unmeasured, Usage

# In some releases before this, the figure of pinned bytes in use never falls.
_COUNTS_PINNED_FREES = (2, 13)


def pools(torch: Any) -> Iterator[Pool | Unmeasured]:
    if hasattr(torch, "cuda"):
        yield from _cuda_pools(torch)
    xpu: Any = getattr(torch, "xpu", None)
    if hasattr(xpu, "memory_stats_as_nested_dict"):
        yield from (_device_pool(xpu, "xpu", device, None) for device in range(xpu.device_count()))


def _cuda_pools(torch: Any) -> Iterator[Pool | Unmeasured]:
    cuda, is_rocm = torch.cuda, bool(getattr(getattr(torch, "version", None), "hip", None))
    switches = ["PYTORCH_NO_CUDA_MEMORY_CACHING"] + ["PYTORCH_NO_HIP_MEMORY_CACHING"] * is_rocm
    backend = getattr(cuda, "get_allocator_backend", lambda: "native")
    if cuda.device_count() == 0:  # Unlike is_available(), it does not start CUDA.
        yield Unmeasured("torch.cuda", "PyTorch sees no GPU")
        return
    if any(os.environ.get(name, "0") not in ("", "0") for name in switches):
        yield Unmeasured("torch.cuda", "PyTorch's caching allocator is switched off")
    elif backend() not in ("native", "cudaMallocAsync"):
        yield Unmeasured("torch.cuda", f"the allocator {backend()!r} keeps no statistics")
    else:
        for device in range(cuda.device_count()):
            source = None if is_rocm else f"cuda:{device}"
            yield _device_pool(cuda, "cuda", device, source, backend() == "cudaMallocAsync")
    if hasattr(cuda, "host_memory_stats_as_nested_dict"):
        knows_use = torch.__version__ >= _COUNTS_PINNED_FREES
        read, pinned = functools.partial(_pinned_usage, cuda, knows_use), storages_where(_is_pinned)
        source = None if is_rocm else "cuda:host"
        yield Pool("torch.cuda:pinned", read, "Tensor", pinned, source, is_high_water=not knows_use)


def _device_pool(
    backend: Any, kind: str, device: int, source: str | None, passes_on: bool = False
) -> Pool:
    """With `passes_on`, the pool is the driver's own, whose meter sees each tensor."""
    memory = functools.cache(lambda: backend.get_device_properties(device).total_memory)

    def current(statistics: Any, name: str) -> int:
        return int(statistics.get(name, {}).get("all", {}).get("current", 0))

    def statistics_if_used() -> Any:
        """Asking anything else would set up a device that the program does not use."""
        statistics = backend.is_initialized() and backend.memory_stats_as_nested_dict(device)
        return statistics if statistics and current(statistics, "reserved_bytes") else None

    def wait() -> None:
        # On CUDA the driver's meter waits, and unlike us knows of other threads' captures.
        is_capturing = getattr(backend, "is_current_stream_capturing", bool)
        if not source and statistics_if_used() and not is_capturing():
            backend.synchronize(device)

    def read() -> Usage:
        if not (statistics := statistics_if_used()):
            return Usage()
        allocated = current(statistics, "allocated_bytes")
        within_a_step = statistics["allocated_bytes"]["all"].get("peak", allocated) - allocated
        return Usage(
            # Old releases and the driver's pool know only the rounded sizes.
            in_use=current(statistics, "requested_bytes") or allocated,
            reserved=allocated if passes_on else current(statistics, "reserved_bytes"),
            capacity=memory() - within_a_step,
            peak=statistics.get("requested_bytes", {}).get("all", {}).get("peak")
            or allocated + within_a_step,
        )

    def restart_peak() -> None:
        if backend.is_initialized():
            backend.reset_peak_memory_stats(device)

    def is_here(storage: Any) -> bool:
        return (storage.device.type, storage.device.index) == (kind, device)

    name = f"torch.{kind}:{device}"
    return Pool(name, read, "Tensor", storages_where(is_here), source, restart_peak, wait=wait)


def _pinned_usage(cuda: Any, knows_use: bool) -> Usage:
    """Each tensor has a block of its own, so the reserve shows a leak at once too."""
    statistics = cuda.is_initialized() and cuda.host_memory_stats_as_nested_dict()
    if not statistics:
        return Usage()
    reserved = statistics.get("reserved_bytes", statistics["allocated_bytes"])["current"]
    return Usage(statistics["active_bytes"]["current"] if knows_use else reserved, reserved)


def _is_pinned(storage: Any) -> bool:
    return storage.device.type == "cpu" and bool(storage.is_pinned())


def storages_where(
    is_wanted: Callable[[Any], bool],
) -> Callable[[object, set[object]], Iterator[Storage]]:
    def storages_of(value: object, seen_nodes: set[object]) -> Iterator[Storage]:
        if issubclass(type(value), _tensors.tensor_type()):
            for tensor in (value, *_tensors.saved_for_backward(value, seen_nodes)):
                storage = _tensors.storage_of(tensor)
                if storage is not None and is_wanted(storage):
                    yield Storage(storage._cdata, storage.nbytes())

    return storages_of


@contextlib.contextmanager
def giving_way_to_profiler() -> Iterator[None]:
    """A profiler that finds CUPTI taken records nothing of the GPU, for the rest of the process."""
    profiler: Any = sys.modules.get("torch.autograd.profiler")
    prepare = getattr(profiler, "_prepare_profiler", None)
    if not prepare:
        yield
        return

    def give_way_and_prepare(*arguments: object, **keywords: object) -> object:
        _library.library().leakloop_python_give_way()
        return prepare(*arguments, **keywords)

    profiler._prepare_profiler = give_way_and_prepare
    try:
        yield
    finally:
        profiler._prepare_profiler = prepare
