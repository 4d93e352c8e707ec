"""leakloop.loop(): verdicts, options, gauges and blame."""

import collections
import ctypes
import json
import os
import pickle
import sys
import threading
import traceback
import unittest
from unittest import mock

from support import LoopTest, leakloop, load_meters


class Verdicts(LoopTest):
    def test_a_clean_loop_counts_from_zero_and_leaves_early(self):
        last = None
        for last in leakloop.loop("clean"):  # noqa: B007
            pass
        self.assertEqual((last, self.results()[0]["iterations"]), (127, 128))

    def test_a_leak_is_an_assertion_error_that_can_be_pickled(self):
        kept = []
        with self.assertRaises(AssertionError) as caught:
            for _ in leakloop.loop("leaky"):
                kept.append(bytearray(100))
        copy = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((copy.verdict, str(copy)), ("leak", self.results()[0]["message"]))

    def test_inconclusive_and_error_raise_too(self):
        self.assertEqual(self.run_loop(lambda i: None, time_limit=1e-9)["verdict"], "inconclusive")
        self.assertEqual(self.run_loop(lambda i: None, iterations=3)["reason"], "bad_option")

    def test_a_loop_inside_another_is_an_error_and_the_outer_one_goes_on(self):
        for i in leakloop.loop("outer"):
            if i == 0:
                with self.assertRaisesRegex(leakloop.LeakError, "cannot be nested"):
                    list(leakloop.loop("inner"))
        self.assertEqual([each["verdict"] for each in self.results()], ["clean", "error"])

    def test_a_loop_runs_only_once(self):
        once = leakloop.loop("once", iterations=16)
        self.assertEqual(sum(1 for _ in once), 16)
        self.assertRaisesRegex(leakloop.LeakError, "only once", list, once)

    def test_an_expected_leak_passes_until_it_is_fixed(self):
        kept = []
        for _ in leakloop.loop("known", expect_leak=True):
            kept.append(object())
        self.assertEqual(self.results()[0]["verdict"], "leak")
        fixed = self.run_loop(lambda i: None, expect_leak=True)
        self.assertEqual(fixed["reason"], "no_longer_leaks")

    def test_the_smallest_leaks_are_caught(self):
        grown, slots, rare, chain = bytearray(), [], [], [None]
        steps = {
            "a byte": lambda i: grown.append(0),
            "a slot of a list": lambda i: slots.append(None),
            "an object in 100 iterations": lambda i: i % 100 or rare.append(object()),
            "a tuple": lambda i: chain.append((chain.pop(),)),
        }
        for name, step in steps.items():
            with self.subTest(name):
                self.assertIn(name, self.own_line(self.assert_leaks(step)))

    def test_a_container_that_fills_room_it_has_already_is_caught(self):
        seen, rare, flags = set(), [], collections.deque()
        steps = {
            "a list": lambda i: i % 33 or rare.append(None),
            "a deque": lambda i: i % 5 or flags.append(True),
        }
        for name, step in steps.items():
            with self.subTest(name):
                self.assertIn(name, self.own_line(self.assert_leaks(step)))
        samples = [object() for _ in range(5000)]
        self.assertNotEqual(self.run_loop(lambda i: seen.add(samples[i]))["verdict"], "clean")

    def test_descriptors_are_counted(self):
        opened = []
        self.addCleanup(lambda: [os.close(each) for each in opened])
        result = self.run_loop(lambda i: opened.append(os.dup(2)), iterations=64)
        self.assertIn("fds", [finding["meter"] for finding in result["findings"]])


class Options(LoopTest):
    def test_they_reach_the_library(self):
        settled = []
        result = self.assert_clean(
            lambda i: None,
            iterations=40,
            warmup=5,
            labels={"lane": "a b", "shard": 2},
            settle=lambda: settled or settled.append(True),
        )
        self.assertEqual((result["iterations"], result["warmup"], settled), (40, 5, [True]))
        self.assertEqual(result["labels"], {"lane": "a b", "shard": "2"})

    def test_allowed_growth_and_the_cap(self):
        kept = []
        allowed = self.assert_clean(lambda i: kept.append(object()), allowed_growth=100)
        self.assertEqual(allowed["reason"], "allowed")
        capped = self.run_loop(lambda i: kept.append(bytes(100_000)), cap=2**22)
        self.assertEqual(capped["reason"], "cap")

    def test_a_suppression_matches_a_python_function(self):
        kept = []

        def known_cache():
            kept.append(bytes(100))

        rules = self.write("rules", "leak:^known_cache$\n")
        result = self.assert_clean(lambda i: known_cache(), suppressions=rules)
        self.assertEqual(result["suppressed"][0]["pattern"], "^known_cache$")

    def test_a_variable_beats_an_option(self):
        with mock.patch.dict(os.environ, LEAKLOOP_ITERATIONS="20"):
            self.assertEqual(self.assert_clean(lambda i: None, iterations=99)["iterations"], 20)

    def test_a_bad_one_is_refused_by_name(self):
        for name, value in [
            ("iterations", -1),
            ("iterations", 0),
            ("iterations", 2**64 + 20),
            ("iterations", "20"),
            ("warmup", 1.5),
            ("time_limit", float("nan")),
            ("settle", 3),
            ("labels", "a=b"),
            ("horizont", 100),
        ]:
            with self.subTest(name), self.assertRaisesRegex((TypeError, ValueError), name):
                leakloop.loop("bad", **{name: value})
        self.assertRaisesRegex(ValueError, "comma", leakloop.loop, "bad", labels={"a": "1,b=2"})

    def test_any_name_stays_text(self):
        list(leakloop.loop('é"\0\udcff\n', iterations=16, allowed_growth=100))
        self.assertEqual(self.results()[0]["name"], 'é"\\x00\\xff\n')

    def test_an_exception_from_settle_passes_through(self):
        with self.assertRaises(ZeroDivisionError):
            list(leakloop.loop("settle", settle=lambda: 1 / 0))
        self.assertEqual(self.results()[0]["verdict"], "error")
        self.assert_clean(lambda i: None)


