"""PyTorch's graphs and rings: the line to change, and that its cure makes the loop clean."""

import collections
import importlib.util
import re
import sys
import unittest
import warnings

from support import CureTest, WatchTest, load_meters, need

need("torch", even_in_ci=False)
load_meters()

import torch  # noqa: E402

BATCH = torch.ones(2, 4)

OPTIMIZER = """
import torch

def decayed(gradient, weight):
    return gradient.add(weight, alpha=0.01)

class Curved(torch.optim.Optimizer):
    def step(self):
        for weight in self.param_groups[0]["params"]:
            state = self.state[weight]
            if not state:
                state.update(mean=torch.zeros_like(weight), curve=torch.ones_like(weight))
            gradient = decayed(weight.grad, weight)
            state["mean"].lerp_(gradient, 0.1)
            state["curve"].addcmul_(state["mean"], state["mean"])
"""


def detached_if(is_cured, tensor):
    return tensor.detach() if is_cured else tensor


class Graphs(CureTest):
    def test_tracking_enters_a_hand_written_optimizer(self):
        def make(is_cured):
            weight, state = torch.ones(4, requires_grad=True), {"speed": 0, "curve": 0}

            def step(i):
                (BATCH @ weight).sum().backward()
                gradient = weight.grad + 0.01 * detached_if(is_cured, weight)
                weight.grad = None
                state["speed"] = 0.9 * state["speed"] + gradient
                state["curve"] = 0.9 * state["curve"] + state["speed"] ** 2

            return step

        self.assert_cure(make, "gradient = weight.grad +", r"^`state\[", "tracking enters here")

    def test_tracking_enters_a_librarys_optimizer(self):
        path = self.write("site-packages/curved.py", OPTIMIZER)
        spec = importlib.util.spec_from_file_location("curved", path)
        curved = sys.modules["curved"] = importlib.util.module_from_spec(spec)
        self.addCleanup(sys.modules.pop, "curved")
        spec.loader.exec_module(curved)

        def make(is_cured):
            model = torch.nn.Linear(4, 1)
            optimizer = curved.Curved(model.parameters(), {})

            def step(i):
                model(BATCH).square().mean().backward()
                with torch.set_grad_enabled(not is_cured):
                    optimizer.step()
                optimizer.zero_grad()

            return step

        cause = self.assert_cure(make, "optimizer.step()", "^`optimizer.state", "bug inside curved")
        self.assertEqual(cause["inside"]["source"], "return gradient.add(weight, alpha=0.01)")

    def test_tracking_enters_a_metric(self):
        class Error:
            total = 0

            def update(self, output, is_cured):
                error = detached_if(is_cured, output) - 1
                self.total += error.abs().sum()

        def make(is_cured):
            model, metric = torch.nn.Linear(4, 2), Error()

            def step(i):
                output = model(BATCH) + 1
                loss = output.square().mean()
                loss.backward()
                metric.update(output, is_cured)

            return step

        self.assert_cure(make, "error = ", "^`metric.total`", "tracking enters here")

    def test_a_sum_of_losses_stays_at_the_sum(self):
        def make(is_cured, has_backward):
            model, totals = torch.nn.Linear(4, 1), {"loss": 0}
            model(BATCH).sum().backward()

            def step(i):
                loss = model(BATCH).square().mean()
                if has_backward:
                    loss.backward()
                share = detached_if(is_cured, loss) / 10
                totals["loss"] += share

            return step

        for has_backward in True, False:
            with self.subTest(has_backward):
                self.assert_cure(make, 'totals["loss"] +=', "^`totals", "^detach it", has_backward)

    def test_a_state_that_is_made_on_first_use_is_no_growing_container(self):
        def make(is_cured):
            weights = [torch.ones(4, requires_grad=True) for _ in range(2)]
            states = collections.defaultdict(dict)

            def step(i):
                for weight in weights:
                    state = states[weight]
                    state["mean"] = 0.9 * state.get("mean", 0) + detached_if(is_cured, weight)

            return step

        self.assert_cure(make, 'state["mean"] =', "holds an autograd graph", "^detach")

    def test_nor_is_a_batch_that_was_fetched_ahead_and_shares_the_graph(self):
        def make(is_cured):
            weight = torch.ones(4, requires_grad=True)
            ahead = collections.deque(maxlen=4)
            buffer = {"storage": {"tensors": {name: torch.zeros(8, 4) for name in "abc"}}}

            def step(i):
                tensors = buffer["storage"]["tensors"]
                for name in tensors:
                    tensors[name][i % 8] = detached_if(is_cured, weight * 2)
                if i % 5 == 0:
                    ahead.clear()
                    ahead.append({name: each[[0, 1]] for name, each in tensors.items()})

            return step

        self.assert_cure(make, "tensors[name][i % 8] =", "holds an autograd graph", "^detach")

    def test_a_layers_statistics_stay_at_their_update(self):
        class Norm(torch.nn.Module):
            running = 0

            def forward(self, x, is_cured):
                mean = x.mean(0)
                self.running = 0.9 * self.running + detached_if(is_cured, mean)
                return x - mean if self.training else x

        def make(is_cured, uses_the_mean):
            model, norm = torch.nn.Linear(4, 4), Norm().train(uses_the_mean)
            return lambda i: norm(model(BATCH), is_cured).square().sum().backward()

        for uses_the_mean in True, False:
            self.assert_cure(
                make, "self.running = ", "^`norm.running`", "^detach it", uses_the_mean
            )

    def test_a_gradient_with_a_graph(self):
        def make(is_cured):
            weight = torch.ones(4, requires_grad=True)
            self.addCleanup(setattr, weight, "grad", None)

            def step(i):
                (weight * weight).sum().backward(create_graph=True)
                weight.grad = None if is_cured else weight.grad

            return step

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.assert_cure(make, "backward(create_graph", "^`weight.grad`", "set .grad to None")


