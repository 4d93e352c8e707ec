"""The gauges of the frameworks' pools, on models of those frameworks. ci/gpu has the real ones."""

import array
import ctypes
import functools
import os
import random
import sys
import types
import unittest
from types import SimpleNamespace
from unittest import mock

from support import LoopTest, WatchTest, leakloop, load_meters

GIB = 2**30


class Allocator:
    """One of PyTorch's backends. Only its last device is in use."""

    def __init__(self, devices):
        self.devices, self.synchronized, self.requested = devices, set(), ctypes.c_int64(4)
        self.within_a_step = self.restarts = 0

    def reset_peak_memory_stats(self, device):
        self.within_a_step, self.restarts = 0, 1

    def device_count(self):
        return self.devices

    def is_initialized(self):
        return True

    def synchronize(self, device):
        self.synchronized.add(device)

    def get_device_properties(self, device):
        return SimpleNamespace(total_memory=80 * GIB)

    def memory_stats_as_nested_dict(self, device):
        requested = self.requested.value * (device == self.devices - 1)
        rounded = (requested + 511) // 512 * 512
        return {
            "requested_bytes": {"all": {"current": requested}},
            "allocated_bytes": {"all": {"current": rounded, "peak": rounded + self.within_a_step}},
            "reserved_bytes": {"all": {"current": rounded and 2**21}},
        }

    def take(self, i):
        self.requested.value += 4


class Frameworks(LoopTest):
    def imported(self, **modules):
        patch = mock.patch.dict(sys.modules, modules)
        patch.start()
        self.addCleanup(patch.stop)

    def assert_grows(self, step, meter, rate):
        result = self.run_loop(step)
        found = [(each["meter"], each["per_iteration"]) for each in result["findings"]]
        self.assertEqual(found, [(meter, rate)])
        return {each["meter"]: each for each in result["meters"]}

    def unmeasured(self):
        result = self.assert_clean(lambda i: None)
        return {each["meter"]: each["why"] for each in result["not_measured"]}


