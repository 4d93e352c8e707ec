"""Which calls `leakloop watch --step` hears, in which processes, and what that does to them."""

import os
import shutil
import sys
import unittest

from support import COMMAND, WatchTest

TRAINER = """
def update(): pass
for _ in range(100): update()
"""

TOOL = """
def update(): pass
for _ in range(300): update()
print("the tool has finished")
"""

NATIVE = """
#include <stdio.h>
#include <stdlib.h>
void update(void) {}
int main(int argc, char **argv) {
    if (argc > 1 && system(argv[1]) != 0) return 9;
    for (int i = 0; i < 100; i++) update();
    printf("%s has finished\\n", argv[0]);
}
"""


def starting(*command):
    return f"import subprocess\nsubprocess.run({[str(word) for word in command]}, check=True)\n"


class Processes(WatchTest):
    def build(self, name):
        source, program = self.write(name + ".c", NATIVE), self.scratch / name
        self.execute("cc", "-fpatchable-function-entry=5", source, "-o", program, status=0)
        return program

    def watched_in(self, *command, step="update", status=0):
        """The names of the processes that have a result."""
        shutil.rmtree(self.folder, ignore_errors=True)
        options = ("--step", step, "--iterations", "20")
        self.output = self.execute(COMMAND, "watch", *options, "--", *command, status=status)
        return [each["name"] for each in self.results()]

    def test_what_a_trainer_starts_is_left_alone(self):
        tools = starting(self.build("tool")) + starting(sys.executable, self.write("tool.py", TOOL))
        trainer = self.write("train.py", tools + TRAINER)
        self.assertEqual(self.watched_in(sys.executable, trainer), ["train.py"])
        self.assertEqual(self.output.count("has finished"), 2)

    def test_also_if_the_step_is_in_a_module(self):
        self.write("model.py", "def update(): pass")
        tool = starting(sys.executable, self.write("tool.py", TOOL))
        trainer = self.write("train.py", f"import model\n{tool}while True: model.update()")
        self.assertEqual(self.watched_in(sys.executable, trainer), ["train.py"])
        self.assertIn("the tool has finished", self.output)

    def test_also_if_the_trainer_is_native(self):
        tools = f"{self.build('tool')} && {sys.executable} {self.write('tool.py', TOOL)}"
        self.assertEqual(self.watched_in(self.build("trainer"), tools), ["trainer"])
        self.assertEqual(self.output.count("has finished"), 2)

    def test_installed_tools_never_give_the_verdict(self):
        tools = [self.build("libexec/tool"), self.write("site-packages/tool.py", TOOL)]
        script = self.write("run.sh", f"{tools[0]} && {sys.executable} {tools[1]}")
        launcher = self.write("launch.py", starting(tools[0]) + starting(sys.executable, tools[1]))
        for command in (("sh", script), (sys.executable, launcher)):
            with self.subTest(command):
                self.assertEqual(self.watched_in(*command, status=2), [])
                self.assertEqual(self.output.count("has finished"), 2)

    @unittest.skipUnless(shutil.which("g++") or os.environ.get("CI"), "g++ is not installed")
    def test_a_script_that_compiles_first(self):
        self.write("kernel.cc", "#include <vector>\nint f(int n) { return std::vector(n, 1)[0]; }")
        script = f"g++ -std=c++17 -O2 -c kernel.cc && test -s kernel.o && {self.build('trainer')}"
        self.assertEqual(self.watched_in("sh", "-c", script), ["trainer"])

    def test_an_installed_trainer_is_named_in_the_command_or_in_the_step(self):
        native, module = self.build("libexec/trainer"), self.write("site-packages/fit.py", TRAINER)
        self.assertEqual(self.watched_in("env", native), ["trainer"])
        self.assertEqual(self.watched_in("env", sys.executable, module), ["fit.py"])
        script = self.write("run.sh", f"{sys.executable} {module}")
        self.assertEqual(self.watched_in("sh", script, step="fit.update"), ["fit.py"])

    def test_a_trainer_behind_any_launcher(self):
        trainers = {"train.py": (sys.executable, self.write("train.py", TRAINER))}
        trainers["trainer"] = (self.build("trainer"),)
        for name, command in trainers.items():
            launchers = [("sh", self.write("run.sh", " ".join(map(str, command)) + "; true"))]
            for file in ("launch.py", "site-packages/launch.py"):
                launchers.append((sys.executable, self.write(file, starting(*command))))
            for launcher in launchers:
                with self.subTest(name=name, launcher=launcher):
                    self.assertEqual(self.watched_in(*launcher), [name])

    def test_a_trainer_that_starts_itself_again(self):
        text = """
            import multiprocessing
            def update(): pass
            def train():
                while True: update()
            if __name__ == "__main__":
                child = multiprocessing.get_context("spawn").Process(target=train)
                child.start()
                child.join()
        """
        self.assertEqual(len(self.watched_in(sys.executable, self.write("train.py", text))), 1)
        trainer = self.build("trainer")
        self.assertEqual(self.watched_in(trainer, trainer), ["trainer", "trainer"])

    def test_one_that_takes_no_step_imports_nothing_for_it(self):
        shown = "import json, sys; sys.stdout.write(' '.join(sys.modules) + '\\n')"
        plain = set(self.execute(sys.executable, "-c", shown, status=0).split())
        for options in ((), ("--step", "update"), ("--step", "Model.__new__")):
            command = (COMMAND, "watch", *options, "--", sys.executable, "-c", shown)
            added = set(self.execute(*command, status=2).splitlines()[0].split()) - plain
            others = {name for name in added if not name.startswith("_leakloop_")}
            self.assertLessEqual(others, {"sitecustomize", "_ctypes"})

    def test_the_programs_modules_are_not_taken_for_those_that_leakloop_needs(self):
        self.write("inspect.py", "raise SystemExit(9)")
        self.assertEqual(self.watch(TRAINER, "--step", "update", status=0)["iterations"], 100)


