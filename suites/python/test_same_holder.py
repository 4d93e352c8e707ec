"""Loops that grow at a holder which their run or its baseline has flagged."""

import shutil
import sys
import unittest

from support import COMMAND, LoopTest

LIBRARY = """
    import random

    KEPT, OTHER = [], {}
    LEVEL = [0]

    def keep(size=1000):
        KEPT.append(bytearray(size))

    def keep_elsewhere():
        OTHER[len(OTHER)] = bytearray(500)

    class Cache:
        def __init__(self, limit=None):
            self.items, self.limit = [], limit

        def add(self):
            self.items.append(bytearray(1000))
            if self.limit and len(self.items) > self.limit:
                self.items.pop(0)

    class Log:
        def __init__(self):
            self.lines = []

        def add(self):
            self.lines.append(bytearray(1000))
"""

PROGRAM = """
    import sys, leakloop
    from library import *

    def check(name, body):
        state = eval(name.partition(":")[2] or "None")
        gauges = {"pool": lambda: LEVEL[0]} if "LEVEL" in body else None
        step = eval(f"lambda i, state: ({body})")
        try:
            for i in leakloop.loop(name, gauges=gauges):
                step(i, state)
        except leakloop.LeakError:
            pass

    for name, body in zip(sys.argv[1::2], sys.argv[2::2]):
        check(name, body)
"""


class SameHolder(LoopTest):
    def run_loops(self, loops, *flags, status=1, library=LIBRARY):
        """Returns the reason, the iterations and the lines of each."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.write("library.py", library)
        words = [word for pair in loops.items() for word in pair]
        program = [sys.executable, "-B", self.write("program.py", PROGRAM), *words]
        self.output = self.execute(COMMAND, "run", *flags, "--", *program, status=status)
        self.by_name = {each["name"]: each for each in self.results()}
        return {name: (each["reason"], each["iterations"]) for name, each in self.by_name.items()}

    def baseline_of(self, loops, *flags):
        self.run_loops(loops, *flags)
        return [*flags, "--baseline", shutil.copytree(self.folder, self.scratch / "main")]

    def roots_of(self, name):
        return {each["holder"]["root"] for each in self.by_name[name]["causes"]}

    def test_only_the_first_loop_takes_long(self):
        loops = {"a": "keep()", "b": "keep(2000)", "c": "KEPT.append([i])", "d": "None"}
        found = self.run_loops(loops, "--quick")
        same = "same_holder", 32
        self.assertEqual(found, {"a": ("steady", 1024), "b": same, "c": same, "d": ("flat", 4)})
        rate = self.by_name["b"]["causes"][0]["per_iteration"]
        self.assertEqual(rate, sys.getsizeof(bytearray(2000)))
        self.assertEqual(self.by_name["b"]["causes"][0]["at"], self.by_name["a"]["causes"][0]["at"])

    def test_other_processes_of_the_run_are_told(self):
        self.run_loops({"a": "None"}, status=0)
        python = f"{sys.executable} -B program.py"
        script = f"{python} a 'keep()'; {python} b 'keep()'"
        self.execute(COMMAND, "run", "--quick", "--", "sh", "-c", script, status=1)
        self.assertEqual([each["iterations"] for each in self.results()[1:]], [1024, 32])

    def test_a_second_bug_is_found_behind_it(self):
        self.run_loops({"a": "keep()", "b": "keep(), keep_elsewhere()"}, "--quick")
        self.assertEqual(self.roots_of("b"), {"KEPT", "OTHER"})

    def test_what_has_left_a_flagged_container_is_not_put_down_to_it(self):
        lend = "KEPT.extend(OTHER.values()), [KEPT.pop() for _ in OTHER]"
        for kind in "[]", "__import__('collections').deque()":
            with self.subTest(kind):
                loops = {"a": "keep()", "b": f"keep(), keep_elsewhere(), {lend}"}
                self.run_loops(loops, "--quick", library=LIBRARY.replace("[], {}", kind + ", {}"))
                self.assertEqual(self.roots_of("b"), {"KEPT", "OTHER"})

    def test_a_thorough_loop_keeps_its_horizon(self):
        rare = "keep(), i % 90 == 89 and keep_elsewhere()"
        found = self.run_loops({"a": "keep()", "b": "keep()", "c": rare})
        self.assertLess(found["b"][1], 512)
        self.assertEqual(self.roots_of("c"), {"KEPT", "OTHER"})

    def test_what_stops_or_is_bounded_in_another_loop_passes(self):
        loops = {"a": "keep()", "b": "i < 20 and keep()", "c": "i < 200 and keep_elsewhere()"}
        loops |= {"d:Cache()": "state.add()", "e:Cache(200)": "state.add()"}
        self.run_loops(loops, "--quick")
        leaks = {name for name, each in self.by_name.items() if each["verdict"] != "clean"}
        self.assertEqual(leaks, {"a", "d:Cache()"})

    def test_each_loop_may_have_its_own_object(self):
        found = self.run_loops({"a:Log()": "state.add()", "b:Log()": "state.add()"}, "--quick")
        self.assertEqual(found["b:Log()"], ("same_holder", 32))

    def test_a_gauge_goes_with_its_holder(self):
        body = "keep(), LEVEL.append(LEVEL.pop() + 64)"
        self.assertEqual(self.run_loops({"a": body, "b": body}, "--quick")["b"][1], 32)
        rates = {each["meter"]: each["per_iteration"] for each in self.by_name["b"]["findings"]}
        self.assertEqual(rates["gauge:pool"], 64)

    def test_a_known_leak_is_quick_and_still_compared(self):
        flags = self.baseline_of({"a": "keep()", "b": "keep()"}, "--quick")
        found = self.run_loops({"a": "keep()", "b": "keep()"}, *flags, status=0)
        self.assertEqual(set(found.values()), {("same_holder", 32)})
        for name in "ab":
            for worse in "keep(1400)", "keep(), keep_elsewhere()":
                self.run_loops({name: worse}, *flags, status=1)
        self.assertEqual(self.run_loops({"new": "keep()"}, *flags)["new"], ("same_holder", 32))

    def test_a_known_leak_of_random_sizes_is_measured_for_longer(self):
        loops = {"a": "keep(random.randrange(2000))"}
        found = self.run_loops(loops, *self.baseline_of(loops, "--quick"), status=0)
        self.assertGreater(found["a"][1], 128)

    def test_the_baseline_is_not_believed_against_a_fix_or_its_own_clean_loop(self):
        loops = {"fills": "i < 200 and keep()", "leaks": "keep()"}
        flags = self.baseline_of(loops, "--quick")
        self.run_loops(loops, *flags, status=0)
        fixed = LIBRARY.replace("(size))", "(size))\n        del KEPT[:-200]")
        self.run_loops({"leaks": "keep()"}, *flags, status=0, library=fixed)
        self.assertEqual(self.by_name["leaks"]["verdict"], "clean")

    def test_a_short_patience_proves_nothing_to_a_longer_one(self):
        flags = self.baseline_of({"a": "keep()"}, "--quick", "--patience=8")
        found = self.run_loops({"a": "i < 200 and keep()"}, "--quick", *flags[-2:], status=0)
        self.assertEqual(found["a"][0], "flat")


if __name__ == "__main__":
    unittest.main()