class PyTorch(Frameworks):
    def test_a_peak_is_held_to_a_limit_and_is_otherwise_the_programs_own(self):
        cuda = Allocator(1)
        self.imported(torch=SimpleNamespace(cuda=cuda))

        def step(i):
            cuda.within_a_step = max(cuda.within_a_step, GIB)

        cuda.within_a_step = 8 * GIB
        self.assert_clean(step)
        self.assertEqual(cuda.restarts, 0)
        self.assert_clean(step, peak_limit=2 * GIB)
        result = self.run_loop(step, peak_limit=GIB // 2)
        self.assertIn("gauge:torch.cuda:0 peaks at 1 GiB", result["message"])

    def test_each_device_has_a_gauge_of_requested_bytes_and_shows_its_reserve(self):
        cuda = Allocator(2)
        self.imported(torch=SimpleNamespace(cuda=cuda))
        meters = self.assert_grows(cuda.take, "gauge:torch.cuda:1", 4)
        self.assertTrue(meters["gauge:torch.cuda:0"]["judged"])
        reserve = meters["gauge:torch.cuda:1:reserved"]
        self.assertEqual((reserve["judged"], reserve["final"]), (False, 2**21))

    def test_the_cap_is_a_quarter_of_what_the_step_leaves_of_the_device(self):
        cuda = Allocator(1)
        self.imported(torch=SimpleNamespace(cuda=cuda))
        for cuda.within_a_step, cap in ((0, 20 * GIB), (72 * GIB, 2 * GIB)):
            meters = self.assert_clean(lambda i: None)["meters"]
            (gauge,) = [each for each in meters if each["meter"] == "gauge:torch.cuda:0"]
            self.assertAlmostEqual(gauge["cap"], cap, delta=512)

    def test_without_a_gpu_it_is_not_measured(self):
        self.imported(torch=SimpleNamespace(cuda=Allocator(0), xpu=Allocator(0)))
        self.assertEqual(self.unmeasured()["gauge:torch.cuda"], "PyTorch sees no GPU")

    def test_xpu(self):
        xpu = Allocator(2)
        self.imported(torch=SimpleNamespace(cuda=Allocator(0), xpu=xpu))
        self.assert_grows(xpu.take, "gauge:torch.xpu:1", 4)
        self.assertEqual(xpu.synchronized, {1})

    def test_pinned_bytes_in_use_are_trusted_only_where_they_fall(self):
        cuda = Allocator(1)
        ever_used = ctypes.c_int64()
        cuda.host_memory_stats_as_nested_dict = lambda: {
            "active_bytes": {"current": ever_used.value},
            "allocated_bytes": {"current": 4096},
        }

        def pin(i):
            ever_used.value += 4

        self.imported(torch=SimpleNamespace(cuda=cuda, __version__=(2, 11)))
        self.assert_clean(pin)
        sys.modules["torch"].__version__ = (2, 13)
        self.assert_grows(pin, "gauge:torch.cuda:pinned", 4)

    def pinned_loader(self, seed):
        """Has 18 batches of varying length in flight, in buckets of powers of two that are kept."""
        cuda, reserve, draw = Allocator(1), ctypes.c_int64(), random.Random(seed)
        cuda.host_memory_stats_as_nested_dict = lambda: {
            "allocated_bytes": {"current": reserve.value}
        }
        self.imported(torch=SimpleNamespace(cuda=cuda, __version__=(2, 11)))
        spare, in_flight = array.array("q", [18] + [0] * 40), array.array("q", [0] * 18)

        def load(i):
            spare[in_flight[i % 18]] += 1
            bucket = in_flight[i % 18] = int(5120 * draw.lognormvariate(6.3, 0.6)).bit_length()
            reserve.value += 0 if spare[bucket] else 1 << bucket
            spare[bucket] = max(0, spare[bucket] - 1)

        return load, reserve

    def test_a_pinned_reserve_that_follows_the_highest_demand_is_clean(self):
        for seed in range(6):
            self.assert_clean(self.pinned_loader(seed)[0], iterations=(None, 300)[seed % 2])

    def test_one_that_gains_a_block_in_each_step_is_not(self):
        load, reserve = self.pinned_loader(1)

        def step(i):
            load(i)
            reserve.value += 2**21

        found = self.run_loop(step)["findings"]
        self.assertEqual([each["meter"] for each in found], ["gauge:torch.cuda:pinned"])

    def test_batches_that_nearly_fill_the_card_do_not_reach_the_cap(self):
        cuda = Allocator(1)
        self.imported(torch=SimpleNamespace(cuda=cuda))

        def train(draw, leak, i):
            logits = draw.randint(GIB, 9 * GIB)
            cuda.requested.value = 48 * GIB + logits + leak * i
            cuda.within_a_step = 28 * GIB - logits

        for seed in range(4):
            cuda.requested.value = 48 * GIB
            self.assert_clean(functools.partial(train, random.Random(seed), 0))
        cuda.requested.value = 48 * GIB
        result = self.run_loop(functools.partial(train, random.Random(1), 2**24))
        self.assertEqual(result["verdict"], "leak")

    def test_a_peak_that_cannot_be_restarted_names_the_cure(self):
        cuda = Allocator(1)
        cuda.reset_peak_memory_stats = None
        self.imported(torch=SimpleNamespace(cuda=cuda))
        result = self.run_loop(lambda i: None, peak_limit=GIB)
        self.assertIn("SKIP_METERS=gauge:torch.cuda:0", result["message"])
        self.assert_clean(lambda i: None)

    def test_a_pool_that_cannot_be_read_names_the_cure(self):
        cuda = Allocator(1)
        cuda.memory_stats_as_nested_dict = lambda device: {"reserved_bytes": None}
        self.imported(torch=SimpleNamespace(cuda=cuda))
        with self.assertRaisesRegex(leakloop.LeakError, "SKIP_METERS=gauge:torch.cuda:0"):
            list(leakloop.loop("unreadable"))
        os.environ["LEAKLOOP_SKIP_METERS"] = "gauge:torch.cuda:0"
        self.assertIn("left out", self.unmeasured()["gauge:torch.cuda:0"])

    def test_rocm_has_a_switch_of_its_own_for_the_cache(self):
        torch = SimpleNamespace(cuda=Allocator(1), version=SimpleNamespace(hip="7.0"))
        self.imported(torch=torch)
        self.assert_grows(torch.cuda.take, "gauge:torch.cuda:0", 4)
        os.environ["PYTORCH_NO_HIP_MEMORY_CACHING"] = "1"
        self.assertIn("switched off", self.unmeasured()["gauge:torch.cuda"])
        torch.version.hip = None
        self.assertNotIn("gauge:torch.cuda", self.unmeasured())

    def test_a_gauge_of_the_users_takes_the_place_of_one_with_its_name(self):
        cuda = Allocator(1)
        self.imported(torch=SimpleNamespace(cuda=cuda))
        self.assert_clean(cuda.take, gauges={"torch.cuda:0": lambda: 0})


class Jax(Frameworks):
    def setUp(self):
        super().setUp()
        self.in_use, self.is_started, self.has_statistics = ctypes.c_int64(), True, True
        self.peak = 0
        self.device = SimpleNamespace(
            platform="gpu",
            local_hardware_id=0,
            client=SimpleNamespace(platform_version="cuda 13000", live_arrays=list),
            memory_stats=self.memory_stats,
        )
        bridge = types.ModuleType("xla_bridge")
        bridge.backends_are_initialized = lambda: self.is_started
        jax = SimpleNamespace(local_devices=self.local_devices, block_until_ready=list)
        self.imported(**{"jax": jax, "jax._src.xla_bridge": bridge})

    def local_devices(self):
        self.assertTrue(self.is_started, "asking for the devices would start JAX")
        return [self.device]

    def memory_stats(self):
        sizes = {"bytes_in_use": self.in_use.value, "pool_bytes": 60 * GIB, "bytes_limit": 60 * GIB}
        sizes["peak_bytes_in_use"] = max(self.in_use.value, self.peak)
        return sizes if self.has_statistics else None

    def take(self, i):
        self.is_started = True
        self.in_use.value += 256

    def test_it_is_judged_inside_its_reserve_even_if_it_starts_in_the_loop(self):
        for self.is_started in (True, False):
            meters = self.assert_grows(self.take, "gauge:jax:0", 256)
            self.assertEqual(meters["gauge:jax:0:reserved"]["final"], 60 * GIB)

    def test_a_peak_that_cannot_be_restarted_hides_none_above_the_limit(self):
        def borrow(i):
            self.peak = max(self.peak, 2 * GIB)

        for warmup in (0, 5):
            self.peak = GIB // 2
            self.assert_clean(lambda i: None, peak_limit=GIB)
            self.assertEqual(self.run_loop(borrow, peak_limit=GIB, warmup=warmup)["reason"], "peak")
        result = self.run_loop(borrow, peak_limit=GIB)
        self.assertEqual((result["verdict"], result["reason"]), ("error", "blind"))
        self.assertIn("in a process of its own", result["message"])
        self.assert_clean(borrow)

    def test_on_the_cpu_there_is_no_gauge(self):
        self.device.platform = "cpu"
        self.assertNotIn("gauge:jax", str(self.assert_clean(self.take)))

    def test_an_allocator_without_statistics_is_not_measured(self):
        self.has_statistics = False
        self.assertIn("no statistics", self.unmeasured()["gauge:jax"])


class Watched(WatchTest):
    def test_no_device_is_waited_for(self):
        program = """
            import sys, types
            figure = {"all": {"current": 512, "peak": 512}}
            sys.modules["torch"] = types.ModuleType("torch")
            sys.modules["torch"].xpu = types.SimpleNamespace(
                device_count=lambda: 1,
                is_initialized=lambda: True,
                synchronize=lambda device: print("waited"),
                get_device_properties=lambda device: types.SimpleNamespace(total_memory=2**30),
                memory_stats_as_nested_dict=lambda device: {
                    "allocated_bytes": figure, "reserved_bytes": figure
                },
            )
            def step(): pass
            for _ in range(100):
                step()
        """
        result = self.watch(program, "--step", "step", status=0)
        self.assertIn("gauge:torch.xpu:0", [each["meter"] for each in result["meters"]])
        self.assertNotIn("waited", self.output)


if __name__ == "__main__":
    load_meters()
    unittest.main()
