"""`leakloop watch` on PyTorch and JAX programs, and the steps within a test."""

import sys
import textwrap
import unittest

from support import COMMAND, SOURCE, WatchTest, need

need("torch", "pytest")

TRAINING = """\
import copy, torch
from torch.utils.data import DataLoader, Dataset

class Samples(Dataset):
    cache = []
    def __len__(self):
        return 400
    def __getitem__(self, index):
        x = torch.full((64,), index / 400)
        {each_sample}
        return x, x[:1]

def main():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Dropout(), torch.nn.Linear(64, 1))
    optimizer = torch.optim.AdamW(model.parameters())
    loader = DataLoader(Samples(), batch_size=8, shuffle=True, {loading})
    checks = DataLoader(Samples(), batch_size=100, {loading})
    total, kept = 0, []
    for epoch in range({epochs}):
        for x, y in loader:
            optimizer.zero_grad()
            loss = (model(x) - y).square().mean()
            loss.backward()
            optimizer.step()
            {each_step}
        with torch.no_grad():
            print("loss", loss.item().hex(), sum(model(x).sum().item() for x, _ in checks).hex())
        torch.save(model.state_dict(), "last.pt")
        {each_epoch}

if __name__ == "__main__":
    main()
"""


def training(each_step="pass", each_epoch="pass", each_sample="pass", loading="", epochs=4):
    return TRAINING.format(**locals())


def stepping(before, step):
    return f"""\
import torch
weights = [torch.ones(4, requires_grad=True) for _ in range(2)]
{textwrap.dedent(before)}
for i in range(40):
    sum(weights).square().sum().backward()
    {step}
"""


def losses_in(output):
    return [line for line in output.splitlines() if line.startswith("loss ")]


class Training(WatchTest):
    def test_an_ordinary_run_is_clean_and_bit_identical(self):
        text = training(
            "kept.append(loss.item())", "best = copy.deepcopy(model)", loading="num_workers=2"
        )
        result = self.watch(text, status=0)
        self.assertNotIn("LEAK", self.output)
        plain = self.execute(sys.executable, "train.py", status=0)
        self.assertEqual((len(losses_in(plain)), losses_in(self.output)), (4, losses_in(plain)))
        self.assertEqual(result["watch"]["epochs"], [[1, 1], [2, 51], [3, 101], [4, 151]])
        self.assertIn("kept.append(loss.item())", self.remarks_of(result)["slow_growth"])
        self.assertEqual(sum(each["processes"] for each in result["watch"]["workers"]), 16)

    def test_a_running_total_is_flagged_within_50_steps(self):
        (cause,) = self.watch(training("total += loss"), "--iterations", "50", status=1)["causes"]
        self.assert_cause(cause, "total += loss", "`total` holds an autograd graph")

    def test_the_readmes_example(self):
        result = self.watch((SOURCE / "examples/train.py").read_text(), status=1)
        self.assert_cause(result["causes"][0], "total += loss", "`total` holds an autograd graph")
        self.assertEqual(result["watch"]["convicted_at"], 16)

    def test_a_graph_is_a_leak_however_small(self):
        text = stepping(
            "optimizer, last = torch.optim.SGD(weights), weights[0]",
            "optimizer.step(); last = -last",
        )
        self.assertEqual(self.watch(text, status=1)["reason"], "graph")

    def test_a_wasted_graph_stays_a_leak_when_an_epoch_lets_it_go(self):
        for line in ("total += loss", "total = total + model(x).abs().mean()"):
            with self.subTest(line):
                (cause,) = self.watch(training(line, "total = 0"), status=1)["causes"]
                self.assert_cause(cause, line, "`total` holds an autograd graph")
                self.assertIn("detach", cause["holder"]["hint"])
                self.assertEqual(self.output.count("LEAK"), 1)

    def test_a_graph_that_every_backward_retains_is_never_taken_back(self):
        before = "optimizer, state = torch.optim.SGD(weights), weights[0]"
        step = "state = -state; state.sum().backward(retain_graph=True); optimizer.step()"
        self.watch(stepping(before, step), status=1)
        self.assertNotIn("takes back", self.output)

    def test_a_wasted_graph_may_begin_in_a_later_epoch(self):
        line = "total += loss if epoch == 2 else 0"
        (cause,) = self.watch(training(line, "total = 0"), status=1)["causes"]
        self.assert_cause(cause, line, "`total` holds an autograd graph")

    def test_another_leak_is_still_found_after_it(self):
        text = training("total += loss; epoch and kept.append(bytes(9000))", "total = 0")
        holders = [each["holder"]["root"] for each in self.watch(text, status=1)["causes"]]
        self.assertEqual(holders, ["kept", "total"])

    def test_an_episode_that_ends_in_a_backward_is_clean(self):
        text = """
            import torch
            weight, state = torch.ones(4, requires_grad=True), torch.ones(4)
            def act(state):
                return (weight * state).tanh()
            for i in range(1, 200):
                state = act(state)
                shown = state.sum()
                if i % {} == 0:
                    loss = state.square().sum()
                    loss.backward()
                    state = state.detach()
        """
        for length in (16, 17, 40):
            with self.subTest(length):
                self.watch(text.format(length), "--step", "act", status=0)

    def test_the_state_of_layers_that_are_unfrozen_is_bounded(self):
        text = """
            import torch
            model = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(6)))
            optimizer, kept = torch.optim.Adam(model.requires_grad_(False).parameters()), []
            for layer in reversed(model):
                layer.requires_grad_(True)
                for _ in range(50):
                    optimizer.zero_grad()
                    model(torch.randn(8, 64)).square().mean().backward()
                    optimizer.step()
                    {}
        """
        result = self.watch(text.format(""), status=0)
        self.assertNotIn("LEAK", self.output)
        self.assertIn("an optimizer's state", self.remarks_of(result)["bounded_growth"])
        for line in (
            "kept.append(layer.weight.grad)",
            "optimizer.state[layer.weight].setdefault(0, []).append(torch.ones(2000))",
            "_ or optimizer.add_param_group({'params': torch.ones(9000, requires_grad=True)})",
        ):
            with self.subTest(line):
                self.watch(text.format(line), status=1)

    def test_the_kernels_of_many_shapes_are_bounded(self):
        before = (
            "layer = torch.nn.Conv1d(8, 16, 3); optimizer = torch.optim.SGD(layer.parameters())"
        )
        step = "layer(torch.ones(4, 8, 200 + i)).sum().backward(); optimizer.step()"
        self.watch(stepping(before, step).replace("(40)", "(80)"), status=0)
        self.assertNotIn("LEAK", self.output)

    def test_each_thread_of_a_pool_that_fills_has_its_own_storage(self):
        before = """
            import concurrent.futures, threading
            pool, done = concurrent.futures.ThreadPoolExecutor(16), threading.Event()
            threading._register_atexit(done.set)
            optimizer, met = torch.optim.SGD(weights, 0.01), threading.Barrier(2)
            def work(): weights[0].sum(); met.wait(); done.wait()
        """
        step = "optimizer.step(); i % 20 == 19 and (pool.submit(work), met.wait())"
        self.watch(stepping(before, step).replace("range(40)", "range(150)"), status=0)
        self.assertNotIn("LEAK", self.output)

    def test_a_copy_for_each_epoch(self):
        line = "kept.append(copy.deepcopy(model.state_dict()))"
        self.assert_cause(
            self.watch(training(each_epoch=line), status=1)["causes"][0], line, "`kept`"
        )


