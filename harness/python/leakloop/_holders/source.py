"""Reads Python source as statements, and says what each of them does with a value."""

import ast
import functools
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leakloop._holders.stacks import Frame
from leakloop._library import encode, library_with_gil
from leakloop._signals import unless_signalled

_STORING_VERB = re.compile(
    "(^|_|(?=[A-Z]))(?i:add|append|assign|enqueue|extend|grow|heappush|insert|push|put|set|store)"
)
_SCOPES = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_PARSED_AS = "<leakloop>"
_QUIET = ("ignore", None, Warning, re.compile(_PARSED_AS), 0)

# A statement gives a variable or attribute a new value, or adds to the one that is there.
REPLACES, ADDS = 1, 2


@dataclass(frozen=True, eq=False)
class Statement:
    """A simple one, or the head of a compound one."""

    parts: Sequence[ast.AST]
    first: int
    last: int
    scope: ast.AST

    @functools.cached_property
    def nodes(self) -> list[ast.AST]:
        return [node for part in self.parts for node in ast.walk(part)]

    @property
    def calls(self) -> list[ast.Call]:
        return [each for each in self.nodes if isinstance(each, ast.Call)]

    @property
    def targets(self) -> list[ast.expr]:
        kinds = ast.Name, ast.Attribute, ast.Subscript
        return [e for e in self.nodes if isinstance(e, kinds) and isinstance(e.ctx, ast.Store)]

    @property
    def returns(self) -> bool:
        return any(isinstance(each, ast.Return | ast.Yield) for each in self.nodes)

    def store_into(self, names: Sequence[str]) -> int:
        """REPLACES, ADDS or 0, for what a path of these names leads to."""
        for target in self.targets:
            if isinstance(target, ast.Subscript) and refers_to(target.value, names):
                return ADDS
            # A variable that is named like an attribute or a key does not replace that.
            if refers_to(target, names) and (len(names) == 1 or not isinstance(target, ast.Name)):
                return REPLACES
        for call in self.calls:
            receivers = [getattr(call.func, "value", None)]
            receivers += call.args[:1] if len(call.args) > 1 else []  # as in heappush(heap, item)
            if is_storing(call) and any(refers_to(each, names) for each in receivers):
                return ADDS
        return 0


def is_storing(call: ast.Call) -> bool:
    verb = name_of(call.func)
    is_in_place = verb.endswith("_") and not verb.startswith("_")  # as PyTorch writes it
    return is_in_place or bool(_STORING_VERB.search(verb))


def name_of(node: ast.AST | None) -> str:
    """The last in `a.b`, `a['b']` or `b`."""
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        return node.slice.value if type(node.slice.value) is str else ""
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


def refers_to(node: ast.AST | None, names: Sequence[str]) -> bool:
    """Or to an item of it. A key starts with a quote, and a computed subscript may be any."""
    if not names or name_of(node) == names[-1].removeprefix("'"):
        return bool(names and name_of(node))
    if isinstance(node, ast.Call) and name_of(node.func) in ("get", "setdefault"):
        return refers_to(ast.Subscript(getattr(node.func, "value", node.func), node), names)
    return isinstance(node, ast.Subscript) and (
        refers_to(node.value, names)
        or (names[-1][0] == "'" and not name_of(node) and refers_to(node.value, names[:-1]))
    )


def _statements_in(parent: ast.AST, scope: ast.AST) -> Iterator[Statement]:
    blocks = ast.stmt, ast.excepthandler, ast.match_case
    for node in (each for each in ast.iter_child_nodes(parent) if isinstance(each, blocks)):
        inner = getattr(node, "body", None) or getattr(node, "cases", None)
        first = getattr(node, "pattern", node).lineno  # type: ignore[union-attr]
        if not inner:
            yield Statement([node], first, getattr(node, "end_lineno", first), scope)
            continue
        head = [each for each in ast.iter_child_nodes(node) if not isinstance(each, blocks)]
        yield Statement(head, first, max(first, getattr(inner[0], "lineno", first) - 1), scope)
        yield from _statements_in(node, node if isinstance(node, _SCOPES) else scope)


def _parse(text: bytes) -> ast.Module | None:
    """catch_warnings() would have the program's own warnings shown once more."""
    filters: list[object] = warnings.filters  # type: ignore[assignment]
    filters.insert(0, _QUIET)
    try:
        with unless_signalled(SyntaxError, ValueError, RecursionError):
            return ast.parse(text, _PARSED_AS)
        return None
    finally:
        filters[:] = [each for each in filters if each is not _QUIET]


class Sources:
    """Each file is read once in a search."""

    def __init__(self) -> None:
        self._texts: dict[str, bytes] = {}
        self._statements: dict[str, list[Statement]] = {}

    def has_word(self, file: str, word: str) -> bool:
        """It spares parsing a file that cannot have the answer."""
        if file not in self._texts:
            self._texts[file] = library_with_gil().leakloop_python_source(encode(file)) or b""
        return encode(word) in self._texts[file]

    def of_file(self, file: str, word: str = "") -> list[Statement]:
        """Those that have the word in their text."""
        if not self.has_word(file, word):
            return []
        if file not in self._statements:
            tree = _parse(self._texts[file])
            self._statements[file] = list(_statements_in(tree, tree)) if tree else []
        if not word:
            return self._statements[file]
        lines, sought = self._texts[file].splitlines(), encode(word)
        return [
            e for e in self._statements[file] if sought in b"".join(lines[e.first - 1 : e.last])
        ]

    def onward(self, frame: Frame) -> list[Statement]:
        """From the frame's own statement to the end of its function."""
        every = self.of_file(frame.file)
        own = [each for each in every if each.first <= frame.line <= each.last]
        return (
            [e for e in every if e.scope is own[-1].scope and e.last >= frame.line] if own else []
        )

    def carrying(self, frame: Frame) -> Iterator[tuple[Statement, set[str]]]:
        """The frame's own statement and the later ones that use its result, each with the names
        that have that result or anything computed from it by then."""
        names: set[str] = set()
        for each in self.onward(frame):
            if each.first <= frame.line or any(name_of(node) in names for node in each.nodes):
                yield each, set(names)
                names.update(filter(None, map(name_of, each.targets)))
