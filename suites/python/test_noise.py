"""What CPython keeps of its own accord does not fail a loop, and hides no leak."""

import array
import collections
import contextlib
import dataclasses
import functools
import gc
import gzip
import json
import logging
import os
import random
import re
import time
import unittest
import weakref
from unittest import mock

from support import LoopTest, leakloop, load_meters


class Cyclic:
    def __init__(self, size=100):
        self.me, self.payload = self, bytes(size)


class HealthyLoops(LoopTest):
    def test_collectable_cycles(self):
        self.assertEqual(self.assert_clean(lambda i: Cyclic())["iterations"], 128)

    def test_the_loop_itself_takes_no_step_as_its_numbers_grow(self):
        heap = self.assert_clean(lambda i: None, iterations=2048)["meters"][0]
        # From 3.14 a spare int may wait in a free list, so only the floors are equal.
        early = min(level for at, level in heap["samples"] if at <= 256)
        self.assertEqual(min(level for at, level in heap["samples"] if at > 1100), early)

    def test_short_fixed_counts(self):
        for count in (16, 17, 20, 32, 50, 100, 200):
            with self.subTest(count):
                self.assert_clean(lambda i: json.dumps([Cyclic().payload.hex()]), iterations=count)

    def test_classes_made_in_the_loop(self):
        def step(i):
            point = dataclasses.make_dataclass("Point", ["x"])(i)
            getattr(point, f"absent_{i}", None)  # The type cache keeps the name.

        self.assert_clean(step)

    def test_free_lists_that_fill_slowly(self):
        self.assert_clean(lambda i: [(k, k, k) for k in range(i)])

    def test_a_full_ring_of_cycles_from_before_the_loop(self):
        for length in (50, 700, 5000):
            with self.subTest(length):
                ring = collections.deque((Cyclic() for _ in range(length)), length)
                self.assert_clean(lambda i, ring=ring: ring.append(Cyclic()))

    def test_such_a_ring_in_a_quick_loop(self):
        for length in (10, 50, 700, 5000):
            with self.subTest(length):
                ring = collections.deque((Cyclic() for _ in range(length)), length)
                result = self.assert_clean(lambda i, ring=ring: ring.append(Cyclic()), quick=True)
                self.assertEqual(result["remarks"], [])

    def test_garbage_from_before_the_loop_hides_no_leak(self):
        for quick in (False, True):
            old, kept = [Cyclic(10_000) for _ in range(500)], []
            gc.collect()
            del old
            finding = self.assert_leaks(lambda i, kept=kept: kept.append(bytes(100)), quick=quick)
            self.assertAlmostEqual(finding["per_iteration"], 142, delta=15)

    def test_such_a_ring_does_not_reach_the_cap(self):
        ring = collections.deque((Cyclic(100_000) for _ in range(200)), 200)
        self.assert_clean(lambda i: ring.append(Cyclic(100_000)), cap=2**23)

    def test_such_a_ring_with_a_fixed_count(self):
        ring = collections.deque((Cyclic() for _ in range(500)), 500)
        self.assert_clean(lambda i: ring.append(Cyclic()), iterations=200)

    def test_a_ring_of_many_cycles_that_fills_in_the_loop(self):
        ring = collections.deque(maxlen=400)
        self.assert_clean(lambda i: ring.append([Cyclic() for _ in range(30)]))

    def test_bounded_caches(self):
        keys = random.Random(1)
        square = functools.lru_cache(128)(lambda key: [key] * 10)
        self.assert_clean(lambda i: (square(keys.random()), re.compile(f"a{i % 50}")))

    def test_text_that_waits_to_be_written(self):
        with (
            open(self.scratch / "log", "w") as log,
            open(os.devnull, "w") as out,
            contextlib.redirect_stdout(out),
        ):
            self.assert_clean(lambda i: (log.write("."), print(end=".")))

    def test_text_files_that_are_compressed_or_opened_in_the_loop(self):
        with contextlib.ExitStack() as files:
            logs = [files.enter_context(gzip.open(self.scratch / "log.gz", "wt"))]
            chunk = logs[0]._CHUNK_SIZE

            def step(i):
                if i in (0, 40):
                    logs.append(files.enter_context(open(self.scratch / f"log{i}", "w")))
                for log in logs:
                    log.write(f"{i % 10}\n")

            self.assert_clean(step)
            self.assertEqual([log._CHUNK_SIZE for log in logs], [chunk] * 3)

    def test_logging_and_exceptions(self):
        logger = logging.Logger("steps")
        logger.addHandler(handler := logging.FileHandler(self.scratch / "log"))
        self.addCleanup(handler.close)

        def step(i):
            try:
                raise ValueError(i)
            except ValueError:
                logger.exception("step %d", i)

        self.assert_clean(step)


