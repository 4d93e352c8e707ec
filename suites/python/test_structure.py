"""Quick loops, and verdicts that rest on what Python's objects declare."""

import asyncio
import collections
import functools
import os
import queue
import sys
import unittest

from support import LoopTest, leakloop, load_meters

IMPATIENT = {"quick": True, "patience": 32}


class Node:
    def __init__(self):
        self.me = self


class Quick(LoopTest):
    def test_a_flat_loop_leaves_within_eight_iterations(self):
        with open(os.devnull, "w") as out:
            for step in (lambda i: None, lambda i: Node(), lambda i: print(i, file=out)):
                result = self.assert_clean(step, quick=True)
                self.assertTrue(result["quick"])
                self.assertLessEqual(result["iterations"], 8)

    def test_an_unbounded_ring_goes_on_until_it_is_full(self):
        ring = []

        def step(i):
            ring.append(bytes(100))
            del ring[:-50]

        self.assertIn(self.assert_clean(step, quick=True)["iterations"], range(50, 129))

    def test_with_little_patience_a_leak_has_its_line_and_holder_by_32(self):
        kept = []
        site = self.assert_leaks(lambda i: kept.append(i * 0.5), quick=True, patience=8)
        self.assertEqual(self.results()[-1]["iterations"], 32)
        self.assertIn("kept.append(i * 0.5)", self.own_line(site))
        self.assertIn("`kept` holds a growing list", site["holder"]["text"])

    def test_cycles_that_nothing_collects_are_flagged_by_16(self):
        site = self.assert_leaks(lambda i: Node(), quick=True, collect=False)
        self.assertEqual(self.results()[-1]["iterations"], 16)
        self.assertEqual(site["holder"]["kind"], "cycle")

    def test_bad_values_are_refused(self):
        for options in ({"quick": "yes"}, {"patience": 1.5}, {"patience": 0}):
            with self.subTest(options), self.assertRaisesRegex(Exception, next(iter(options))):
                leakloop.loop("refused", **options)


def bounded_steps():
    samples, jobs = collections.deque(maxlen=100_000), queue.Queue(100_000)
    messages = asyncio.Queue(100_000)
    square = functools.lru_cache(100_000)(lambda key: [key] * 10)
    return {
        "deque": lambda i: samples.append((i * 0.5, bytes(100))),
        "deque of nothing": lambda i: samples.append(None),
        "queue": lambda i: jobs.put(Node()),
        "asyncio": lambda i: messages.put_nowait(str(i) * 9),
        "lru_cache": lambda i: square(i * 0.5),
    }


class DeclaredBounds(LoopTest):
    def test_a_container_may_fill_for_longer_than_any_loop(self):
        # On 3.10 an item now and then takes a spare object from a line that is not left out.
        most = 1024 if sys.version_info >= (3, 11) else 4096
        for name in bounded_steps():
            for quick in (False, True):
                with self.subTest(name, quick=quick):
                    result = self.assert_clean(bounded_steps()[name], quick=quick)
                    self.assertLessEqual(result["iterations"], 64 if quick else most)

    def test_the_result_says_what_was_left_out(self):
        result = self.assert_clean(bounded_steps()["deque"], quick=True)
        self.assertEqual(result["reason"], "bounded")
        self.assertIn("a deque that is filling towards its declared bound", result["message"])

    def test_a_leak_beside_one_is_blamed_alone(self):
        samples, kept = collections.deque(maxlen=100_000), []

        def step(i):
            samples.append(bytes(5000))
            kept.append(bytes(50))

        self.assertEqual(self.own_line(self.assert_leaks(step)), "kept.append(bytes(50))")
        self.assertLess(self.results()[-1]["findings"][0]["per_iteration"], 100)

    def test_items_that_something_else_keeps_too_are_not_bounded(self):
        samples, kept = collections.deque(maxlen=100_000), []

        def step(i):
            kept.append(bytes(50))
            samples.append(kept[-1])

        self.assertIn("`kept`", self.assert_leaks(step, patience=100)["holder"]["text"])

    def test_a_bound_does_not_limit_what_grows_inside_an_item(self):
        registry = functools.lru_cache(128)(list)
        self.assert_leaks(lambda i: registry().append(bytes(50)))

    def test_nor_what_grows_inside_an_item_of_a_cache_that_fills(self):
        registry = functools.lru_cache(100_000)(lambda key: [])
        self.assert_leaks(lambda i: (registry(i), registry(0).append(bytes(50))), **IMPATIENT)

    def test_nor_a_chain_through_its_items(self):
        recent = collections.deque([None], maxlen=200)
        self.assert_leaks(lambda i: recent.append([recent[-1], bytearray(1000)]), **IMPATIENT)

    def test_a_line_that_also_feeds_something_else_is_not_left_out(self):
        recent, log = collections.deque(maxlen=100_000), []

        def step(i):
            for target in (recent, recent, recent, log):
                target.append(bytearray(1000))

        self.assertGreater(self.assert_leaks(step, **IMPATIENT)["per_iteration"], 900)

    def test_items_that_move_on_to_something_else_are_judged_after_all(self):
        recent, archive = collections.deque(maxlen=300), []

        def step(i):
            if len(recent) == recent.maxlen:
                archive.append(recent[0])
            recent.append(bytes(1000))

        self.assertEqual(self.own_line(self.assert_leaks(step)), "recent.append(bytes(1000))")

    def test_neighbouring_items_may_share_an_object(self):
        replay = collections.deque([(None, None)], maxlen=100_000)
        self.assert_clean(lambda i: replay.append((replay[-1][1], bytes(100))), **IMPATIENT)

    def test_the_name_of_a_bound_is_not_enough(self):
        class Forgetful(dict):
            maxsize = 100_000

        cache, endless = Forgetful(), collections.deque()
        self.assert_leaks(lambda i: cache.setdefault(i, bytes(50)), patience=50)
        self.assert_leaks(lambda i: endless.append(bytes(50)), patience=50)

    def test_the_cap_still_applies(self):
        samples = collections.deque(maxlen=100_000)
        self.assert_leaks(lambda i: samples.append(bytes(100_000)), cap=30_000_000)


if __name__ == "__main__":
    load_meters()
    unittest.main()
