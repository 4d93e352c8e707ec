"""Keeps a subject off the network, so that it downloads no weights."""

import contextlib
import socket
import threading
from collections.abc import Callable, Iterator
from typing import Any


class Download(BaseException):
    """Not an Exception, which a client would take for a reason to try again."""


@contextlib.contextmanager
def offline() -> Iterator[None]:
    """Raises Download even if the subject has caught it. Older threads are not the subject's."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    addresses: list[object] = []

    def guarded(original: Callable[..., object]) -> Callable[..., object]:
        def call(first: Any, *rest: object, **keywords: object) -> object:
            is_local = getattr(first, "family", None) == socket.AF_UNIX
            if is_local or threading.current_thread() in others:
                return original(first, *rest, **keywords)
            addresses.append(rest[0] if isinstance(first, socket.socket) else first)
            raise Download(addresses[0])

        return call

    with contextlib.ExitStack() as undo:
        places = (socket, "getaddrinfo"), (socket.socket, "connect"), (socket.socket, "connect_ex")
        for owner, name in places:
            if name in vars(owner):
                undo.callback(setattr, owner, name, vars(owner)[name])
            else:
                undo.callback(delattr, owner, name)
            setattr(owner, name, guarded(getattr(owner, name)))
        try:
            yield
        finally:
            if addresses:
                raise Download(addresses[0])
