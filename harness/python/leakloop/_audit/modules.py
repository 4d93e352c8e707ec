"""The scenarios of modules, losses and autograd functions, on the inputs that were given."""

import dataclasses
from collections.abc import Iterator

from leakloop._audit import arguments
from leakloop._audit.scenario import Plan, Scenario, on_device
from leakloop._audit.subjects import Subject

_HELPERS = """from torch.utils._pytree import tree_flatten, tree_map

def batch(x, graph=False):
    if not torch.is_tensor(x):
        return x
    return {}.detach().clone().requires_grad_(graph and x.is_floating_point())

def tracked(values):
    return [x for x in tree_flatten(values)[0] if torch.is_tensor(x) and x.requires_grad]

def loss_of(values):
    return sum(x.abs().square().sum() for x in tracked(values))"""

_FAILING = """

from torch.utils._python_dispatch import TorchDispatchMode

class FailsAt(TorchDispatchMode):  # as when memory runs out
    def __init__(self, operation):
        super().__init__()
        self.left = operation

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.left -= 1
        if self.left == 0:
            raise RuntimeError("out of memory")
        return function(*args, **kwargs or {})"""

_WAYS = {
    "": "loss_of(model(*x)).backward()",
    "no_backward": "model(*x)",
    "retain_graph": "loss = loss_of(model(*x))\nloss.backward(retain_graph=True)\nloss.backward()",
    "second_order": """loss, leaves = loss_of(model(*x)), tracked([x, weights])
loss_of(torch.autograd.grad(loss, leaves, create_graph=True, allow_unused=True)).backward()""",
    "no_grad": "with torch.no_grad():\n    model(*x)",
    # At each of the first operations, and then ever more sparsely.
    "exception": """operation, failing = 1, FailsAt(0)
while failing.left <= 0:
    failing = FailsAt(operation)
    operation += 1 + operation // 8
    try:
        with failing:
            model(*x)
    except Exception:  # It may have become another kind.
        if failing.left > 0:
            raise""",
}

# Each such step calls the subject dozens of times.
_WITH_EXCEPTIONS: dict[str, object] = {"quick": True, "patience": 64}

# A loss may refuse a target that requires a gradient, and an in-place operation any leaf.
_INPUTS = (
    "tree_map(lambda x: batch(x, graph=True), inputs)",
    "[batch(inputs[0], graph=True), *tree_map(batch, inputs[1:])]",
    "[batch(inputs[0], graph=True).clone(), *tree_map(batch, inputs[1:])]",
    "tree_map(batch, inputs)",
)


def _plan(subject: Subject, inputs: str, first: str) -> Plan:
    import torch

    is_class = isinstance(subject.cls, type)
    is_module = is_class and issubclass(subject.cls, torch.nn.Module)
    if is_module and subject.factory:
        built = arguments.spelled(subject.spelling, **arguments.required(subject.parameters))
    elif is_module:
        built = subject.own_instance()
    else:
        is_function = is_class and issubclass(subject.cls, torch.autograd.Function)
        built = subject.spelling + ".apply" * is_function
    set_up = f"model = {on_device(built, subject.device * is_module)}\n"
    set_up += f"weights = {'list(model.parameters())' if is_module else '[]'}"
    preamble = f"{subject.preamble}\n{_HELPERS.format(on_device('x', subject.device))}"

    def scenario(way: str, mode: str = "train", inputs: str = inputs) -> Scenario:
        changes = tuple(filter(None, ["eval" * (mode == "eval"), way * (way != first)]))
        step = f"x = {inputs}\n{_WAYS[way]}" + "\nmodel.zero_grad()" * is_module
        helpers = preamble + _FAILING * (way == "exception")
        code = set_up + f"\nmodel.{mode}()" * is_module
        quick = Scenario(code, step, changes, helpers)
        return dataclasses.replace(quick, options=_WITH_EXCEPTIONS) if way == "exception" else quick

    yield scenario(first).thorough()
    yield from (scenario(way) for way in _WAYS if way != first)
    if is_module:
        yield from (scenario(way, "eval") for way in _WAYS)
    if is_module and built != "subject":
        yield scenario(first).built_and_dropped()


def module_plans(subject: Subject) -> Iterator[Plan]:
    if not subject.has_inputs:
        raise arguments.Unsupplied
    yield from (_plan(subject, inputs, "") for inputs in _INPUTS)
    yield _plan(subject, _INPUTS[-1], "no_backward")  # Nothing in it has a gradient.
