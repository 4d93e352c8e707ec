"""Tells a container that the program bounds by hand from one that only grows. While it fills, only
the source does."""

import ast
from collections.abc import Sequence

from leakloop._holders.source import Sources, Statement, name_of, refers_to
from leakloop._holders.stacks import Frame

_MOST_LINES_AWAY = 12
_REMOVING = "pop", "popleft", "popitem", "remove", "heappop", "heappushpop", "heapreplace"


def _measured_by(statement: Statement) -> list[ast.expr]:
    """A comparison with a remainder is for a log line now and then."""
    kinds = set(map(type, statement.nodes))
    if ast.Compare not in kinds or ast.Mod in kinds:
        return []
    lengths = [each for each in statement.calls if name_of(each.func) in ("len", "size")]
    return [(each.args or [getattr(each.func, "value", each)])[0] for each in lengths]


def evicts_from(sources: Sources, store: Frame, names: Sequence[str]) -> bool:
    """Whether the code around the store, in its function, cuts the container to a slice, or both
    compares a length and takes out or overwrites an item."""
    onward = sources.onward(store)
    measured: list[ast.expr] = []
    removes = overwrites = False
    for each in sources.of_file(store.file) if onward else ():
        if each.scope is not onward[0].scope or abs(each.first - store.line) > _MOST_LINES_AWAY:
            continue
        measured += _measured_by(each)
        for call in (call for call in each.calls if name_of(call.func) in _REMOVING):
            removes |= any(
                refers_to(e, names) for e in (*call.args, getattr(call.func, "value", None))
            )
        for item in (node for node in each.nodes if isinstance(node, ast.Subscript)):
            if not refers_to(item.value, names):
                continue
            is_deleted = isinstance(item.ctx, ast.Del)
            is_part = isinstance(item.slice, ast.Slice) and (item.slice.lower or item.slice.upper)
            if is_part and (is_deleted or any(refers_to(e, names) for e in each.targets)):
                return True
            removes |= is_deleted
            overwrites |= isinstance(item.ctx, ast.Store) and each is not onward[0]
    # Lists that are filled side by side are trimmed by the length of one.
    return (removes and bool(measured)) or (
        overwrites and any(refers_to(e, names) for e in measured)
    )