class Workers(WatchTest):
    def test_their_growth_is_in_the_parents_result(self):
        for start in ("fork", "spawn"):
            with self.subTest(start):
                loading = (
                    f"num_workers=2, persistent_workers=True, multiprocessing_context='{start}'"
                )
                result = self.watch(
                    training(each_sample="self.cache.append(x)", loading=loading), status=1
                )
                self.assert_cause(result["causes"][0], "self.cache.append(x)", "`Samples.cache`")
                self.assertRegex(result["causes"][0]["process"], r"workers (0, 1|1, 0)")
                self.assertAlmostEqual(result["causes"][0]["per_iteration"], 5200, delta=800)
                self.assertEqual(result["findings"][0]["sites"][0]["cause"], 0)
                self.assertIn(
                    "in DataLoader worker", self.execute(COMMAND, "report", self.folder, status=1)
                )

    def test_healthy_ones_that_live_on_are_clean(self):
        self.watch(training(loading="num_workers=2, persistent_workers=True"), status=0)

    def test_what_goes_with_a_restart_is_a_remark(self):
        text = training(each_sample="self.cache.append(x)", loading="num_workers=1", epochs=2)
        self.assertIn(
            "persistent_workers", self.remarks_of(self.watch(text, status=0))["released_growth"]
        )

    def test_workers_alone_check_nothing(self):
        text = "import torch\nlist(torch.utils.data.DataLoader(range(99), num_workers=1))"
        self.assertEqual(self.watch(text, status=2), [])


