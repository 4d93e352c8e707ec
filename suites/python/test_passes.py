"""`leakloop watch` outside the steps of PyTorch's optimizers: validation, inference and more."""

import textwrap
import unittest

from support import WatchTest, need

need("torch", "jax", "optax", "keras")

MODEL = """\
import torch
torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(16, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))
cell = torch.nn.RNNCell(16, 16)
def train(forward=model, steps=30):
    for _ in range(steps):
        optimizer.zero_grad()
        forward(torch.randn(8, 16)).square().mean().backward()
        optimizer.step()
optimizer = torch.optim.SGD([*model.parameters(), *cell.parameters()], 0.01)
def unrolled(state):
    for _ in range(40):
        state = cell(state, state)
    return state
def validate(passes=40):
    total, outputs, labels = 0, [], []
    for _ in range(passes):
        batch = torch.randn(256, 16)
        labels.append(batch[:, 0].clone())
        {}
"""

SUM = "total += model(batch).mean()"


class PassTest(WatchTest):
    def judge(self, each_pass, main, status):
        result = self.watch(MODEL.format(each_pass) + textwrap.dedent(main), status=status)
        if status == 0:
            self.assertNotIn("LEAK", self.output)
        return result


class Validation(PassTest):
    def test_graphs_that_are_dropped_unused_are_one_leak_wherever_they_come(self):
        for line, holder, main in (
            (SUM, "`total`", "for _ in range(3): train(); validate()"),
            ("outputs.append(model(batch))", "`outputs`", "train(); validate(18)"),
            (SUM, "`total`", "validate(); train()"),
            ("total += unrolled(batch).mean()", "`total`", "train(unrolled); validate(20)"),
        ):
            with self.subTest(line=line, main=main):
                (cause,) = self.judge(line, main, status=1)["causes"]
                self.assert_cause(cause, line, holder)
                self.assertIn("no_grad", cause["holder"]["hint"])
                self.assertLessEqual(self.output.count("LEAK"), 1)

    def test_the_peak_is_put_down_to_it(self):
        result = self.judge(SUM, "train(); validate(400); train()", status=1)
        (peak,) = result["watch"]["peaks"]
        self.assertEqual((result["iterations"], peak["phase"], peak["step"]), (60, "passes", 30))
        self.assertEqual(peak["largest"][0]["at"]["source"], SUM)
        self.assertAlmostEqual(result["causes"][0]["per_iteration"], 280_000, delta=15_000)

    def test_what_is_healthy(self):
        main = """
            validate(); train(); validate(); train()
            sum(model(torch.ones(16)).sum() for _ in range(99)).backward()
            with torch.no_grad(): validate()
        """
        self.judge("outputs.append(model(batch).detach())", main, status=0)
        main = "validate(3); train(unrolled); validate(20); train(unrolled)"
        self.judge("total += unrolled(batch).mean().item()", main, status=0)


class OtherSteps(PassTest):
    def test_updates_by_hand(self):
        main = """
            weight, losses = torch.randn(16, requires_grad=True), []
            for _ in range(80):
                loss = (torch.randn(4, 16) @ weight).square().mean()
                (slope,) = torch.autograd.grad(loss, weight, retain_graph=True)
                loss.backward()
                weight.data -= 0.01 * slope
                losses.append({})
        """
        result = self.judge("", main.format("loss.item()"), status=0)
        self.assertEqual((result["iterations"], result["watch"]["step"]), (80, "a backward pass"))
        self.judge("", main.format("torch.ones(2000)"), status=1)

    def test_inference(self):
        gather = "outputs.append(model(batch).detach()); cell(batch)"
        result = self.judge(gather, "validate(99)", status=0)
        self.assertEqual(
            (result["iterations"], result["watch"]["step"]), (99, "a call of a module")
        )
        line = "kept.append(model(batch).detach())"
        (cause,) = self.judge(line, "kept = []; validate(99)", status=1)["causes"]
        self.assert_cause(cause, line, "`kept` holds")

    def test_training_that_follows_is_what_counts(self):
        line = "features.append(model(batch).detach())"
        result = self.judge(line, "features = []; validate(99); train()", status=0)
        self.assertEqual((result["iterations"], self.output.count("watching")), (30, 1))

    def test_a_compiled_model_stays_one_graph(self):
        main = """
            graphs = []
            whole = torch.compile(model, fullgraph=True, backend=lambda g, _: graphs.append(g) or g)
            train(whole)
            assert len(graphs) == 1
        """
        self.assertEqual(self.judge("", main, status=0)["iterations"], 30)


