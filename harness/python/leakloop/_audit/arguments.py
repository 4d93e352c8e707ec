"""Reads from a signature and its documentation which arguments a function takes in earnest."""

import contextlib
import enum
import inspect
import re
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

# For a parameter that has no default, by the names that libraries give it.
_USUAL = (
    (r"(.*_)?(max_lr|lr_max)", "0.1"),
    (r"(.*_)?(min_lr|lr_min|end_lr|final_lr)", "0.001"),
    (r"(.*_)?(lr|learning_rate)", "0.01"),
    (r"(.*_)?(gamma|momentum|beta\d?|decay|factor)", "0.9"),
    (r"lr_lambda", "lambda epoch: 0.99"),
    (r"milestones", "[3, 6]"),
    (r".*warm_?up.*(steps?|epochs?|iters?)|step_size.*|T_0|k", "3"),
    # A schedule may refuse to go past its end.
    (r"T_max|t_total|(total|max|num|num_training|n)_(steps?|epochs?|iters?|iterations)", "100_000"),
    (r"(num|n)_(classes|labels|outputs)", "3"),
    (r"base_optimizer", "torch.optim.SGD"),
)
_BY_TYPE = {"bool": "False", "int": "3", "float": "0.5"}

_COUNT = re.compile(
    r"(^|_)(n|k|num|count|size|freq\w*|period|gap|(step|epoch|iter)s?|warm_?up)(_|$)"
)
_CONTAINER = re.compile(r"(?i)\b(?!union|optional)\w+\[([^][]|\[[^]]*\])*\]")
# These only scale a formula, and 0 is no value for them.
_SCALE = re.compile(r"(^|_)(lr|learning_rate|eps\w*|tol\w*|delta)\d?(_|$)")


class Unsupplied(Exception):  # noqa: N818
    """Its arguments are the names of the parameters that nothing can be guessed for."""


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any
    annotation: Any
    documentation: str

    @property
    def is_required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def type_text(self) -> str:
        """Its annotation, or else the type in `name (type):` or `name: type.`"""
        if self.annotation is not inspect.Parameter.empty:
            return str(self.annotation)
        stated = re.match(r"\s*\((.*?)\)|\s*:\s*([\w\[\], |]+?)(\.|\n|$)", self.documentation)
        return stated[1] or stated[2] or "" if stated else ""

    @property
    def type_words(self) -> list[str]:
        return re.findall(r"\w+", self.type_text)

    @property
    def number_type(self) -> str:
        """Python's `weight_decay=0` is no count, so an int as the default does not tell."""
        words = re.findall(r"\w+", _CONTAINER.sub("", self.type_text))
        if stated := [each for each in ("float", "int", "bool") if each in words]:
            return stated[0]
        if type(self.default) is int:
            return "int" if self.default or _COUNT.search(self.name) else "float"
        if self.is_required and not self.type_words and _COUNT.search(self.name):
            return "int"
        return type(self.default).__name__ if type(self.default) in (float, bool) else ""


def _documentation(name: str, *owners: object) -> str:
    """What follows the name in its paragraph, in the styles of Google, NumPy and Sphinx."""
    pattern = rf"^( *)(?::param )?{re.escape(name)}( *[:(].*(?:\n\1 +.*)*)"
    found = (re.search(pattern, inspect.getdoc(each) or "", re.MULTILINE) for each in owners)
    return next((each[2] for each in found if each), "")


def _signatures(function: Any) -> Iterator[tuple[object, object, list[inspect.Parameter]]]:
    """Of a function, or of a class's constructor and then its bases', each with its owner."""
    if not isinstance(function, type):
        listed = inspect.signature(function).parameters.values()
        yield getattr(function, "func", function), function, list(listed)
    for owner in getattr(function, "__mro__", ()):
        for name in ("__init__", "__new__"):
            if inspect.isfunction(method := getattr(owner, name)) and name in vars(owner):
                yield owner, method, list(inspect.signature(method).parameters.values())[1:]
                break


def parameters_of(function: Callable[..., object]) -> list[Parameter]:
    """A class that takes **kwargs has the optional ones of its bases too."""
    found: dict[str, Parameter] = {}
    with contextlib.suppress(ValueError):  # It is written in C.
        for owner, method, listed in _signatures(function):
            is_first = not found
            for each in listed:
                is_named = each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
                if is_named and (is_first or each.default is not each.empty):
                    about = _documentation(each.name, owner, method)
                    parameter = Parameter(each.name, each.default, each.annotation, about)
                    found.setdefault(each.name, parameter)
            if not any(each.kind is each.VAR_KEYWORD for each in listed):
                break
    return list(found.values())


def _choices(parameter: Parameter) -> list[str]:
    """Of a Literal, or those words that are documented in quotes beside its default."""
    annotation, default = parameter.annotation, parameter.default
    if isinstance(default, enum.Enum):
        return [each.value for each in type(default)] if isinstance(default, str) else []
    if "Literal" in parameter.type_words and typing.get_origin(annotation) is not list:
        return re.findall(r"['\"]([\w.+-]+)['\"]", str(annotation))
    quoted = re.findall(r"['\"`]([a-z][\w+-]*)['\"`]", parameter.documentation)
    is_optional_word = default is None and "str" in parameter.type_words
    return quoted if is_optional_word or isinstance(default, str) and default in quoted else []


def required(parameters: list[Parameter], **known: str) -> dict[str, str]:
    """The source of a value for each that has no default."""
    values = {}
    for each in parameters:
        usual = [value for pattern, value in _USUAL if re.fullmatch(pattern, each.name)]
        # Before 2.0, PyTorch marked these with a default of its own.
        if each.is_required or repr(each.default) == "<required parameter>":
            guesses = [*usual, *map(repr, _choices(each)), _BY_TYPE.get(each.number_type, "")]
            values[each.name] = known.get(each.name, guesses[0])
    if missing := [name for name, value in values.items() if not value]:
        raise Unsupplied(*missing)
    return values


def _other_values(parameter: Parameter) -> list[object]:
    """Those that may take the code down another branch."""
    default, kind = parameter.default, parameter.number_type
    if isinstance(default, bool):
        return [not default]
    if choices := _choices(parameter):
        return [each for each in dict.fromkeys(choices) if each != default]
    is_scale = _SCALE.search(parameter.name)
    if default is None:
        values: dict[str, list[object]] = {"bool": [True, False], "int": [2], "float": [0.5]}
        return [] if is_scale else values.get(kind, [])
    if type(default) not in (int, float):
        return []
    if kind == "int":
        # So that what follows a warm-up, or comes every so many steps, comes at once.
        return [] if default < 0 else [1 if default > 1 else 2]
    return [0.1] if default == 0 else [] if is_scale else [0.0]


def options(parameters: list[Parameter]) -> Iterator[tuple[str, str]]:
    """Each as its name and the source of a value."""
    for each in parameters:
        if not each.is_required and not each.name.startswith("_"):
            yield from ((each.name, repr(value)) for value in _other_values(each))


def spelled(function: str, *positional: str, **keywords: str) -> str:
    words = [*positional, *(f"{name}={value}" for name, value in keywords.items())]
    return f"{function}({', '.join(words)})"
