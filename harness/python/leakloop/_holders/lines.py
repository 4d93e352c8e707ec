"""From the stacks that have allocated memory to the line of Python that has to change."""

import ast
import functools
import itertools
from collections.abc import Iterator, Sequence, Set

from leakloop._holders import naming
from leakloop._holders.eviction import evicts_from
from leakloop._holders.records import Path
from leakloop._holders.source import ADDS, REPLACES, Sources, Statement, is_storing, name_of
from leakloop._holders.stacks import Line, frames_of, shared_calls

_ANY = ADDS | REPLACES


class Stores:
    """Finds the statement that stores into what a path leads to."""

    def __init__(self, sources: Sources, stack: int, path: Path, is_chain: bool) -> None:
        """A graph is a chain too. Whatever gives one a new head extends it."""
        self._sources, self._is_chain = sources, is_chain
        self._names, self._homes = naming.name_of(path).parts, naming.files_of_owners(path)
        self._lines = [Line(each, stack, at) for at, each in enumerate(frames_of(stack))]
        self._users = [each for each in self._lines if each.frame.is_users]

    def _in_functions(
        self, lines: list[Line], names: Sequence[str], forms: int, looks_ahead: bool
    ) -> Iterator[Line]:
        for line in lines if names else ():
            if self._sources.has_word(line.frame.file, _word_in(names)):
                for each in self._sources.onward(line.frame):
                    is_own = each.first <= line.frame.line
                    if (is_own or looks_ahead) and each.store_into(names) & forms:
                        yield line if is_own else line.moved_to(each.first)

    def _in_files(self, names: Sequence[str], forms: int) -> Iterator[Line]:
        """One that is known to have run, or else the only one that adds in a file of the user's."""
        users = {each.frame.file: each.frame for each in self._users}
        for file in dict.fromkeys([*users, *self._homes]) if names else ():
            found = self._sources.of_file(file, _word_in(names))
            found = [each for each in found if each.store_into(names) & forms]
            yield from filter(None, (Line.running(file, e.first, e.last) for e in found))
            adding = [each for each in found if each.store_into(names) == ADDS]
            if len(adding) == 1 and file in users:
                function = getattr(adding[0].scope, "name", "<module>")
                yield Line(users[file]._replace(line=adding[0].first, function=function))

    def on_the_stack(self) -> Line | None:
        names = self._names
        searches = [self._in_functions(self._users, names, _ANY, False)]
        searches += [
            self._in_functions(self._users, names[:length], REPLACES, False)
            for length in range(len(names) - 1 if self._is_chain else 0, 0, -1)
        ]
        at_home = [e for e in self._lines if e.frame.tells and e.frame.file in self._homes]
        searches.append(self._in_functions(at_home, names, _ANY, False))
        return next(itertools.chain(*searches), None)

    def elsewhere(self) -> Line | None:
        """From the surest evidence down."""
        forms = _ANY if self._is_chain else ADDS
        searches = (
            self._in_functions(self._users, self._names, forms, True),
            self._in_files(self._names, forms),
            self._in_functions(self._users, self._names, REPLACES, True),
            self._in_functions(self._users, self._owner, forms, True),
            self._in_files(self._owner, ADDS),
        )
        return next(itertools.chain(*searches), None)

    def evicts_near(self, store: Line) -> bool:
        """A library's store goes by the user's line that calls it."""
        frames = [store.frame, *frames_of(store.stack)[store.depth :]]
        users = [each for each in frames if each.is_users]
        return bool(users) and evicts_from(self._sources, users[0], self._names)

    def on_behalf_of(self, store: Line) -> Line:
        """A container of the user's own stores for whoever has called it."""
        while not self._is_chain:
            callers = [e for e in self._users if e.stack == store.stack and e.depth > store.depth]
            caller = next(self._in_functions(callers, self._owner, ADDS, False), None)
            if not caller:
                break
            store = caller
        return store

    @property
    def _owner(self) -> Sequence[str]:
        return () if self._names[-2:-1] == ["self"] else self._names[:-1]


def _word_in(names: Sequence[str]) -> str:
    """That any store has in its text. A key may be computed."""
    return "" if names[-1][0] == "'" else names[-1]


def _compare_in_time(a: Line, b: Line) -> int:
    """Where two stacks part, the lower line has run first."""
    one, other = frames_of(a.stack), frames_of(b.stack)
    shared = shared_calls(one, other)
    return one[-shared].line - other[-shared].line if shared else 0


def _links(statement: Statement, members: set[str], attributes: Set[str]) -> bool:
    """Whether it stores one of these variables in another, or in one of these attributes."""
    stores: list[tuple[ast.AST, Sequence[ast.AST]]] = [
        (each, [getattr(statement.parts[0], "value", each)]) for each in statement.targets
    ]
    stores += [(call.func, call.args) for call in statement.calls if is_storing(call)]
    for place, values in stores:
        owners = [each for each in ast.walk(place) if each is not place]
        nodes = [node for each in values for node in ast.walk(each)]
        fields = {id(each.value) for each in nodes if isinstance(each, ast.Attribute)}
        is_in_ring = name_of(place) in attributes or any(name_of(e) in members for e in owners)
        if isinstance(place, ast.Name) and is_in_ring:
            return True  # A frame is in the ring, by this variable.
        if is_in_ring and any(
            name_of(each) in members and id(each) not in fields for each in nodes
        ):
            return True
    return False


def closing_line(sources: Sources, stacks: Sequence[int], attributes: Set[str]) -> Line | None:
    """A ring is closed where its last member is made, unless a later line links the members."""
    made = list(filter(None, map(Line.innermost, stacks)))
    last = max(made, key=functools.cmp_to_key(_compare_in_time), default=None)
    others = [frame for stack in stacks for frame in frames_of(stack)]
    for at, frame in enumerate(frames_of(last.stack) if last else ()):
        if last and frame.tells:
            beside = {each for each in others if each.is_in(frame) and each.line <= frame.line}
            members = {
                name_of(target)
                for each in beside
                for statement in sources.onward(each)[:1]
                for target in statement.targets
            }
            members.discard("")
            if links := [e for e in sources.onward(frame) if _links(e, members, attributes)]:
                return Line(frame, last.stack, at).moved_to(max(links[-1].first, frame.line))
            if frame.is_users:
                break
    return last


def for_whom(cure: str | None, line: Line | None, way_round: str = "") -> str | None:
    """A cure that is an edit of a library's line is not for the reader to apply. Where the library
    may only be misused, `way_round` says what to try first."""
    if not cure or not line or line.frame.is_users:
        return cure
    lead = f"{way_round}. Otherwise this" if way_round else "this"
    return f"{lead} is a bug inside {line.frame.package}, and the cure there is: {cure}"