class Gauges(LoopTest):
    def test_a_gauge_is_judged_and_then_removed(self):
        pool = ctypes.c_int64()

        def take(i):
            pool.value += 7

        (finding,) = self.run_loop(take, gauges={"pool": lambda: pool.value})["findings"]
        self.assertEqual((finding["meter"], finding["per_iteration"]), ("gauge:pool", 7))
        self.assertNotIn("gauge:pool", json.dumps(self.assert_clean(take)))


def churn(i):
    """Leaves a dead object of each kind in CPython's free lists."""
    return [(k * 0.5, {"k": k}, [k]) for k in range(i % 3 + 5)]


class Blame(LoopTest):
    def test_it_names_the_line_that_made_the_object_and_not_the_one_that_freed_its_block(self):
        kept = [None] * 5000

        def keep_float(i):
            kept[i] = i * 0.25

        def keep_tuple(i):
            kept[i] = (None, None, kept)

        def keep_dict(i):
            kept[i] = {"k": None}

        for keep in (keep_float, keep_tuple, keep_dict):
            with self.subTest(keep.__name__):
                kept[:] = [None] * 5000
                site = self.assert_leaks(lambda i, keep=keep: (churn(i) and None, keep(i)))
                frame = next(frame for frame in site["stack"] if frame["own"])
                line = keep.__code__.co_firstlineno + 1
                self.assertEqual((frame["function"], frame["line"]), (keep.__name__, line))

    def test_the_loops_own_numbers_are_blamed_on_its_line(self):
        self.assertIn("for i in leakloop.loop(", self.own_line(self.assert_leaks([].append)))

    def test_a_trace_function_stays_in_place(self):
        def tracer(frame, event, argument):
            return None

        kept = []
        sys.settrace(tracer)
        self.addCleanup(sys.settrace, None)

        def keep(i):
            kept.append(i * 0.5)

        site = self.assert_leaks(lambda i: (churn(i) and None, keep(i)))
        self.assertIs(sys.gettrace(), tracer)
        self.assertIn("kept.append", self.own_line(site))

    def test_a_stack_has_native_frames_and_then_those_of_python(self):
        kept = []
        site = self.assert_leaks(lambda i: kept.append(json.loads('"a long enough string"')))
        python = [frame["function"] for frame in site["stack"] if frame["module"] == "python"]
        self.assertEqual(python[:4], ["raw_decode", "decode", "loads", "<lambda>"])
        self.assertNotEqual(site["stack"][0]["module"], "python")

    def test_native_memory_has_python_frames_even_without_the_gil(self):
        malloc = ctypes.CDLL(None).malloc
        site = self.assert_leaks(lambda i: malloc(321))
        self.assertEqual(site["per_iteration"], 321)
        self.assertIn("malloc(321)", self.own_line(site))

    def test_another_thread_has_its_own_frames(self):
        kept = []

        def work():
            kept.append(bytes(5000))

        def step(i):
            worker = threading.Thread(target=work)
            worker.start()
            worker.join()

        self.assertEqual(self.own_line(self.assert_leaks(step)), "kept.append(bytes(5000))")

    def test_code_that_takes_over_the_address_of_other_code_is_not_mistaken_for_it(self):
        kept = []
        sources = {
            "innocent.py": "len(bytes(9000 + i % 1))",
            "guilty.py": "add(bytes(9000 + i % 1))",
        }

        def step(i):
            for file, source in sources.items():
                exec(compile(source, file, "exec"), {"add": kept.append, "i": i})

        frames = self.assert_leaks(step)["stack"]
        self.assertEqual(next(each["file"] for each in frames if each["own"]), "guilty.py")

    def test_code_that_is_compiled_in_each_iteration_is_one_site(self):
        kept = []

        def step(i):
            code = compile("kept.append(bytes(9000 + i % 1))", "<génératé>", "exec")
            exec(code, {"kept": kept, "i": i})
            kept.append(code)

        frames = self.assert_leaks(step)["stack"]
        self.assertIn("<génératé>", [each["file"] for each in frames])
        self.assertEqual(next(each["file"] for each in frames if each["own"]), __file__)

    def test_a_failure_shows_only_the_users_frames(self):
        kept = []
        try:
            for _ in leakloop.loop("loop", quick=True, patience=8):
                kept.append(bytes(100))
        except leakloop.LeakError as failure:
            files = [each.filename for each in traceback.extract_tb(failure.__traceback__)]
        self.assertEqual(files[0], __file__)
        self.assertEqual(len(files), 1 if sys.version_info >= (3, 11) else 2)


if __name__ == "__main__":
    load_meters()
    unittest.main()
