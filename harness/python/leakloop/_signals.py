"""Tells what a signal's handler has raised in leakloop's code from that code's own faults."""

import functools
import signal


def _codes_of_handlers() -> list[object]:
    codes = []
    for number in signal.valid_signals():
        handler = signal.getsignal(number)
        while isinstance(handler, functools.partial):
            handler = handler.func
        if callable(handler):
            function = handler if hasattr(handler, "__code__") else type(handler).__call__
            codes.append(getattr(function, "__code__", None))
    return codes


def is_from_signal_handler(error: BaseException) -> bool:
    """A handler is given the frame that it interrupts, which is also its caller. One that has
    deleted its arguments is known by being installed."""
    trace = error.__traceback__
    while trace and (inner := trace.tb_next):
        for value in inner.tb_frame.f_locals.values():
            if any(each is trace.tb_frame for each in (value if type(value) is tuple else [value])):
                return True
        if any(inner.tb_frame.f_code is each for each in _codes_of_handlers()):
            return True
        trace = inner
    return isinstance(error, KeyboardInterrupt)


class unless_signalled:  # noqa: N801
    """As contextlib.suppress(), but what a signal's handler raises goes through."""

    def __init__(self, *kinds: type[BaseException]) -> None:
        self._kinds = kinds

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        return isinstance(error, self._kinds) and not is_from_signal_handler(error)
