"""Audits, from the command, from Python and under pytest."""

import functools
import json
import os
import re
import socket
import sys
import threading
import unittest
from pathlib import Path
from typing import Literal

from support import COMMAND, SOURCE, LoopTest, leakloop, load_meters, need

need("torch", "pytest", even_in_ci=False)
load_meters()

import torch  # noqa: E402
from leakloop._audit.arguments import options, parameters_of  # noqa: E402

sys.path.insert(0, str(SOURCE / "suites/python/specimens"))
import zoo  # noqa: E402

HOSTILE = """
    import os, time, urllib.request
    import torch

    class Crashes(torch.optim.SGD):
        def __init__(self, params): os.abort()

    class CrashesWithOption(torch.optim.SGD):
        def __init__(self, params, fused=False):
            super().__init__(params, lr=0.1)
            fused and os.abort()

    class Downloads(torch.optim.SGD):
        def __init__(self, params):
            try:
                urllib.request.urlopen("http://127.0.0.1:{port}/weights")
            except BaseException:
                super().__init__(params, lr=0.1)

    class Hangs(torch.optim.SGD):
        def step(self): time.sleep(999)

    class Works(torch.optim.SGD):
        def __init__(self, params): super().__init__(params, lr=0.1)
"""


def class_of(result):
    return result["name"].split("/")[1].rpartition(".")[2]


