"""Counters that are read in Python, and judged by the library like any meter."""

import ctypes
import operator
from collections.abc import Callable, Mapping

from leakloop import _library
from leakloop._error import LeakError
from leakloop._options import Gauge
from leakloop._pools import find_pools
from leakloop._pools.pool import Pool
from leakloop._signals import is_from_signal_handler

_NO_VALUE = -(2**63)
_CHANGED_INTERFACE = (AttributeError, KeyError, TypeError)

# What the library reads: a value, its capacity, its peak, and a pool's reserve. The last cells are
# the framework's figure of the peak: as it was before the loop, and as it is.
_Cells = ctypes.c_int64 * 6
_PEAK, _RESERVE, _EARLIER_PEAK, _LATEST_PEAK = 2, 3, 4, 5


def _bounded(value: int) -> int:
    """The library refuses a value this large, where wrapping around would hide it."""
    return max(-(2**62), min(operator.index(value), 2**62))


def _unreadable(pool: Pool, error: Exception) -> str:
    return (
        f"the gauge {pool.name!r} cannot be read with this release of its framework: "
        f"{error!r}. Set LEAKLOOP_SKIP_METERS=gauge:{pool.name} to go on without it"
    )


class Gauges:
    """The user's gauges and the frameworks' pools, registered until closed."""

    def __init__(self, own: Mapping[str, Gauge], *, may_wait: bool = True) -> None:
        self._may_wait = may_wait
        self.pools: dict[Pool, ctypes.Array[ctypes.c_int64]] = {}
        self._follows_peaks = False
        self._own: list[tuple[Callable[[], int], ctypes.Array[ctypes.c_int64]]] = []
        self._added: list[tuple[_library.Gauge, object]] = []
        try:
            for pool in find_pools():
                if pool.name in own:
                    continue
                if isinstance(pool, Pool):
                    self._add_pool(pool)
                else:
                    self._add(pool.name, _Cells(_NO_VALUE), why_not=_library.encode(pool.why))
            for name, gauge in own.items():
                read, capacity = gauge if isinstance(gauge, tuple) else (gauge, 0)
                self._own.append((read, _Cells()))
                self._add(name, self._own[-1][1], capacity=capacity)
            self.read()
        except BaseException:
            self.close()
            raise

    def _add_pool(self, pool: Pool) -> None:
        cells = self.pools[pool] = _Cells()
        cells[_PEAK] = _NO_VALUE
        capacity = _library.address_of(_library.library().leakloop_python_read_next_cell)
        peak = _library.address_of(_library.library().leakloop_python_read_third_cell)
        self._add(
            pool.name,
            cells,
            read_capacity=capacity,
            read_peak=peak,
            is_high_water=pool.is_high_water,
        )
        if _library.library().leakloop_python_skips_gauge(_library.encode(pool.name)):
            del self.pools[pool]
            return
        reserve = ctypes.c_int64.from_buffer(cells, _RESERVE * ctypes.sizeof(ctypes.c_int64))
        source = pool.reserved_from and _library.encode(pool.reserved_from)
        self._add(f"{pool.name}:reserved", reserve, shown_only=True, reserved_from=source)

    def _add(
        self, name: str, cell: "ctypes.Array[ctypes.c_int64] | ctypes.c_int64", **fields: object
    ) -> None:
        library = _library.library()
        gauge = _library.Gauge(
            size=ctypes.sizeof(_library.Gauge),
            name=_library.encode(name),
            read=_library.address_of(library.leakloop_python_read_cell),
            context=ctypes.addressof(cell),
            **fields,
        )
        refusal = library.leakloop_gauge_add(ctypes.byref(gauge))
        if refusal and b"while a loop runs" in refusal:
            return  # This loop is about to be refused for the same reason.
        if refusal:
            raise LeakError(f"the gauge {name!r} cannot be added: {refusal.decode()}")
        self._added.append((gauge, cell))

    def read(self) -> None:
        if not (self.pools or self._own):
            return  # Even empty loops allocate, in every step.
        for pool, cells in self.pools.items():
            try:
                if self._may_wait:
                    pool.wait()
                cells[0], cells[_RESERVE], cells[1], peak = pool.read()
                cells[_LATEST_PEAK] = peak
                if self._follows_peaks:
                    cells[_PEAK] = peak if peak > cells[_EARLIER_PEAK] else _NO_VALUE
                    pool.restart_peak()
            except _CHANGED_INTERFACE as error:
                if is_from_signal_handler(error):
                    raise
                raise LeakError(_unreadable(pool, error)) from error
        for read, cells in self._own:
            cells[0] = _bounded(read())

    def note_peaks(self) -> None:
        """For a watch, after a reading."""
        for pool, cells in self.pools.items():
            name = _library.encode(pool.name)
            _library.library().leakloop_python_note_pool_peak(name, cells[_LATEST_PEAK])

    def follow_peaks(self, limit: int) -> str | None:
        """Only on request, since the program may be reading those figures too. Returns a fault."""
        for pool, cells in self.pools.items():
            try:
                pool.restart_peak()
                usage = pool.read()
            except (*_CHANGED_INTERFACE, RuntimeError) as error:
                if is_from_signal_handler(error):
                    raise
                return _unreadable(pool, error)
            cells[_EARLIER_PEAK] = usage.peak
            if usage.peak - usage.in_use > limit:
                return (
                    f"peak_limit cannot be checked on gauge:{pool.name}, whose framework cannot "
                    f"restart its figure of the peak: that is {usage.peak - usage.in_use:,} bytes "
                    "above the level already. Run this loop in a process of its own"
                )
        self._follows_peaks = True
        return None

    def close(self) -> None:
        for pool in self.pools:
            pool.close()
        while self._added:
            _library.library().leakloop_gauge_remove(self._added[-1][0].name)
            self._added.pop()
