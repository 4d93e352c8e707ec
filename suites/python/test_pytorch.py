"""PyTorch loops of known truth, from fixtures/python/."""

import collections
import ctypes
import importlib
import statistics
import sys
import unittest
from unittest import mock

from support import SOURCE, LoopTest, load_meters, need

# isort: split
from leakloop import _library
from leakloop._pools import pytorch
from leakloop._pools.pool import Pool, Usage

WORKLOADS = SOURCE / "fixtures/python"

# The function at fault, the kind of holder, words of its text, and words of its hint.
LEAKS = {
    "auroc_no_reset": ("step", "held", "`metric.target` holds a growing list", "reset()"),
    "cache_on_tensor": ("padding_mask", "held", "`padding_mask` holds", "hash by identity"),
    "create_graph": ("input_gradient", "cycle", "Tensor.grad -> ", "create_graph=True"),
    "hidden_state": ("advance", "held", "`hidden` holds an autograd graph", "detach it"),
    "hook_each_step": ("clamp_gradients", "held", "`model.weight._backward_hooks`", "remove()"),
    "jit_trace": ("export", None, None, None),
    "pack_hook": ("predict", "cycle", "has saved", "pack hook"),
    "python_floats": ("record", "held", "`history` holds a growing list", ""),
    "running_loss": (
        "compute_loss",
        "held",
        "`total` holds an autograd graph that grows by 7 nodes per iteration (AddBackward0, ",
        "detach it",
    ),
}


class Workloads(LoopTest):
    def step_of(self, name):
        return importlib.import_module(name).setup()

    def test_healthy_loops_pass_with_no_tuning(self):
        for path in sorted(WORKLOADS.glob("clean_*.py")):
            with self.subTest(path.stem):
                self.assert_clean(self.step_of(path.stem))

    def test_leaks_have_their_site_and_holder(self):
        self.assertEqual(
            {f"leak_{name}.py" for name in LEAKS}, {p.name for p in WORKLOADS.glob("leak_*")}
        )
        for name, (function, kind, text, hint) in LEAKS.items():
            with self.subTest(name):
                if name == "jit_trace" and not hasattr(
                    importlib.import_module("torch.jit"), "trace"
                ):
                    self.skipTest("this release has no TorchScript")
                site = self.assert_leaks(self.step_of(f"leak_{name}"))
                own = [frame["function"] for frame in site["stack"] if frame["own"]]
                self.assertEqual(own[0], function, self.message)
                saved = importlib.import_module("torch._C")._autograd.SavedTensor
                if name == "pack_hook" and not hasattr(saved, "data"):
                    self.skipTest("this release does not show what a hook has packed")
                if kind:
                    self.assertEqual(site["holder"]["kind"], kind)
                    self.assertIn(text, site["holder"]["text"])
                    self.assertIn(hint, site["holder"]["hint"])
                    self.assertEqual(bool(hint), bool(site["holder"]["hint"]))

    def test_quick_loops_pass_the_healthy_ones_in_a_median_of_eight(self):
        paths = sorted(WORKLOADS.glob("clean_*.py"))
        results = [self.assert_clean(self.step_of(path.stem), quick=True) for path in paths]
        self.assertLessEqual(statistics.median(each["iterations"] for each in results), 8)

    def test_quick_loops_flag_by_structure(self):
        for name, reason, iterations in (
            ("create_graph", "lost", 16),
            ("running_loss", "spent_graph", 17),
        ):
            with self.subTest(name):
                site = self.assert_leaks(self.step_of(f"leak_{name}"), quick=True)
                result = self.results()[-1]
                self.assertEqual((result["reason"], result["iterations"]), (reason, iterations))
                self.assertIn(LEAKS[name][2], site["holder"]["text"])