class HiddenLeaks(LoopTest):
    def test_a_small_leak_beside_a_ring_of_cycles(self):
        ring, kept = collections.deque((Cyclic() for _ in range(300)), 300), []

        def step(i):
            ring.append(Cyclic())
            kept.append(i * 0.5)

        self.assertEqual(self.own_line(self.assert_leaks(step)), "kept.append(i * 0.5)")

    def test_a_large_buffer_that_grows_by_an_eighth_at_a_time(self):
        buffer = bytearray(100_000)
        self.assert_leaks(lambda i: buffer.extend(bytes(100)))

    def test_cycles_that_are_still_reachable(self):
        kept = []
        self.assert_leaks(lambda i: kept.extend(Cyclic() for _ in range(50)))

    def test_with_collection_off_a_cycle_is_a_leak_and_the_rest_is_not(self):
        self.assert_leaks(lambda i: Cyclic(), collect=False)
        self.assert_clean(lambda i: [(k, {"k": k}) for k in range(i)], collect=False)


class Collector(LoopTest):
    def state(self):
        is_frozen = not any(each is Cyclic for each in gc.get_objects())
        return gc.isenabled(), gc.get_threshold(), gc.get_debug(), is_frozen

    def assert_left_as_found(self, **options):
        before, kept = self.state(), []
        for step in (lambda i: None, lambda i: kept.append([])):
            self.run_loop(step, **options)
            self.assertEqual(self.state(), before)

    def test_when_it_is_on(self):
        self.assert_left_as_found()
        self.assert_left_as_found(collect=False)

    def test_when_it_is_off(self):
        gc.disable()
        self.addCleanup(gc.enable)
        self.assert_left_as_found()
        self.assert_left_as_found(collect=False)

    def test_the_program_can_still_collect_and_list_older_objects(self):
        model = {"state": Cyclic()}

        def step(i):
            self.assertTrue(any(each is model for each in gc.get_referrers(model["state"])))
            old = weakref.ref(model["state"])
            model["state"] = Cyclic()
            gc.collect()
            self.assertIsNone(old())

        callbacks = list(gc.callbacks)
        self.assert_clean(step, quick=True)
        self.assertEqual(gc.callbacks, callbacks)

    def test_many_loops_do_not_each_pay_for_a_full_collection(self):
        older = Cyclic()
        self.assert_clean(lambda i: None, quick=True)
        gc.collect()
        garbage, older = weakref.ref(older), None
        with mock.patch("time.monotonic", return_value=0):
            self.assert_clean(lambda i: None, quick=True)
        self.assertIsNotNone(garbage())
        with mock.patch("time.monotonic", return_value=time.monotonic() + 3600):
            self.assert_clean(lambda i: None, quick=True)
        self.assertIsNone(garbage())

    def test_what_a_search_leaves_behind_does_not_slow_each_collection(self):
        left, kept, most = [], [], array.array("q", [0])
        hand_in_facts = leakloop._searches.hand_in_facts

        def leave_objects(*arguments):
            left.append([[] for _ in range(10_000)])
            hand_in_facts(*arguments)

        def step(i):
            kept.append([])
            most[0] = max(most[0], leakloop._collector.count_unfrozen())

        with mock.patch.object(leakloop._searches, "hand_in_facts", leave_objects):
            self.assert_leaks(step, quick=True, patience=64)
        self.assertGreater(len(left), 1)
        self.assertLess(most[0], 10_000)

    def test_when_the_program_has_frozen_objects(self):
        gc.freeze()
        self.addCleanup(gc.unfreeze)
        later = []
        self.assert_left_as_found()
        self.assertTrue(any(each is later for each in gc.get_objects()))
        self.assert_leaks(lambda i: Cyclic(), collect=False, quick=True)


if __name__ == "__main__":
    load_meters()
    unittest.main()