class Compiler(CureTest):
    def test_a_shape_for_each_step(self):
        def make(is_cured):
            torch.compiler.reset()
            total = torch.compile(lambda x: x.sum(), backend="eager", dynamic=False)
            return lambda i: total(torch.ones(4 if is_cured else 2 + i))

        with importlib.import_module("torch._dynamo").config.patch(recompile_limit=256):
            self.assert_cure(make, "total(torch", "^the compile caches", "keep shapes")


class Containers(CureTest):
    def test_items_that_keep_more_than_themselves(self):
        weight = torch.ones(4, requires_grad=True)

        def make(is_cured, item, cure):
            kept = collections.deque(maxlen=4 if is_cured else None)
            return lambda i: kept.append(cure(item()) if is_cured else item())

        for hint, item, cure in (
            (r"\.detach\(\)", lambda: weight * 2, torch.Tensor.detach),
            (r"\.clone\(\) of the view", lambda: torch.ones(99, 9)[0], torch.clone),
            (r"\.clone\(\), which lets", lambda: torch.ones(4).share_memory_(), torch.clone),
        ):
            with self.subTest(hint):
                self.assert_cure(make, "kept.append(", "^`kept`", hint, item, cure)

    def test_hooks(self):
        def make(is_cured):
            model = torch.nn.Linear(4, 1)

            def step(i):
                handle = model.register_forward_hook(lambda *_: None)
                if is_cured:
                    handle.remove()

            return step

        self.assert_cure(
            make, "register_forward_hook", "_forward_hooks", r"^register .* remove\(\)"
        )

    @unittest.skipUnless(importlib.util.find_spec("torchmetrics"), "needs torchmetrics")
    def test_a_metric_that_stores_every_batch(self):
        def make(is_cured):
            metric = importlib.import_module("torchmetrics").CatMetric()

            def step(i):
                metric.update(torch.ones(400))
                if is_cured:
                    metric.reset()

            return step

        self.assert_cure(make, "metric.update(", "^`metric.value`", r"^this metric .* reset\(\)")