class Tensors(LoopTest):
    def setUp(self):
        super().setUp()
        self.torch = importlib.import_module("torch")
        self.torch.set_num_threads(1)

    def test_a_graph_that_waits_for_its_backward_is_not_spent(self):
        weight, losses = self.torch.ones(4, requires_grad=True), [0]

        def step(i):
            losses[0] = losses[0] + (weight * weight).sum()
            if i % 48 == 47:
                losses.pop().backward()
                losses.append(0)

        self.assertGreaterEqual(self.assert_clean(step, quick=True)["iterations"], 48)

    def test_no_hook_is_run_to_learn_whether_it_is(self):
        weight, total, unpacked = self.torch.ones(4, requires_grad=True), 0, []

        def step(i):
            nonlocal total
            with self.torch.autograd.graph.saved_tensors_hooks(lambda each: 1, unpacked.append):
                total = total + (weight * weight).sum()

        self.assert_leaks(step, quick=True, patience=16)
        self.assertEqual(unpacked, [])

    def summing(self, epoch, has_backward=True):
        weight, total = self.torch.ones(4, requires_grad=True), 0

        def step(i):
            nonlocal total
            loss = (weight * weight).sum()
            if has_backward:
                loss.backward()
            total = loss if i % epoch == 0 else total + loss

        return step

    def test_a_wasted_graph_is_a_leak_in_every_mode_though_an_epoch_lets_it_go(self):
        line = "total = loss if i % epoch == 0 else total + loss"
        for options in ({}, {"quick": True}, {"patience": 8}, {"iterations": 200}):
            for has_backward in (True, False):
                with self.subTest(has_backward=has_backward, **options):
                    (cause,) = self.causes_of(self.summing(24, has_backward), **options)
                    self.assert_cause(cause, line, "`total` holds an autograd graph")
                    self.assertIn("detach", cause["holder"]["hint"])
        self.assertEqual(self.results()[-1]["iterations"], 200)

    def test_but_not_a_short_one_or_one_that_is_allowed(self):
        for has_backward in (True, False):
            self.assert_clean(self.summing(10, has_backward))
            self.assert_clean(self.summing(24, has_backward), allowed_growth=10_000)

    def test_a_window_that_ends_in_a_backward_is_clean_at_any_length(self):
        weight, ones = self.torch.ones(4, requires_grad=True), self.torch.ones(4)
        for length in (15, 16, 17, 32, 40):
            kept = {"state": ones, "all": []}

            def step(i, length=length, kept=kept):
                kept["state"] = (weight * kept["state"]).tanh()
                kept["shown"] = kept["state"].sum()
                kept["all"].append(kept["shown"])
                if i % length == length - 1:
                    kept["loss"], kept["all"] = sum(kept["all"]), []
                    kept["loss"].backward()
                    kept["state"] = kept["state"].detach()

            with self.subTest(length):
                self.assert_clean(step, quick=length % 2 == 0)

    def test_the_kernels_of_many_shapes_are_bounded(self):
        layer = self.torch.nn.Conv1d(8, 16, 3)
        result = self.assert_clean(
            lambda i: layer(self.torch.ones(4, 8, 200 + i)).sum().backward(), quick=True, patience=8
        )
        self.assertIn("oneDNN's cache", result["message"])

    def test_the_gauge_of_the_gpu_is_never_a_false_zero(self):
        result = self.assert_clean(lambda i: self.torch.ones(4))
        meters = result["meters" if self.torch.cuda.is_available() else "not_measured"]
        self.assertTrue([each for each in meters if each["meter"].startswith("gauge:torch.cuda")])

    def test_cupti_is_given_up_before_a_profiler_starts_in_the_loop(self):
        profiler, calls = self.torch.autograd.profiler, []
        prepare = profiler._prepare_profiler

        def step(i):
            if i == 1:
                with self.torch.profiler.profile():
                    self.assertEqual(calls, [None])

        give_way = "leakloop_python_give_way"
        with mock.patch.object(_library.library(), give_way, lambda: calls.append(None)):
            self.assert_clean(step)
        self.assertEqual((calls, profiler._prepare_profiler), ([None], prepare))

    def test_a_tensor_that_only_the_collector_frees(self):
        def step(i):
            batch = {"images": self.torch.ones(1000)}
            batch["batch"] = batch

        self.assert_clean(step)
        site = self.assert_leaks(step, collect=False)
        self.assertEqual((site["per_iteration"], site["holder"]["kind"]), (4000, "cycle"))

    def test_the_carried_state_is_named_ahead_of_the_loss_that_shares_its_graph(self):
        cell = self.torch.nn.RNNCell(4, 4)
        a_loss, state = None, {"hidden": self.torch.zeros(1, 4)}

        def step(i):
            nonlocal a_loss
            state["hidden"] = cell(self.torch.ones(1, 4), state["hidden"])
            a_loss = state["hidden"].square().sum()

        text = self.assert_leaks(step)["holder"]["text"]
        self.assertRegex(text, r"^`state\['hidden'\]` holds an autograd graph.* also in `a_loss`")

    def test_averages_that_keep_their_graphs_are_named_one_by_one(self):
        weights = {f"w{k}": self.torch.ones(4, requires_grad=True) for k in range(4)}
        ema = {name: self.torch.zeros(4) for name in weights}

        def step(i):
            for name, weight in weights.items():
                ema[name] = 0.9 * ema[name] + 0.1 * weight

        text = self.assert_leaks(step)["holder"]["text"]
        self.assertRegex(text, r"^`ema\['w\d'\]` holds an autograd graph that grows by 3 nodes")

    def test_a_stray_pointer_into_the_graph_does_not_make_its_owner_the_holder(self):
        weight, a_stray = self.torch.ones(4, requires_grad=True), None
        state = {"total": self.torch.zeros(())}

        def step(i):
            nonlocal a_stray
            state["total"] = state["total"] + (weight * 2).sum()
            a_stray = bytearray(state["total"]._cdata.to_bytes(8, sys.byteorder))

        self.assertIn("`state['total']` holds an", self.assert_leaks(step)["holder"]["text"])

    def test_stored_losses_are_told_to_detach(self):
        weight, losses = self.torch.ones(4, requires_grad=True), []
        holder = self.assert_leaks(lambda i: losses.append((weight * 2).sum()))["holder"]
        self.assertIn("`losses` holds a growing list", holder["text"])
        self.assertIn(".detach()", holder["hint"])

    def test_a_tensor_that_grows_without_a_graph_gets_no_hint_about_one(self):
        seen = self.torch.zeros(0)

        def step(i):
            nonlocal seen
            seen = self.torch.cat([seen, self.torch.ones(8)])

        holder = self.assert_leaks(step)["holder"]
        self.assertIn("`seen` holds a growing Tensor", holder["text"])
        self.assertEqual(holder["hint"], "")