class Command(LoopTest):
    def setUp(self):
        super().setUp()
        self.site = self.scratch / "site-packages"
        self.write("site-packages/zoo.py", Path(zoo.__file__).read_text())
        self.variables = {"PYTHONPATH": self.site, "PYTHONDONTWRITEBYTECODE": 1}
        self.variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    def leakloop(self, *arguments, status, **variables):
        return self.execute(COMMAND, *arguments, status=status, **self.variables | variables)

    def unchecked(self):
        files = [json.loads(each.read_bytes()) for each in self.folder.glob("*.unchecked")]
        return {each["name"]: each["why"] for each in files}

    def test_an_installed_package_has_one_entry_for_each_bug(self):
        output = self.leakloop("audit", "zoo", "--patience", "8", "--quick", status=1)
        entries = dict(re.findall(r"LEAK +audit/zoo\.(\S+).*\n +zoo.py:\d+  (.*)", output))
        self.assertEqual(output.count("LEAK"), 4, output)
        self.assertRegex(entries["Decayed/momentum=0.1,weight_decay=0.1"], r"\* weight$")
        self.assertIn('"seen"', entries["Eager/style='eager'"])
        self.assertIn("self.total + metrics", entries["Patient/defaults"])
        self.assertIn("square()", entries["SquaredError/epochs,graphs"])
        leaking = {class_of(each) for each in self.results() if each["verdict"] != "clean"}
        clean = set(map(class_of, self.results())) - leaking
        self.assertEqual(clean, {"Plain", "Curved", "Median", "Counted", "Words"})
        self.assertEqual(list(self.unchecked()), ["audit/zoo.NeedsKey/defaults"])
        self.assertIn("leakloop.audit(functools.partial(zoo.NeedsKey, key=...))", output)
        self.assertRegex(output, r"\[10/10\].*\nChecked 9 of 10 classes. They refused [1-9]")

        tests = re.findall(r"(?ms)^import leakloop.*?^def test_.*?\n$", output)
        self.write("test_pasted.py", "\n".join(tests))
        pytest = ["--patience=8", "--results=pasted", "--", sys.executable, "-m", "pytest", "-q"]
        self.assertIn("4 failed", self.leakloop("run", *pytest, "test_pasted.py", status=1))

        formats = ["--markdown=r.md", "--junit=r.xml", "--html=r.html"]
        self.assertEqual(
            self.leakloop("report", self.folder, *formats, status=1).count("def test"), 4
        )
        for name in ("r.md", "r.xml", "r.html"):
            self.assertIn("def test_decayed_momentum", (self.scratch / name).read_text())

        gate = ["--results=again", f"--baseline={self.folder}", "--quick", "--patience=8"]
        output = self.leakloop(
            "audit", *gate, "--shard=2/2", "zoo:Plain", "zoo:Decayed", "zoo:Counted", status=0
        )
        self.assertRegex(output, r"\[1/1\] zoo.Decayed(.|\n)*known +audit/zoo.Decayed")

    def test_a_class_that_crashes_hangs_or_downloads_ends_nothing_else(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            self.write("hostile/__init__.py", HOSTILE.format(port=server.getsockname()[1]))
            self.write("hostile/optional.py", "import absent_module")
            self.write("hostile/__main__.py", "import os; os.abort()")
            impatient = """
                from leakloop._audit import __main__, worker
                worker.LONGEST_STEP = 4
                raise SystemExit(__main__.main())
            """
            program = [sys.executable, self.write("impatient.py", impatient), "hostile"]
            self.leakloop("run", "--", *program, status=0)
            server.setblocking(False)
            self.assertRaises(BlockingIOError, server.accept)
        self.assertEqual(set(map(class_of, self.results())), {"CrashesWithOption", "Works"})
        self.assertIn(
            "audit/hostile.CrashesWithOption/closure", [e["name"] for e in self.results()]
        )
        reasons = {
            "Crashes/defaults": "Aborted",
            "CrashesWithOption/fused=True": "Aborted",
            "CrashesWithOption/fused=True,create_graph": "Aborted",
            "Downloads/defaults": "tries to download from 127.0.0.1",
            "Hangs/defaults": "hangs",
            "optional/import": "absent_module",
        }
        unchecked = self.unchecked()
        self.assertEqual(len(unchecked), len(reasons), unchecked)
        for name, reason in reasons.items():
            self.assertIn(reason, unchecked[f"audit/hostile.{name}"])

    def test_a_step_that_runs_out_later_is_an_error_and_any_other_exception_a_refusal(self):
        source = """
            import torch

            class Refuses(torch.optim.SGD):
                error = ValueError("it has no more steps")

                def __init__(self, params, greedy=False):
                    super().__init__(params, lr=0.1)
                    self.steps_left = 3 if greedy else -1

                def step(self):
                    self.steps_left -= self.steps_left >= 0
                    if self.steps_left == 0:
                        raise self.error

            class FillsTheDevice(Refuses):
                error = torch.OutOfMemoryError("CUDA out of memory")

            class OpensFiles(Refuses):
                error = OSError(24, "Too many open files")
        """
        self.write("late.py", source)
        self.variables["PYTHONPATH"] = self.scratch
        self.leakloop("audit", "late:Refuses", "--quick", status=0)
        output = self.leakloop(
            "audit", "late:FillsTheDevice", "late:OpensFiles", "--quick", status=2
        )
        self.assertIn("used up in step 2 (OutOfMemoryError: CUDA out of memory)", output)
        self.assertIn("Too many open files", output)

    def test_an_audit_that_checks_nothing_is_an_error(self):
        for arguments, words in (
            ([], "nothing to audit"),
            (["zoo:NeedsKey"], "nothing was checked"),
            (["zoo.Plain"], "Did you mean zoo:Plain?"),
            (["./zoo.py"], "not a name to import"),
            (["zoo", "--shard=5/4"], "must be like 1/4"),
        ):
            self.assertIn(words, self.leakloop("audit", *arguments, status=2))

    def test_pytest_gets_a_test_for_each_class(self):
        classes = "'zoo:Plain', 'zoo:NeedsKey', 'zoo:SquaredError'"
        self.write("test_it.py", f"import leakloop\ntest_zoo = leakloop.audit_test({classes})")
        pytest = [sys.executable, "-m", "pytest", "--leakloop", "-q", "test_it.py"]
        output = self.leakloop("run", "--", *pytest, status=1)
        self.assertIn("1 failed, 1 passed, 1 skipped", output)
        self.assertIn("FAILED test_it.py::test_zoo[zoo.SquaredError]", output)


class Centred(torch.nn.Module):
    mean = 0

    def forward(self, x):
        if self.training:
            self.mean = 0.9 * self.mean + 0.1 * x.mean()
        return x - x.mean()


class Stacked(torch.nn.Linear):
    stack = []

    def forward(self, x):
        self.stack.append(x)
        result = super().forward(x)
        self.stack.pop()
        return result


class Reworded(Stacked):
    def forward(self, x):
        try:
            return super().forward(x)
        except RuntimeError as fault:
            raise ValueError("the shapes do not fit") from fault


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        result = 2 * x
        ctx.view = result[:]
        return result

    @staticmethod
    def backward(ctx, grad):
        ctx.view = None
        return 2 * grad


class Function(LoopTest):
    X = torch.ones(8, 4)

    def failure(self, *arguments, verdict="leak"):
        with self.assertRaises(leakloop.LeakError) as caught:
            leakloop.audit(*arguments, quick=True, patience=8)
        self.assertEqual(caught.exception.verdict, verdict, caught.exception)
        return str(caught.exception)

    def scenarios(self, verdict):
        return {e["name"].split("/")[2] for e in self.results() if e["verdict"] == verdict}

    def test_a_healthy_module_passes_and_stays_as_it_was(self):
        module, random = torch.nn.BatchNorm1d(4), torch.get_rng_state()
        leakloop.audit(module, self.X)
        self.assertEqual((module.num_batches_tracked, module.weight.grad), (0, None))
        self.assertTrue(torch.equal(random, torch.get_rng_state()))
        ways = {"no_backward", "retain_graph", "second_order", "no_grad", "exception"}
        expected = {"defaults", "eval", "built_and_dropped", *ways, *(f"eval,{e}" for e in ways)}
        self.assertEqual(self.scenarios("clean"), expected)

    def test_a_loss_a_function_and_other_devices(self):
        leakloop.audit(torch.nn.CrossEntropyLoss, self.X, torch.arange(8) % 4, quick=True)
        leakloop.audit(lambda x: x.relu_(), self.X, quick=True, device="cpu:0")
        self.assertEqual(self.results()[-1]["labels"], {"device": "cpu:0"})
        with self.assertRaisesRegex(leakloop.LeakError, "'cuda:99' cannot be used"):
            leakloop.audit(torch.optim.SGD, device="cuda:99")

    def test_one_bug_in_many_scenarios_is_told_once(self):
        message = self.failure(Centred(), self.X)
        self.assertEqual(message.count("To reproduce it"), 1, message)
        self.assertIn("self.mean = 0.9", message)
        self.assertLessEqual({"defaults", "no_backward"}, self.scenarios("leak"))
        self.assertIn("eval", self.scenarios("clean"))

    def test_an_exception_midway(self):
        self.assertIn("self.stack.append(x)", self.failure(lambda: Stacked(4, 4), self.X))
        self.assertEqual(self.scenarios("leak"), {"exception", "eval,exception"})

    def test_an_exception_that_the_module_turns_into_another(self):
        self.assertIn("self.stack.append(x)", self.failure(lambda: Reworded(4, 4), self.X))

    def test_a_function_that_leaks_without_backward(self):
        self.assertIn("cycle", self.failure(Doubled, self.X))
        self.assertIn("no_backward", self.scenarios("leak"))
        self.assertIn("defaults", self.scenarios("clean"))

    def test_factories_and_instances(self):
        key = type("Key", (), {"rate": 0.1})
        leakloop.audit(functools.partial(zoo.NeedsKey, key=key), quick=True)
        leakloop.audit(lambda o: torch.optim.lr_scheduler.StepLR(o, 3), quick=True)
        leakloop.audit(zoo.Words(","), "a,b")
        weights = torch.nn.Linear(2, 2).parameters()
        self.assertIn("* weight", self.failure(zoo.Decayed(weights, 0.1, 0.9, 0.1)))
        self.assertIn("square()", self.failure(zoo.SquaredError(), self.X, self.X))

    def test_what_cannot_be_audited_says_why(self):
        self.assertIn("example inputs", self.failure(torch.nn.ReLU(), verdict="error"))
        self.assertIn("shapes", self.failure(torch.nn.Linear(3, 3), self.X, verdict="error"))
        self.assertRaisesRegex(TypeError, "is no optimizer", leakloop.audit, "torch.optim")
        self.assertRaisesRegex(TypeError, "horizn", leakloop.audit, zoo.Plain, horizn=1)
        self.assertRaisesRegex(ValueError, "patience", leakloop.audit, zoo.Plain, patience=-1)

    def test_only_values_of_the_stated_kind_are_tried(self):
        def build(
            sizes: list[int] | None = None,
            top: int | list[int] | None = None,
            mode: Literal["a", "b"] = "a",
            lr=0.1,
            decay=0,
            warmup_steps=0,
            period=100,
            momentum=0.9,
        ): ...

        found = [f"{name}={value}" for name, value in options(parameters_of(build))]
        expected = "top=2 mode='b' decay=0.1 warmup_steps=2 period=1 momentum=0.0"
        self.assertEqual(found, expected.split())

    def test_the_programs_own_threads_keep_their_network(self):
        asked, answers = threading.Event(), []
        other = threading.Thread(
            target=lambda: asked.wait() and answers.append(socket.getaddrinfo("127.0.0.1", 1))
        )
        other.start()
        leakloop.audit(lambda x: (asked.set(), other.join(), x * 2), self.X, quick=True)
        self.assertEqual(len(answers), 1)


if __name__ == "__main__":
    torch.set_num_threads(1)
    unittest.main()
