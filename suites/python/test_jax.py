"""The real JAX: its compile caches, and its pool's gauge with the CPU as an accelerator."""

import importlib
import unittest
from unittest import mock

from support import LoopTest, load_meters, need


class Jax(LoopTest):
    def test_a_history_of_weights_is_named_with_its_line_and_variable(self):
        jax = importlib.import_module("jax")
        device, history = jax.devices()[0], [jax.numpy.ones(1000)]

        def memory_stats(self):
            return {"bytes_in_use": 4000 * len(history), "pool_bytes": 2**30}

        def step(i):
            history.append(history[-1] * 0.5)

        with (
            mock.patch.object(type(device), "memory_stats", memory_stats),
            mock.patch.object(type(device), "local_hardware_id", 0),
            mock.patch("leakloop._pools.jax._accelerators", lambda jax: [device]),
        ):
            finding = self.run_loop(step)["findings"][0]
        (site,) = finding["sites"]
        self.assertEqual((finding["meter"], site["per_iteration"]), ("gauge:jax:0", 4000))
        self.assertEqual(self.own_line(site), "history.append(history[-1] * 0.5)")
        self.assertIn("`history` holds a growing list", site["holder"]["text"])

    def test_a_step_that_recompiles_is_one_cause_and_no_array_is_blamed(self):
        jax = importlib.import_module("jax")
        weights, kept = jax.numpy.ones(4), []

        def step(i):
            nonlocal weights
            weights = jax.numpy.ones(i + 1).sum() * weights
            kept.append(bytes(5000))

        caches, own = self.causes_of(step, patience=8)
        line = "weights = jax.numpy.ones(i + 1).sum() * weights"
        self.assert_cause(caches, line, "^the compile caches of JAX")
        self.assertIn("recompiles", caches["holder"]["hint"])
        self.assert_cause(own, "kept.append(bytes(5000))", "^`kept`")

    def test_its_dispatch_cache_is_bounded_and_hides_no_leak(self):
        jax = importlib.import_module("jax")
        batch, kept = jax.numpy.ones((4, 2)), []

        def step(i):
            return jax.vmap(lambda row: jax.numpy.square(row.imag))(batch)

        self.assert_clean(step, quick=True, patience=8)
        (cause,) = self.causes_of(lambda i: kept.append(step(i)), patience=8)
        self.assertEqual(cause["holder"]["root"], "kept")

    def test_no_remark_repeats_the_line_of_a_leak(self):
        jax = importlib.import_module("jax")
        halve, history = jax.jit(lambda x: x / 2), [jax.numpy.ones(1000)]
        self.assert_leaks(lambda i: history.append(halve(history[-1])), quick=True, patience=8)
        self.assertEqual(self.results()[-1]["remarks"], [])


if __name__ == "__main__":
    need("jax", even_in_ci=False)
    load_meters()
    unittest.main()
