"""A leak in Python names the variable, attribute or container that grows."""

import collections
import ctypes
import functools
import io
import logging
import threading
import unittest
import weakref

from support import LoopTest, load_meters

REGISTRY = {"handlers": []}
LOCAL = threading.local()


class Node:
    def __init__(self, earlier):
        self.earlier = earlier


class Slotted:
    __slots__ = ("history",)


class Trainer:
    seen = {}

    def __init__(self):
        self.stats = {"loss": collections.deque(), "epochs": 0}


class Touchy:
    """Any of this running would show as a failed search."""

    def __init__(self):
        self.items = []

    def __getattr__(self, name):
        raise SystemExit(name)

    __len__ = __repr__ = __hash__ = __bool__ = __eq__ = property(__getattr__)


class Trial:
    def __init__(self):
        self.callback = self.report
        self.weights = bytes(1000)

    def report(self):
        pass


class Holders(LoopTest):
    def holder_of(self, step, **options):
        site = self.assert_leaks(step, **options)
        self.assertIn("holder", site, self.message)
        return site["holder"]

    def assert_held_by(self, expression, step):
        holder = self.holder_of(step)
        symbols = [each["symbol"] for each in holder["path"] if "symbol" in each]
        self.assertEqual((holder["kind"], symbols[-1]), ("held", expression), self.message)
        self.assertIn(holder["text"], self.message)
        return holder

    def test_a_global(self):
        holder = self.assert_held_by(
            "REGISTRY['handlers']", lambda i: REGISTRY["handlers"].append(bytes(99))
        )
        self.assertIn("list of length 1,024; it is in module __main__", holder["text"])
        self.assertEqual(holder["hint"], "")

    def test_a_local_of_a_running_function(self):
        trainer = Trainer()
        step = trainer.stats["loss"].append
        holder = self.assert_held_by("trainer.stats['loss']", functools.partial(step))
        self.assertIn("test_a_local_of_a_running_function()", holder["text"])

    def test_a_variable_of_a_closure(self):
        def make_step():
            outputs = set()
            return lambda i: outputs.add(str(i) * 30)

        holder = self.assert_held_by("outputs", make_step())
        self.assertEqual(holder["path"][0]["symbol"], "step")

    def test_a_variable_of_a_generator(self):
        def batches():
            served = []
            while True:
                served.append(bytes(99))
                yield

        stream = batches()
        self.assert_held_by("served", lambda i: next(stream))

    def test_attributes_of_a_class_and_in_slots(self):
        self.assert_held_by("Trainer.seen", lambda i: Trainer.seen.update({i: bytes(99)}))
        slotted = Slotted()
        slotted.history = []
        self.assert_held_by("slotted.history", lambda i: slotted.history.append(bytes(99)))

    def test_one_buffer_that_grows(self):
        log = io.BytesIO()
        self.assert_held_by("log", lambda i: log.write(b"a line"))

    def test_a_container_of_fixed_size_is_not_said_to_grow(self):
        by_layer = {f"layer{k}": [] for k in range(20)}

        def step(i):
            for outputs in by_layer.values():
                outputs.append(bytes(99))

        self.assertRegex(
            self.holder_of(step)["text"], r"^`by_layer\['layer\d+'\]` .* others like it"
        )

    def test_a_reference_that_native_code_has_dropped_is_lost(self):
        step = lambda i: ctypes.pythonapi.Py_IncRef(ctypes.py_object([i]))  # noqa: E731
        self.assertEqual(self.holder_of(step)["kind"], "lost", self.message)

    def test_a_linked_list_by_its_head(self):
        state = Node(None)

        def step(i):
            state.head = Node(getattr(state, "head", None))

        self.assertIn("chain of Node", self.assert_held_by("state", step)["text"])

    def test_a_cache_without_a_bound(self):
        padded = functools.cache(lambda key: bytes(500))
        self.assertIn("maxsize", self.assert_held_by("padded", lambda i: padded(i))["hint"])

    def test_a_container_in_a_library(self):
        holder = self.holder_of(lambda i: logging.getLogger(f"job{i}"))
        self.assertRegex(holder["text"], r"`\S*manager\.loggerDict` holds a growing dict")

    def test_each_site_has_its_own(self):
        small, large = [], []

        def step(i):
            small.append(bytes(100))
            large.append(bytes(900))

        self.assert_leaks(step)
        sites = self.results()[0]["findings"][0]["sites"][:2]
        self.assertEqual(
            [each["holder"]["path"][0]["symbol"] for each in sites], ["large", "small"]
        )

    def test_the_search_runs_none_of_the_programs_code(self):
        touchy = Touchy()
        self.assert_held_by("touchy.items", lambda i: touchy.items.append(bytes(99)))

    def test_the_search_keeps_nothing_alive(self):
        kept, bystander = [], Node(None)
        reference = weakref.ref(bystander)
        self.holder_of(lambda i: kept.append(bytes(99)))
        del bystander
        self.assertIsNone(reference())

    def test_a_cycle_that_only_the_collector_frees(self):
        holder = self.holder_of(lambda i: Trial(), collect=False)
        self.assertEqual(holder["kind"], "cycle")
        self.assertIn("Trial.callback -> report(), a bound method -> back", holder["text"])


if __name__ == "__main__":
    load_meters()
    unittest.main()