class Calls(WatchTest):
    def steps_in(self, text, name="step"):
        return self.watch(text, "--step", name, status=0)["iterations"]

    def test_a_trace_function_neither_blinds_it_nor_is_displaced(self):
        text = """
            import sys
            def step(): pass
            seen = [0]
            def trace(frame, *_): seen[0] += frame.f_code is step.__code__
            sys.settrace(trace)
            for _ in range(50): step()
            assert sys.gettrace() is trace and seen == [50]
        """
        self.assertEqual(self.steps_in(text), 50)

    def test_an_inherited_generator_counts_when_it_starts(self):
        text = """
            class Base:
                def step(self):
                    yield lambda: self
                    yield
            class Model(Base): pass
            for _ in range(30):
                list(Model().step()), list(Base().step()), Model().step()
        """
        self.assertEqual(self.steps_in(text, "Model.step"), 30)

    def test_a_thread_steps_while_another_is_in_its_step(self):
        text = """
            import threading
            may_go = threading.Event()
            def step(work=int): work()
            other = threading.Thread(target=lambda: (may_go.wait(), [step() for _ in range(40)]))
            other.start()
            step(lambda: (may_go.set(), other.join()))
        """
        self.assertEqual(self.steps_in(text), 41)

    @unittest.skipIf(sys.version_info < (3, 11), "such a recursion overflows the stack anyway")
    def test_a_deep_recursion_takes_no_more_stack(self):
        text = """
            import sys
            sys.setrecursionlimit(10**6)
            def descend(depth): return depth and descend(depth - 1)
            descend(300_000)
            def step(): pass
            for _ in range(20): step()
        """
        self.assertEqual(self.steps_in(text), 20)


class Signals(WatchTest):
    def test_time_limits_within_steps(self):
        text = """
            import signal
            def expire(*_): raise TimeoutError
            def simplify(): pass
            def step():
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.001)
                    while True: simplify()
                except TimeoutError: pass
            signal.signal(signal.SIGALRM, expire)
            for _ in range(100): step()
        """
        self.assertEqual(self.watch(text, "--step", "step", status=0)["iterations"], 100)

    def test_a_handler_that_raises_anywhere_in_leakloop(self):
        text = """
            import random, signal, sys, threading, time
            kept, raised, caught, is_armed = [], 0, 0, False
            def expire(*_):
                global raised, is_armed
                if is_armed:
                    raised, is_armed = raised + 1, False
                    raise RuntimeError
            def step(): kept.append(0)
            signal.signal(signal.SIGALRM, expire)
            for _ in range({threads}):
                threading.Thread(target=time.sleep, args=(99,), daemon=True).start()
            draw = random.Random(0)
            for i in range(3000):
                try:
                    is_armed = True
                    signal.setitimer(signal.ITIMER_REAL, draw.uniform(1e-6, 2e-5))
                    step()
                    is_armed = False
                except RuntimeError:
                    caught += 1
                kept.clear()
            signal.setitimer(signal.ITIMER_REAL, 0)
            assert raised == caught > 0, (raised, caught)
            for _ in range(5000): step()
        """
        for threads in (0, 1):
            result = self.watch(text.format(threads=threads), "--step", "step", status=0)
            self.assertGreaterEqual(result["iterations"], 5000)

    def test_one_that_another_thread_takes_waits_until_the_package_is_imported(self):
        text = """
            import os, signal, sys, threading, time
            def expire(*_): raise TimeoutError
            class Finder:
                def find_spec(self, name, *_):
                    if name == "leakloop._library":
                        os.kill(os.getpid(), signal.SIGALRM)
                        time.sleep(0.05)
                        print("imported")
            signal.signal(signal.SIGALRM, expire)
            threading.Thread(target=time.sleep, args=(99,), daemon=True).start()
            sys.meta_path.insert(0, Finder())
            def step(): pass
            try:
                step()
                time.sleep(60)
            except TimeoutError: print("caught")
            for _ in range(20): step()
        """
        self.watch(text, "--step", "step", status=0)
        self.assertIn("imported\ncaught\n", self.output)

    def test_one_that_raises_while_a_pool_is_read(self):
        text = """
            import signal
            from leakloop import _gauges
            from leakloop._pools.pool import Pool, Usage
            errors = []
            def expire(*_): raise errors.pop()
            def read():
                if errors: signal.raise_signal(signal.SIGALRM)
                return Usage()
            _gauges.find_pools = lambda: [Pool("pool", read, "Array", lambda *_: iter(()), None)]
            signal.signal(signal.SIGALRM, expire)
            def step(): pass
            for i in range(100):
                if i in (30, 60): errors.append(RuntimeError if i == 30 else KeyError)
                try: step()
                except (RuntimeError, KeyError): print("caught")
        """
        self.assertEqual(self.watch(text, "--step", "step", status=0)["iterations"], 98)
        self.assertEqual(self.output.count("caught"), 2)


if __name__ == "__main__":
    unittest.main()
