"""Checks a loop's options as far as C cannot, and lays them out for it."""

import ctypes
import numbers
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from leakloop import _library

Folder = str | os.PathLike[str]
Gauge = Callable[[], int] | tuple[Callable[[], int], int]  # the second with its capacity

_WHOLE = ("iterations", "warmup", "horizon", "patience", "cap", "peak_limit")
_REAL = ("allowed_growth", "time_limit")


@dataclass(frozen=True)
class Options:
    iterations: int | None
    warmup: int | None
    horizon: int | None
    patience: int | None
    quick: bool
    allowed_growth: float | None
    cap: int | None
    peak_limit: int | None
    time_limit: float | None
    settle: Callable[[], object] | None
    labels: Mapping[str, object]
    suppressions: str | os.PathLike[str] | None
    vendored: Sequence[Folder]
    expect_leak: bool
    gauges: Mapping[str, Gauge]
    collect: bool
    ranks: Any

    def __post_init__(self) -> None:
        for name in _WHOLE + _REAL:
            _check_number(name, getattr(self, name))
        if not isinstance(self.quick, bool):
            raise TypeError(f"quick is {self.quick!r}, but must be True or False")
        if self.settle is not None and not callable(self.settle):
            raise TypeError(f"settle is {self.settle!r}, but must be a function")
        for name in ("labels", "gauges"):
            if not isinstance(getattr(self, name), Mapping):
                raise TypeError(f"{name} is {getattr(self, name)!r}, but must be a dict")
        for key, value in self.labels.items():
            if not str(key).strip() or "=" in str(key) or "," in f"{key}{value}":
                raise ValueError(
                    f"the label {key!r}: {value!r} needs a key without '=', and no comma in either"
                )
        if not isinstance(self.vendored, Sequence) or not all(
            isinstance(each, str | os.PathLike) for each in self.vendored
        ):
            raise TypeError(
                f"vendored is {self.vendored!r}, but must be a folder or a list of them"
            )
        for name, gauge in self.gauges.items():
            _check_gauge(name, gauge)

    def for_library(self, default_labels: Mapping[str, object]) -> _library.Options:
        laid_out = _library.Options(
            ctypes.sizeof(_library.Options), expect_leak=self.expect_leak, quick=self.quick
        )
        for name in _WHOLE:
            setattr(laid_out, name, operator.index(getattr(self, name) or 0))
        for name in _REAL:
            setattr(laid_out, name, float(getattr(self, name) or 0))
        labels = {**default_labels, **self.labels}
        laid_out.labels = _library.encode(",".join(f"{k}={v}" for k, v in labels.items()))
        if self.suppressions is not None:
            laid_out.suppressions = os.fsencode(self.suppressions)
        laid_out.vendored = b":".join(map(os.fsencode, self.vendored))
        return laid_out


def _check_gauge(name: str, gauge: Any) -> None:
    match gauge:
        case tuple([read, capacity]) if callable(read):
            if not isinstance(capacity, numbers.Integral) or not 0 < int(capacity) < 2**60:
                raise ValueError(
                    f"the capacity of the gauge {name!r} is {capacity!r}, but must be a whole "
                    "number above 0, and below 2**60"
                )
        case _ if not callable(gauge):
            raise TypeError(
                f"the gauge {name!r} is {gauge!r}, but must be a function, or one and a capacity"
            )


def _check_number(name: str, value: Any) -> None:
    if value is None:
        return
    kind, words = (numbers.Integral, "whole number") if name in _WHOLE else (numbers.Real, "number")
    if not isinstance(value, kind) or isinstance(value, bool):
        raise TypeError(f"{name} is {value!r}, but must be a {words}")
    # To C, zero would mean the default, and a huge number would wrap around.
    lowest = "0 or more" if name in ("warmup", "allowed_growth") else "above 0"
    if not 0 <= float(value) < 2**63 or (value == 0 and lowest == "above 0"):
        raise ValueError(f"{name} is {value!r}, but must be {lowest}, and below 2**63")
