"""Finds in a class's documentation how it is built, and what it is first called with."""

import ast
import doctest
import inspect
from collections.abc import Iterator
from typing import NamedTuple


class Example(NamedTuple):
    imports: str
    before: str  # the other statements that come first
    built: str
    inputs: list[ast.AST]


def _statements(cls: type) -> Iterator[ast.stmt]:
    try:
        for example in doctest.DocTestParser().get_examples(inspect.cleandoc(cls.__doc__ or "")):
            yield from ast.parse(example.source).body
    except (ValueError, SyntaxError):  # What came before may do.
        return


def _is_call_of(node: ast.AST, *functions: str) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func) in functions


def example_of(cls: type) -> Example | None:
    imports: list[str] = []
    before: list[str] = []
    variable = built = ""
    for statement in _statements(cls):
        calls = (variable, f"{variable}.update") if variable else ()
        for node in ast.walk(statement):
            if isinstance(node, ast.Call) and _is_call_of(node, *calls):
                inputs = [*node.args, *node.keywords]
                return Example("\n".join(imports), "\n".join(before), built, inputs)
        match statement:
            case ast.Assign([ast.Name(name)], value) if _is_call_of(value, cls.__name__):
                variable, built = name, ast.unparse(value)
            case ast.Import() | ast.ImportFrom():
                imports.append(ast.unparse(statement))
            case ast.Expr():  # It only shows something, or does what an audit should not.
                pass
            case _:
                before.append(ast.unparse(statement))
    return None
