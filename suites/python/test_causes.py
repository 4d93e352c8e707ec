"""One cause for each bug, at the line to change, without any framework."""

import collections
import importlib.util
import os
import sys
import threading
import unittest
import weakref

from support import COMMAND, LoopTest, leakloop, load_meters


class Value:
    def __init__(self, data, parents=()):
        self.data, self.history = data, (("mix", parents),)

    def mix(self, other):
        return Value(self.data + other.data, (self, other))


class Trainer:
    def __init__(self):
        self.history = {"losses": [], "seen": set()}

    def step(self, i):
        loss = bytes(3000)
        key = str(i)
        self.history["losses"].append(loss)
        self.history["seen"].add(key)


class Causes(LoopTest):
    def test_two_containers_are_two_causes_each_at_its_store(self):
        losses, seen = self.causes_of(Trainer().step)
        self.assert_cause(
            losses, 'self.history["losses"].append(loss)', r"`self.history\['losses'\]`"
        )
        self.assert_cause(seen, 'self.history["seen"].add(key)', r"`self.history\['seen'\]`")
        self.assertEqual(losses["origin"]["source"], "loss = bytes(3000)")
        self.assertAlmostEqual(losses["share"] + seen["share"], 1, places=2)

    def test_a_store_through_another_name_is_found(self):
        kept = []

        def remember(into, value):
            into.append(value)

        def step(i):
            value = bytes(100)
            remember(kept, value)

        (cause,) = self.causes_of(step)
        self.assert_cause(cause, "into.append(value)", "`kept`")
        self.assertEqual(cause["callers"][0]["source"], "remember(kept, value)")

    def test_a_store_that_has_allocated_nothing_is_found_in_the_source(self):
        window = collections.deque()

        def make():
            return bytes(2000)

        def remember(value):
            window.append(value)

        (cause,) = self.causes_of(lambda i: remember(make()), patience=8)
        self.assert_cause(cause, "window.append(value)", "`window`")

    def test_a_default_argument_is_named(self):
        def collect(value, into=[]):  # noqa: B006
            into.append(value)

        (cause,) = self.causes_of(lambda i: collect(bytes(100)))
        self.assert_cause(cause, "into.append(value)", "^`into` .* default arguments of collect")

    def test_threads_and_all_that_they_keep_are_one_cause(self):
        done = threading.Event()
        self.addCleanup(done.set)

        def step(i):
            threading.Thread(target=done.wait, daemon=True).start()

        (cause,) = self.causes_of(step, patience=8)
        self.assertIn("threading.Thread(", cause["at"]["source"])

    def test_a_chain_is_named_by_its_classes_and_its_closure_variable(self):
        def make_step():
            mean = Value(0.0)

            def step(i):
                nonlocal mean
                mean = mean.mix(Value(float(i)))

            return step

        (cause,) = self.causes_of(make_step())
        self.assert_cause(
            cause, "mean = mean.mix(Value(float(i)))", "^`mean` holds a chain of Value "
        )

    def test_a_cycle_is_at_the_line_that_closes_it(self):
        def step(i):
            parent = Value(0)
            child = Value(1, parent)
            parent.data = child

        (cause,) = self.causes_of(step, collect=False)
        self.assert_cause(cause, "parent.data = child", "^lost in a cycle")

    def test_a_table_of_weak_references_is_not_a_second_cause(self):
        kept, alive = [], weakref.WeakValueDictionary()

        def step(i):
            alive[i] = value = Value(i)
            kept.append(value)

        (cause,) = self.causes_of(step)
        self.assert_cause(cause, "kept.append(value)", "`kept`")

    def test_kept_files_and_their_descriptors_are_one_cause(self):
        files = []
        self.addCleanup(lambda: [each.close() for each in files])

        def step(i):
            files.append(open(os.devnull))  # noqa: SIM115

        (cause,) = self.causes_of(step, iterations=128)
        self.assertEqual([each["meter"] for each in cause["also"]], ["fds"])

    def test_a_store_in_a_vendored_folder_is_put_at_its_caller(self):
        path = self.write("outside/tracker.py", "seen = []\ndef track():\n  seen.append(bytes(99))")
        spec = importlib.util.spec_from_file_location("tracker", path)
        tracker = sys.modules["tracker"] = importlib.util.module_from_spec(spec)
        self.addCleanup(sys.modules.pop, "tracker")
        spec.loader.exec_module(tracker)

        def step(i):
            tracker.track()

        for vendored in ("outside", path.parent, ["other", f"{path.parent}/"]):
            with self.subTest(vendored):
                (cause,) = self.causes_of(step, vendored=vendored)
                self.assert_cause(cause, "tracker.track()", "`seen`")
                self.assertEqual(cause["inside"]["function"], "track")
        self.assert_cause(*self.causes_of(step), "seen.append(bytes(99))", "`seen`")
        with self.assertRaisesRegex(TypeError, "vendored is 3"):
            leakloop.loop("x", vendored=3)


class Output(LoopTest):
    SCRIPT = """\
import leakloop
kept = []
for i in leakloop.loop("x"):
    kept.append((bytes(100), str(i)))  # caf\xe9 \x1b[2J
"""

    def run_script(self, content, *flags):
        script = self.scratch / "script.py"
        script.write_bytes(content)
        command = (COMMAND, "run", *flags, "--", sys.executable, script)
        return self.execute(*command, status=1, LEAKLOOP_RESULTS="")

    def test_source_is_shown_as_text_however_it_was_saved(self):
        for name, content in {
            "plain": self.SCRIPT.encode(),
            "from Windows": self.SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
            "with no last newline": self.SCRIPT.rstrip().encode(),
        }.items():
            with self.subTest(name):
                line = "script.py:4  kept.append((bytes(100), str(i)))  # caf\xe9 \\x1b[2J\n"
                self.assertIn(line, self.run_script(content))

    def test_only_a_result_that_is_kept_is_pointed_to(self):
        self.assertIn("export LEAKLOOP_RESULTS=", self.run_script(self.SCRIPT.encode()))
        output = self.run_script(self.SCRIPT.encode(), "--results", "kept")
        self.assertIn(f"leakloop report --sites {self.scratch.resolve()}/kept\n", output)
        self.assertIn("site", self.execute(COMMAND, "report", "--sites", "kept", status=1).lower())


if __name__ == "__main__":
    load_meters()
    unittest.main()
