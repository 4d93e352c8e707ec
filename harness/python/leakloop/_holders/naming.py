"""Turns a path of objects into the expression that a person would write."""

import os
import re
import sys
import types
from dataclasses import dataclass, field

from leakloop._holders.facts import Holder, Step
from leakloop._holders.records import INDEX, KEY, OWN_DICT, VARIABLE, Path, Record

_FRAMEWORKS = {*sys.stdlib_module_names, "torch", "numpy", "jax"}
# torch.nn.Module keeps its attributes in these.
_MODULE_ATTRIBUTE = re.compile(r"\._(?:parameters|buffers|modules)\['(\w+)'\]")
_SUBSCRIPT = re.compile(r"""\[(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\]'"])*\]""")
_PART = re.compile(rf"\[('[^'\\]*)'\]|{_SUBSCRIPT.pattern}| -> \w+|(\w+)")


@dataclass
class Name:
    """An expression that starts at a variable, and the variables that led to that one."""

    expression: str
    place: str
    earlier: list[Step] = field(default_factory=list)

    @property
    def written(self) -> str:
        return _MODULE_ATTRIBUTE.sub(
            lambda found: f"[{found[1]}]" if found[1].isdigit() else f".{found[1]}", self.expression
        )

    @property
    def key(self) -> str:
        """One member of a list or a table is as good as another."""
        return f"held by `{_SUBSCRIPT.sub('[]', self.written)}` in {self.place}"

    @property
    def parts(self) -> list[str]:
        """Its variable, attributes and keys. A key starts with a quote, and must be a string."""
        return [key or word for key, word in _PART.findall(self.written) if key or word]

    @property
    def steps(self) -> list[Step]:
        return [*self.earlier, Step(f"`{self.written}` in {self.place}", self.written)]

    def go_to_variable(self, name: str, place: str) -> None:
        self.earlier, self.expression, self.place = self.steps, name, place


def function_name(code: types.CodeType) -> str:
    if code.co_name != "<lambda>":
        return f"{code.co_name}()"
    return f"the lambda at {os.path.basename(code.co_filename)}:{code.co_firstlineno}"


def variable_of_function(function: Record, kept: Record, value: Record) -> tuple[str, str] | None:
    """Its name and place, if `kept` is the function's closure or its defaults."""
    code = function.code
    if function.kind is not types.FunctionType or not code or value.link not in (INDEX, KEY):
        return None
    if kept.written == ".__closure__":
        return code.co_freevars[value.key], f"the closure of {function_name(code)}"
    parameters = code.co_varnames[: code.co_argcount][-kept.length :]
    if kept.written == ".__kwdefaults__" or (
        kept.written == ".__defaults__" and value.key < len(parameters)
    ):
        name = parameters[value.key] if value.link == INDEX else str(value.key)
        return name, f"the default arguments of {function_name(code)}"
    return None


def name_of(path: Path) -> Name:
    name, steps, at = Name(path.variable, path.place), path.steps, 1
    while at < len(steps):
        holder, step, ahead = steps[at - 1], steps[at], steps[at + 1 : at + 2]
        if step.link == VARIABLE:
            name.go_to_variable(step.key[0], f"{step.key[1].co_name}()")
        elif step.defined_class and ahead:
            name.go_to_variable(
                step.defined_class.__name__, f"module {step.defined_class.__module__}"
            )
        elif ahead and (variable := variable_of_function(holder, step, ahead[0])):
            name.go_to_variable(*variable)
            at += 1
        elif holder.kind is types.MethodType and holder.code and step.written == ".__self__":
            method = getattr(holder.code, "co_qualname", holder.code.co_name)
            name.go_to_variable("self", method.rpartition(">.")[2] + "()")
        elif ahead and step.link == OWN_DICT:
            name.expression += f".{ahead[0].key}" if type(ahead[0].key) is str else ""
            at += 1
        elif step.written != ".gi_frame":
            is_hidden = not step.written and ahead and holder.kind is not types.CellType
            name.expression += f" -> {step.kind.__name__}" if is_hidden else step.written
        at += 1
    return name


def _owning_module(path: Path) -> str | None:
    """That of the innermost class on the way that is not Python's own, or else the variable's."""
    homes = [str(each.kind.__module__) for each in path.steps if each.array is None]
    others = [each for each in homes if each.partition(".")[0] not in sys.stdlib_module_names]
    return others[-1] if others else path.module


def files_of_owners(path: Path) -> list[str]:
    """Where the classes on the way are written, the innermost first, and then the variable."""
    classes = [each.defined_class or each.kind for each in reversed(path.steps)]
    names = [str(base.__module__) for each in classes for base in each.__mro__] + [
        path.module or ""
    ]
    modules = [sys.modules.get(e) for e in names if e.partition(".")[0] not in _FRAMEWORKS]
    files = [vars(each).get("__file__") for each in modules if type(each) is types.ModuleType]
    files += [code.co_filename for code in (*(each.code for each in path.steps), path.code) if code]
    return [each for each in dict.fromkeys(files) if type(each) is str]


def held_by(path: Path, name: Name, text: str, last: Step, hint: str | None = None) -> Holder:
    return Holder(
        "held",
        text,
        [*name.steps, last],
        name.key,
        hint,
        root=path.variable,
        module=_owning_module(path),
        bound=next((each.bound for each in reversed(path.steps) if each.bound), 0),
        identity=path.steps[-1].address,
        is_global=bool(path.module)
        and not path.code
        and not any("[" in each.text for each in name.steps),
    )