# For each ring: the step, the edit that is its cure, its line, its words and those of the cure.
RINGS = {
    "a view on its base": (
        """
        query = torch.zeros(400)
        view = query[...]
        query.result = view
        """,
        ("query[...]", "query[...].clone()"),
        "view = query",
        "Tensor is a view of -> Tensor.result",
        "clone()",
    ),
    "a saved view of what is written in place": (
        """
        state = torch.zeros(2, 400)
        update = state[0] * weight
        state[1] = update
        """,
        ("state[0]", "state[0].clone()"),
        "state[1] = update",
        "MulBackward0 has saved",
        "clone() the view",
    ),
    "a hook that captures its output": (
        """
        output = weight * 2
        output.grad_fn.register_hook(lambda *_, kept=output: None)
        """,
        ("kept=output", "kept=weakref.ref(output)"),
        "register_hook",
        "has a hook -> the lambda at",
        "weakref",
    ),
    "a gradient with a graph": (
        """
        own = torch.ones(400, requires_grad=True)
        (own * own).sum().backward(create_graph=True)
        """,
        ("True)\n    pass", "True)\n    own.grad = None"),
        "backward(",
        "Tensor.grad",
        "set .grad to None",
    ),
    "a pack hook": (
        """
        with torch.autograd.graph.saved_tensors_hooks(lambda x: x, lambda x: x):
            weight.exp()
        """,
        ("(lambda x: x,", "(lambda x: x.detach(),"),
        "weight.exp()",
        "ExpBackward0 has saved",
        "tensor.detach()",
    ),
    "a Function that returns an attribute of its input": (
        """
        wrapper = torch.zeros(400, requires_grad=True)
        wrapper.inner = torch.ones(400)
        Unwrap.apply(wrapper, lambda inner: inner)
        """,
        ("inner: inner", "inner: inner.clone()"),
        "Unwrap.apply",
        "Tensor.inner",
        "return a new tensor",
    ),
}

AROUND_RINGS = """
import warnings, weakref, torch
warnings.filterwarnings("ignore", "Using backward")
weight = torch.ones(400, requires_grad=True)

class Unwrap(torch.autograd.Function):
    forward = staticmethod(lambda ctx, wrapper, finish: finish(wrapper.inner))
"""


def step_of(name, body):
    lines = [line.removeprefix("    ") for line in body.strip("\n").splitlines()[:-1]]
    return "\n".join([f"\ndef {name}(i):", *lines, "    pass\n"])


class Rings(CureTest, WatchTest):
    def load(self, name, text):
        spec = importlib.util.spec_from_file_location(name, self.write(f"{name}.py", text))
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module.step

    def test_a_result_on_ctx_while_the_collector_is_off(self):
        class Double(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, is_cured):
                result = x * 2
                if is_cured:
                    ctx.save_for_backward(result)
                else:
                    ctx.result = result
                return result

        weight = torch.ones(400, requires_grad=True)
        self.options = {**self.options, "collect": False}

        def make(is_cured):
            return lambda i: Double.apply(weight, is_cured)

        self.assert_cure(make, "ctx.result = result", "DoubleBackward.result", "save_for_backward")

    def test_a_loop_and_a_watch_name_each_alike(self):
        def make(is_cured, body, edit):
            text = AROUND_RINGS + step_of("step", body)
            self.assertIn(edit[0], text)
            return self.load("ring", text.replace(*edit) if is_cured else text)

        program, in_loops = AROUND_RINGS, []
        for number, (name, (body, edit, line, ring, hint)) in enumerate(RINGS.items()):
            with self.subTest(name), warnings.catch_warnings():
                cause = self.assert_cure(
                    make, line, "^lost in a cycle through C", re.escape(hint), body, edit
                )
                self.assertIn(ring, cause["holder"]["text"])
                in_loops.append(cause)
            program += step_of(f"ring{number}", body)
        calls = "; ".join(f"ring{number}(0)" for number in range(len(RINGS)))
        program += f"def step(): {calls}\nfor _ in range(64): step()\n"

        def words(causes):
            rings = (each["holder"]["text"].partition("the lambda at")[0] for each in causes)
            return sorted(zip(rings, (each["holder"]["hint"] for each in causes), strict=True))

        watched = self.watch(program, "--step", "step", status=1)["causes"]
        self.assertEqual(words(watched), words(in_loops), self.output)


if __name__ == "__main__":
    torch.set_num_threads(1)
    unittest.main()
