"""Tells what a signal's handler has raised in leakloop's code from that code's own faults."""


def is_from_signal_handler(error: BaseException) -> bool:
    """A handler is given the frame that it interrupts, which is also its caller."""
    trace = error.__traceback__
    while trace and (inner := trace.tb_next):
        for value in inner.tb_frame.f_locals.values():
            if any(each is trace.tb_frame for each in (value if type(value) is tuple else [value])):
                return True
        trace = inner
    return isinstance(error, KeyboardInterrupt)
