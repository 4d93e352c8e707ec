"""One cause for each of PyTorch's well-known bugs."""

import unittest

from support import LoopTest, load_meters, need

need("torch", even_in_ci=False)
load_meters()

import torch  # noqa: E402


class Graphs(LoopTest):
    def test_a_running_total_is_one_cause_however_many_sites(self):
        model, total = torch.nn.TransformerEncoderLayer(8, 2, 8), 0

        def step(i):
            nonlocal total
            loss = model(torch.ones(2, 1, 8)).sum()
            loss.backward()
            total += loss

        (cause,) = self.causes_of(step, quick=True)
        self.assert_cause(cause, "total += loss", "`total` holds an autograd graph")
        self.assertGreater(cause["sites"], 32)
        self.assertIn("loss = model(", cause["origin"]["source"])

    def test_the_state_that_is_carried_is_named_and_not_the_output(self):
        model, output, state = torch.nn.LSTM(4, 4), None, None

        def step(i):
            nonlocal output, state
            output, state = model(torch.ones(2, 1, 4), state)

        (cause,) = self.causes_of(step, patience=8)
        self.assertRegex(cause["holder"]["text"], r"^`state\[")

    def test_a_graph_in_a_gradient_is_inside_the_node_that_adds_to_it(self):
        weight = torch.ones(4, requires_grad=True)

        def step(i):
            (weight * weight).sum().backward(create_graph=True)

        with self.assertWarns(UserWarning):
            (cause,) = self.causes_of(step, patience=8)
        self.assertIn("AccumulateGrad", cause["inside"]["function"])
        self.assertIn("create_graph", cause["holder"]["hint"])
        weight.grad = None


class Containers(LoopTest):
    def test_views_and_hooks_are_two_causes(self):
        weight, features = torch.ones(4, requires_grad=True), []

        def step(i):
            weight.register_hook(lambda grad: grad)
            hidden = torch.ones(100, 10)
            features.append(hidden[0])

        views, hooks = self.causes_of(step)
        self.assert_cause(
            views, "features.append(hidden[0])", "one of 40 bytes pins its base of 4,000"
        )
        self.assertIn("clone", views["holder"]["hint"])
        self.assert_cause(hooks, "weight.register_hook(lambda grad: grad)", "_backward_hooks")

    def test_tensors_in_shared_memory_hold_their_mappings_and_descriptors(self):
        labels = []

        def step(i):
            batch = torch.ones(4).share_memory_()
            labels.append(batch)

        (cause,) = self.causes_of(step, iterations=128)
        self.assert_cause(cause, "labels.append(batch)", "`labels` .* shared memory")
        self.assertEqual({each["meter"] for each in cause["also"]}, {"mmap", "fds"})


class Rings(LoopTest):
    def assert_ring(self, step, line, ring, hint):
        (cause,) = self.causes_of(step, patience=16)
        self.assert_cause(cause, line, f"^lost in a cycle through C.*{ring}")
        self.assertIn(hint, cause["holder"]["hint"])

    def test_with_the_collector_off_none_is_said_to_be_beyond_it(self):
        class Double(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.result = x * 2
                return ctx.result

        weight = torch.ones(8, requires_grad=True)
        (cause,) = self.causes_of(lambda i: Double.apply(weight), patience=16, collect=False)
        self.assertRegex(cause["holder"]["text"], r"^lost in a cycle through C\+\+: ")

    def test_a_saved_view_of_what_is_written_in_place(self):
        weight = torch.ones(8, requires_grad=True)

        def step(i):
            state = torch.zeros(2, 8)
            update = state[0] * weight
            state[1] = update

        self.assert_ring(step, "state[1] = update", "CopySlices -> MulBackward0 has saved", "clone")

    def test_a_tensors_hook_that_captures_its_owner(self):
        weight = torch.ones(8, requires_grad=True)

        class Probe:
            def __init__(self):
                self.output = weight * 2
                self.output.register_hook(lambda grad: self and grad)

        line = "self.output.register_hook(lambda grad: self and grad)"
        self.assert_ring(lambda i: Probe(), line, r"captures `self` -> Probe\.output", "weakref")

    def test_a_nodes_hook_that_captures_its_output(self):
        weight = torch.ones(8, requires_grad=True)

        def step(i):
            output = weight * 2
            output.grad_fn.register_hook(lambda *grads: print(output))

        line = "output.grad_fn.register_hook(lambda *grads: print(output))"
        self.assert_ring(step, line, "has a hook -> the lambda at .* captures `output`", "weakref")

    def test_a_function_that_returns_an_attribute_of_its_input(self):
        class Unwrap(torch.autograd.Function):
            forward = staticmethod(lambda ctx, wrapper: wrapper.inner)

        def step(i):
            wrapper = torch.zeros(4, requires_grad=True)
            wrapper.inner = torch.ones(4)
            Unwrap.apply(wrapper)

        self.assert_ring(step, "Unwrap.apply(wrapper)", r"Tensor\.inner", "return a new tensor")


if __name__ == "__main__":
    torch.set_num_threads(1)
    unittest.main()
