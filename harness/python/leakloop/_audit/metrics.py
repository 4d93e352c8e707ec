"""The scenarios of metrics, which are the classes that have update() and compute()."""

import ast
import copy
from collections.abc import Callable, Iterator

from leakloop._audit import arguments
from leakloop._audit.examples import example_of
from leakloop._audit.scenario import Plan, Scenario, on_device
from leakloop._audit.subjects import Subject

# Longer than a graph must grow to count as wasted. A loop passes data that an epoch's end frees.
_EPOCH = 24

_BATCH = """
def batch(x, graph=False):
    if not torch.is_tensor(x):
        return x
    return {}.detach().clone().requires_grad_(graph and x.is_floating_point())"""

# Predictions and targets: of a regression, of two classes, of three, of labels and of images.
_PAIRS = (
    ("torch.rand(8)", "torch.rand(8)"),
    ("torch.rand(8)", "torch.arange(8) % 2"),
    ("torch.rand(8, 3).softmax(1)", "torch.arange(8) % 3"),
    ("torch.rand(8, 3)", "(torch.arange(24) % 2).view(8, 3)"),
    ("torch.arange(8) % 2", "torch.arange(8) // 4"),
    ("torch.rand(8, 3).softmax(1)", "torch.rand(8, 3).softmax(1)"),
    ("torch.rand(2, 3, 16, 16)", "torch.rand(2, 3, 16, 16)"),
)


def _batched(node: ast.AST, graph: bool) -> ast.AST:
    """Each step needs tensors of its own, or keeping them would cost nothing."""
    node = copy.copy(node)
    if isinstance(node, ast.Tuple | ast.List):
        node.elts = [_batched(each, graph) for each in node.elts]  # type: ignore[misc]
    elif isinstance(node, ast.keyword):
        node.value = _batched(node.value, graph)  # type: ignore[assignment]
    elif not isinstance(node, ast.Constant | ast.Starred):
        return ast.parse(f"batch({ast.unparse(node)}{', graph=True' * graph})", mode="eval").body
    return node


def _plan(subject: Subject, built: str, inputs: list[ast.AST], before: str, imports: str) -> Plan:
    cls = subject.cls
    built = on_device(built, subject.device if hasattr(cls, "to") else "")
    lines = dict.fromkeys([*subject.preamble.splitlines(), *imports.splitlines()])
    preamble = "\n".join([*lines, _BATCH.format(on_device("x", subject.device))])
    reset = "metric.reset()" if hasattr(cls, "reset") else f"metric = {built}"

    def scenario(step: str, *changes: str) -> Scenario:
        given = ", ".join(ast.unparse(_batched(each, "graphs" in changes)) for each in inputs)
        set_up = f"{before}\nmetric = {built}".strip()
        return Scenario(set_up, step.replace("...", given, 1), changes, preamble)

    each_step = f"metric.update(...)\nmetric.compute()\n{reset}"
    each_epoch = f"\nif i % {_EPOCH} == {_EPOCH - 1}:\n    metric.compute()\n    {reset}"
    yield scenario(each_step)
    yield scenario(each_step, "graphs")
    yield scenario("metric.update(...)" + each_epoch, "epochs")
    yield scenario("metric.update(...)" + each_epoch, "epochs", "graphs")
    if any("__call__" in vars(each) for each in cls.__mro__):
        yield scenario("metric(...)" + each_epoch, "epochs", "graphs", "called")
    if built != "subject":
        yield scenario("metric.update(...)\nmetric.compute()", "graphs").built_and_dropped()


def _guessed_inputs(update: Callable[..., object]) -> Iterator[str]:
    """A tensor where a number or a text is documented would make up a leak."""
    parameters = [each for each in arguments.parameters_of(update)[1:] if each.is_required]
    for pair in _PAIRS:
        values = []
        for number, each in enumerate(parameters):
            if "Tensor" not in each.type_words and "str" in each.type_words:
                values.append("['the cat sat']")
            elif "Tensor" not in each.type_words and each.number_type:
                values.append(arguments.required([each])[each.name])
            else:
                values.append(pair[min(number, 1)])
        yield ", ".join(values if parameters else pair)
        if len(parameters) == 1 and values[0] in pair:  # as Ignite has them
            yield f"({', '.join(pair)})"


def _parsed(inputs: str) -> list[ast.AST]:
    call = ast.parse(f"update({inputs})", mode="eval").body
    assert isinstance(call, ast.Call)
    return list(call.args)


def metric_plans(subject: Subject) -> Iterator[Plan]:
    given = subject.variables.get("inputs") or ()
    ours = [", ".join(f"inputs[{number}]" for number in range(len(given)))]  # type: ignore[arg-type]
    example = None if given else example_of(subject.cls)
    if example and subject.factory is subject.cls:
        yield _plan(subject, example.built, example.inputs, example.before, example.imports)
    if subject.factory:
        built = arguments.spelled(subject.spelling, **arguments.required(subject.parameters))
    else:
        built = subject.own_instance()
    if example and subject.factory is not subject.cls:
        yield _plan(subject, built, example.inputs, example.before, example.imports)
    for inputs in ours if given else dict.fromkeys(_guessed_inputs(subject.cls.update)):
        yield _plan(subject, built, _parsed(inputs), "", "")