class OutOfMemory(PassTest):
    def test_in_a_validation(self):
        main = """
            import resource
            features = torch.ones(20 << 20)
            train()
            size = int(open("/proc/self/statm").read().split()[0]) * 4096
            resource.setrlimit(resource.RLIMIT_AS, (size + (200 << 20), -1))
            validate(9999)
        """
        result = self.judge(SUM, main, status=2)
        shortage = result["watch"]["shortage"]
        self.assertEqual((result["verdict"], shortage["at"]["source"]), ("leak", SUM))
        holders = {each["holder"].split("`")[1]: each for each in shortage["largest"]}
        self.assertIn("autograd nodes", holders["total"]["holder"])
        self.assertEqual(holders["features"]["at"]["source"], "features = torch.ones(20 << 20)")
        self.assertNotIn("cannot be written", self.output)

    def test_before_the_first_step(self):
        result = self.judge("", "features = torch.ones(20 << 20); torch.ones(1 << 45)", status=2)
        self.assertEqual(result["reason"], "out_of_memory")
        self.assertIn("80 MiB by `features`", self.output)

    def test_in_a_pool_that_is_a_model(self):
        """Tensors on the meta device stand for those on a GPU."""
        main = """
            from leakloop._pools import pool, pytorch
            import leakloop._pools
            on_device = pytorch.storages_where(lambda storage: storage.device.type == "meta")
            usage = lambda: pool.Usage(4 << 30, 0, 0, 5 << 30)
            leakloop._pools._FINDERS["torch"] = lambda _: [
                pool.Pool("torch.cuda:0", usage, "Tensor", on_device, None)
            ]
            cache, on_host = [torch.empty(1 << 30, device="meta")], torch.ones(20 << 20)
            train()
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.50 GiB. GPU 0")
        """
        watch = self.judge("", main, status=2)["watch"]
        shortage = watch["shortage"]
        self.assertEqual((shortage["pool"], shortage["bytes"]), ("torch.cuda:0", 5 << 29))
        self.assertEqual(
            [(each["holder"], each["bytes"]) for each in shortage["largest"]],
            [("`cache` in module __main__", 4 << 30)],
        )
        self.assertIn("peak: 5 GiB on torch.cuda:0", self.output)


class Reserves(PassTest):
    def test_an_array_that_fills_is_a_remark_and_an_arena_a_leak(self):
        main = """
            import mmap, numpy
            replay = {}
            for i in range(300):
                train(steps=1)
                replay[i * 50_000 : (i + 1) * 50_000] = memoryview(b"x" * 50_000)
        """
        result = self.judge("", main.format("numpy.zeros(1 << 30, 'uint8')"), status=0)
        self.assertIn("reserved room", self.remarks_of(result)["bounded_growth"])
        result = self.judge("", main.format("mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)"), status=1)
        self.assertEqual(result["causes"][0]["meter"], "touched")


class Loaders(PassTest):
    LOADING = """
        class Samples(torch.utils.data.Dataset):
            def __init__(self, *given): self.length, self.leaks, self.kept = *given, []
            def __len__(self): return self.length
            def __getitem__(self, i): return self.leaks and self.kept.append(bytes(9000)) or i
        def epoch(*arguments):
            for _ in torch.utils.data.DataLoader(Samples(*arguments), num_workers=1):
                train(steps=1)
    """

    def test_workers_are_judged_after_others_of_their_class(self):
        main = textwrap.dedent(self.LOADING) + "epoch(50, False); epoch(200, True)"
        self.assertIn("DataLoader worker", self.judge("", main, status=1)["causes"][0]["process"])

    def test_a_new_data_set_for_each_epoch_is_a_restart(self):
        text = MODEL.format("") + textwrap.dedent(self.LOADING) + "epoch(99, True); epoch(99, True)"
        self.assertIn("released_growth", self.remarks_of(self.watch(text, status=0)))


class Frameworks(WatchTest):
    OPTAX = """
        import jax, optax
        optimizer, kept = optax.adam(0.1), []
        def update(weights, state):
            changes, state = optimizer.update(jax.grad(jax.numpy.sum)(weights), state)
            return optax.apply_updates(weights, changes), state
        step, other = {0}(update), {0}(lambda weights: weights.sum())
        weights = jax.numpy.ones(2000)
        weights, state = step(weights, optimizer.init(weights))
        for _ in range(79):
            weights, state = step(weights, state)
            kept.append(weights if {1} else float(other(weights)))
    """

    def test_a_loop_on_optax_compiled_or_not(self):
        for compiler, leaks in (("jax.jit", 0), ("jax.jit", 1), ("", 0)):
            with self.subTest(compiler):
                result = self.watch(self.OPTAX.format(compiler, leaks), status=leaks)
                self.assertAlmostEqual(result["iterations"], 80, delta=1)

    def test_keras(self):
        text = """
            import keras, numpy
            model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
            model.compile("adam", "mse")
            inputs = numpy.ones((400, 4), "float32")
            model.predict(inputs, batch_size=8, verbose=0)
            model.fit(inputs, inputs[:, 0], 8, epochs=3, validation_split=0.2, verbose=0)
        """
        for backend in ("jax", "torch"):
            with self.subTest(backend):
                result = self.watch(text, status=0, KERAS_BACKEND=backend)
                self.assertEqual((result["iterations"], result["watch"]["epoch_count"]), (120, 3))


if __name__ == "__main__":
    unittest.main()