exact_shares = unittest.skipIf(
    sys.version_info < (3, 11), "on Python 3.10 with PyTorch 2.5 a line's share is one array short"
)


class PoolSites(LoopTest):
    """The CPU stands in for a device, and the step tells its pool what it has kept."""

    def setUp(self):
        super().setUp()
        self.torch, self.in_use = importlib.import_module("torch"), ctypes.c_int64()
        self.torch.set_num_threads(1)
        storages = pytorch.storages_where(lambda storage: True)
        pool = Pool("device", lambda: Usage(self.in_use.value), "Tensor", storages, None)
        patch = mock.patch("leakloop._gauges.find_pools", lambda: [pool])
        patch.start()
        self.addCleanup(patch.stop)

    def sites(self, step, kept, **options):
        """The growth, line and holder of each site of the pool's finding, which must lead."""

        def counted_step(i):
            step()
            self.in_use.value += kept

        finding = self.run_loop(counted_step, **options)["findings"][0]
        self.assertEqual((finding["meter"], finding["per_iteration"]), ("gauge:device", kept))
        return [
            (each["per_iteration"], self.own_line(each), each["holder"]["text"].split(";")[0][:32])
            for each in finding["sites"]
        ]

    @exact_shares
    def test_each_line_has_its_own_share_whatever_else_is_live(self):
        small, large, notes, state = [], [], [], {}
        recent = collections.deque(maxlen=50)

        def step():
            state["batch"] = self.torch.ones(2**20)
            recent.append(self.torch.ones(2**16))
            notes.append(bytes(20_000))
            small.append(self.torch.ones(100))
            large.append(self.torch.ones(1000)[:1])

        self.assertEqual(
            self.sites(step, 4400),
            [
                (
                    4000,
                    "large.append(self.torch.ones(1000)[:1])",
                    "`large` holds a growing list of ",
                ),
                (400, "small.append(self.torch.ones(100))", "`small` holds a growing list of "),
            ],
        )

    def test_what_a_graph_has_saved_belongs_to_the_tensor_that_holds_the_graph(self):
        weight, total = self.torch.ones(1000, requires_grad=True), self.torch.zeros(())

        def step():
            nonlocal total
            activations = weight.exp()
            total = total + activations.sum()

        expected = (4000, "activations = weight.exp()", "`total` holds an autograd graph ")
        self.assertEqual(self.sites(step, 4000), [expected])

    def test_one_array_that_grows(self):
        seen, state = self.torch.ones(1), {}

        def step():
            nonlocal seen
            state["batch"] = self.torch.ones(2**20)
            seen = self.torch.cat([seen, self.torch.ones(100)])

        line = "seen = self.torch.cat([seen, self.torch.ones(100)])"
        self.assertEqual(self.sites(step, 400), [(400, line, "`seen` holds a growing Tensor")])

    @exact_shares
    def test_a_leak_that_soon_reaches_the_cap_is_named_too(self):
        kept = []

        def step():
            kept.append(self.torch.ones(2**18))

        ((rate, line, holder),) = self.sites(step, 2**20, cap=2**23)
        self.assertEqual((rate, line), (2**20, "kept.append(self.torch.ones(2**18))"))
        self.assertIn("`kept` holds", holder)


if __name__ == "__main__":
    need("torch", "torchmetrics", even_in_ci=False)
    load_meters()
    sys.path.insert(0, str(WORKLOADS))
    unittest.main()