class Steps(WatchTest):
    def assert_steps(self, count, before, step):
        self.assertEqual(self.watch(stepping(before, step), status=0)["iterations"], count)

    def test_several_optimizers_and_a_subclass_make_one_step(self):
        before = """
            class Own(torch.optim.SGD):
                def step(self):
                    super().step()
            plain, own = torch.optim.SGD(weights[:1]), Own(weights[1:])
        """
        self.assert_steps(40, before, "own.step(); plain.step()")

    def test_accumulation_and_skipped_steps(self):
        self.assert_steps(20, "optimizer = torch.optim.Adam(weights)", "i % 2 and optimizer.step()")

    def test_a_new_optimizer_for_each_step(self):
        self.assert_steps(40, "", "optimizer = torch.optim.SGD(weights); optimizer.step()")

    def test_a_compiled_step(self):
        before = "step = torch.compile(torch.optim.SGD(weights).step, backend='eager')"
        self.assert_steps(40, before, "step()")

    def test_a_named_step_that_is_compiled_as_one_graph(self):
        text = """
            import torch
            @torch.compile(backend="eager", fullgraph=True)
            def update(x): return x * 0.5
            for _ in range(40): update(torch.ones(2))
        """
        self.assertEqual(self.watch(text, "--step", "update", status=0)["iterations"], 40)

    def test_each_rank_has_its_own_result(self):
        before = """
            torch.distributed.init_process_group("gloo")
            optimizer, kept = torch.optim.SGD(weights), []
        """
        step = "optimizer.step(); kept.append(torch.ones(4000 * torch.distributed.get_rank()))"
        script = self.write("train.py", stepping(before, step).replace("40)", "100)"))
        launcher = (
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--standalone",
            "--nproc-per-node=2",
        )
        self.execute(COMMAND, "watch", "--", *launcher, script, status=1)
        verdicts = {each["labels"]["rank"]: each["verdict"] for each in self.results()}
        self.assertEqual(verdicts, {"0": "clean", "1": "leak"})

    def test_the_flight_recorder_stays_on_and_is_a_known_holder(self):
        text = """
            import pickle, torch, torch.distributed as dist
            dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
            def step(): [dist.all_reduce(torch.ones(1)) for _ in range(5)]
            for _ in range(300): step()
            dump = getattr(torch._C._distributed_c10d, "_dump_fr_trace", None)
            print("recorded", dump and len(pickle.loads(dump())["entries"]))
        """
        result = self.watch(text, "--step", "step", status=0)
        if "recorded None" in self.output:
            self.skipTest("this release records only NCCL's collectives")
        self.assertIn("recorded 1500", self.output)
        self.assertIn("flight recorder", self.remarks_of(result)["bounded_growth"])

    def test_a_function_that_jax_has_compiled(self):
        text = """
            import jax
            def main():
                @jax.jit
                def update(x):
                    return x * 0.5
                x, kept = jax.numpy.ones(2000), []
                update = update.lower(x).compile()
                for _ in range(80):
                    x = update(x)
                    kept.append(x)
            main()
        """
        result = self.watch(text, "--step", "update", status=1)
        self.assertEqual(result["iterations"], 80)
        self.assertIn("`kept` holds", result["causes"][0]["holder"]["text"])


WITHIN_TESTS = """
import pytest, torch

class Tracking(torch.optim.SGD):
    norm = 0.0
    def step(self):
        super().step()
        self.norm = 0.9 * self.norm + self.param_groups[0]["params"][0].square().sum()

class Model(torch.nn.Linear):
    def __init__(self):
        super().__init__(2, 2)
        self.outputs, self.state = [], torch.zeros(2)

def fit(steps, each=lambda model, loss: None, kind=torch.optim.SGD):
    model = Model()
    optimizer = kind(model.parameters())
    for _ in range(steps):
        loss = model(torch.ones(2)).sum()
        each(model, loss)
        loss.backward()
        optimizer.step()
    return model

def test_optimizer_leaks():
    fit(4, kind=Tracking)

def test_module_leaks():
    fit(30, lambda model, loss: model.outputs.append(loss))

@pytest.mark.leakloop(expect_leak=True)
def test_expected():
    fit(5, kind=Tracking)

@pytest.mark.leakloop(watch_steps=False)
def test_not_watched():
    fit(5, kind=Tracking)

def test_cleared_at_the_end():
    fit(6, lambda model, loss: model.outputs.append(loss)).outputs.clear()

def test_latest_only():
    fit(9, lambda model, loss: setattr(model, "state", loss))

def test_differentiated_later():
    def carry(model, _):
        model.state = model.state + model.bias
    fit(9, carry).state.sum().backward()
"""


class WithinTests(WatchTest):
    def test_a_graph_that_grows_within_a_test_fails_it(self):
        tests = self.write("test_steps.py", WITHIN_TESTS)
        command = (sys.executable, "-m", "pytest", "--leakloop-all", "--leakloop-quick", tests)
        self.message = output = self.execute(COMMAND, "run", "--", *command, status=1)
        self.assertIn("2 failed, 5 passed", output)
        leaks = {each["name"].split("::")[1]: each for each in self.results() if each["causes"]}
        self.assertEqual(
            leaks.keys(), {"test_optimizer_leaks", "test_module_leaks", "test_expected"}
        )
        self.assertIn("`Tracking.norm` holds", leaks["test_optimizer_leaks"]["message"])
        self.assertIn("self.norm = 0.9", leaks["test_optimizer_leaks"]["causes"][0]["at"]["source"])
        self.assertIn("outputs` holds", leaks["test_module_leaks"]["causes"][0]["holder"]["text"])


if __name__ == "__main__":
    unittest.main()
