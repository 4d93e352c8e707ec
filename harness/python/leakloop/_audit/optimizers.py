"""The scenarios of optimizers, and of their schedulers."""

import dataclasses
import itertools
from collections.abc import Iterator

from leakloop._audit import arguments
from leakloop._audit.scenario import Plan, Scenario, indented, on_device
from leakloop._audit.subjects import Subject

_SGD = "torch.optim.SGD(model.parameters(), lr=0.01)"

_LOSS = "loss = (model(x) - 1).square().mean()"
_BACKWARD = f"optimizer.zero_grad()\n{_LOSS}\nloss.backward()"
_CLOSURE = f"def closure():\n{indented(_BACKWARD)}\n    return loss\n"

# A quick loop would be over before RAdam and its like leave their first branch, after five steps.
_QUICK: dict[str, object] = {"quick": True, "warmup": 5}

# Some call the closure themselves, and some want gradients before it.
_STEPS = {
    "plain": f"{_BACKWARD}\noptimizer.step()",
    "closure": f"{_CLOSURE}closure()\noptimizer.step(closure)",
    "loss": f"{_BACKWARD}\noptimizer.step(lambda: loss)",
}

_MODELS = {
    "dense": ("torch.nn.Linear(4, 4)", "torch.randn(8, 4)"),
    "sparse_gradients": ("torch.nn.Embedding(8, 4, sparse=True)", "torch.tensor([1, 2, 2, 5])"),
    "convolution": ("torch.nn.Conv2d(2, 2, 2)", "torch.randn(2, 2, 3, 3)"),
}

_ROUND_TRIP = "{0}.load_state_dict({0}.state_dict())"


def _with_graph(step: str) -> str:
    return step.replace("backward()", "backward(create_graph=True)")


def _model(kind: str, device: str) -> str:
    model, inputs = (on_device(each, device) for each in _MODELS[kind])
    return f"model = {model}\nx = {inputs}"


def _first_arguments(subject: Subject) -> list[str]:
    first = subject.parameters[0].name if subject.parameters else ""
    if "optim" in first:
        return [_SGD]
    if first in ("model", "module", "net"):
        return ["model"]
    # Some take only matrices, or want to be told which group has them.
    groups = '[{"params": [model.weight], "use_muon": True}]'
    return ["model.parameters()", "[model.weight]", groups]


def _optimizer_plan(subject: Subject, first: str, step: str, usual_model: str) -> Plan:
    parameters = subject.parameters[1:]
    needed = arguments.required(parameters, model="model", params="model.parameters()")

    def built(*options: tuple[str, str], model: str = usual_model) -> Scenario:
        call = arguments.spelled(subject.spelling, first, **needed | dict(options))
        set_up = f"{_model(model, subject.device)}\noptimizer = {call}"
        if "model.weight" in first:  # Nothing would clear its gradient.
            set_up = set_up.replace("\nx = ", "\nmodel.bias = None\nx = ")
        if hasattr(subject.cls, "train"):  # as those without a schedule ask
            set_up += "\noptimizer.train()"
        changes = tuple(map("=".join, options))
        return Scenario(set_up, step, changes, subject.preamble, _QUICK)

    defaults, options = built(), list(arguments.options(parameters))
    yield defaults.thorough()
    yield from map(built, options)
    yield from _ways_to_step(defaults)
    for model in _MODELS:
        if model not in ("dense", usual_model):
            yield dataclasses.replace(built(model=model), changes=(model,))
    # A gradient with a graph keeps its weight alive, which is no fault of the optimizer's.
    yield dataclasses.replace(defaults, step=f"{step}\nmodel.zero_grad()").built_and_dropped()
    for one, other in itertools.combinations(options, 2):
        if one[0] != other[0]:
            yield built(one, other)
    # It is the one way that brings graphs to the code behind an option.
    if _with_graph(step) != step:
        for option in options:
            yield _changed(built(option), "create_graph", _with_graph(step))


def _changed(scenario: Scenario, change: str, step: str) -> Scenario:
    return dataclasses.replace(scenario, changes=(*scenario.changes, change), step=step)


def _ways_to_step(defaults: Scenario) -> Plan:
    step = defaults.step
    without_gradient = "backward(inputs=optimizer.param_groups[0]['params'][:1]"
    ways = {
        "closure": step.replace(_STEPS["plain"], _STEPS["closure"]),
        "create_graph": _with_graph(step),
        "missing_gradients": step.replace("backward(", without_gradient + ", ").replace(", )", ")"),
        "state_dict": f"{step}\n{_ROUND_TRIP.format('optimizer')}",
    }
    yield from (_changed(defaults, name, way) for name, way in ways.items() if way != step)


def _instance_plan(subject: Subject, step: str) -> Plan:
    """It cannot be copied whole, so it is stepped itself, on its own parameters."""
    set_up = 'optimizer = subject\nweights = [p for g in subject.param_groups for p in g["params"]]'
    step = step.replace(_LOSS, "loss = sum(p.square().mean() for p in weights)")
    defaults = Scenario(set_up, step, preamble=subject.preamble, options=_QUICK)
    yield defaults.thorough()
    yield from _ways_to_step(defaults)


def optimizer_plans(subject: Subject) -> Iterator[Plan]:
    steps = [*_STEPS.values(), _with_graph(_STEPS["plain"])]
    if not subject.factory:
        yield from (_instance_plan(subject, step) for step in steps)
        return
    for first in _first_arguments(subject):
        yield from (_optimizer_plan(subject, first, step, "dense") for step in steps)
        yield _optimizer_plan(subject, first, steps[0], "sparse_gradients")


def _scheduler_plan(subject: Subject, first: str, extra: dict[str, str]) -> Plan:
    parameters = [each for each in subject.parameters[1:] if each.name not in extra]
    needed = arguments.required(parameters) | extra
    # One that waits for a plateau is given the loss, graph and all.
    wants_loss = any(each.is_required for each in arguments.parameters_of(subject.cls.step)[1:])
    step = f"{_STEPS['plain']}\nscheduler.step({'loss' if wants_loss else ''})"

    def built(*options: tuple[str, str]) -> Scenario:
        call = arguments.spelled(subject.spelling, first, **needed | dict(options))
        set_up = f"{_model('dense', subject.device)}\noptimizer = {_SGD}\n"
        set_up += f"scheduler = {call if subject.factory else 'subject'}"
        return Scenario(set_up, step, tuple(map("=".join, options)), subject.preamble)

    defaults = built()
    yield defaults.thorough()
    yield from map(built, arguments.options(parameters))
    yield _changed(defaults, "state_dict", f"{step}\n{_ROUND_TRIP.format('scheduler')}")
    if subject.factory:
        yield defaults.built_and_dropped()


def scheduler_plans(subject: Subject) -> Iterator[Plan]:
    inner = "torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.99)"
    others = {"schedulers": f"[{inner} for _ in range(3)]", "total_steps": "100_000"}
    names = [each.name for each in subject.parameters]
    first = others.get(names[0], "optimizer") if names else ""
    yield _scheduler_plan(
        subject, first, {name: others[name] for name in names[1:] if name in others}
    )
