"""`leakloop watch` beyond the steps of plain Python: memory, children, scripts and signals."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import unittest
from pathlib import Path

from support import COMMAND, WatchTest
from test_watch import StepTest, program

LIMIT = """
    import resource
    def leave(megabytes):
        size = int(open("/proc/self/statm").read().split()[0]) * 4096
        resource.setrlimit(resource.RLIMIT_AS, (size + (megabytes << 20), -1))
"""


class Peaks(StepTest):
    def test_it_has_its_step_and_its_lines_large_blocks_or_small(self):
        for line in ("b'x' * (80 << 20)", "[(k, str(k)) for k in range(600_000)]"):
            with self.subTest(line):
                (peak,) = self.judge(f"if i == 70:\n    {line}", status=0)["watch"]["peaks"]
                self.assertEqual((peak["phase"], peak["step"]), ("steps", 71))
                self.assertEqual(peak["largest"][0]["at"]["source"], line)
                self.assertAlmostEqual(peak["largest"][0]["bytes"] / 2**20, 80, delta=25)
                self.assertRegex(self.output, r"peak: [\d.]+ MiB resident, at step 71\n +held: ")

    def test_it_may_come_before_the_steps_or_after(self):
        large = "b'x' * (80 << 20)"
        for text, phase in (
            (program("pass", large), "start_up"),
            (program("pass") + large, "end"),
        ):
            (peak,) = self.watch(text, "--step", "step", status=0)["watch"]["peaks"]
            self.assertEqual(peak["phase"], phase)
            self.assertGreater(peak["bytes"], 80 << 20)


class OutOfMemory(StepTest):
    def test_a_request_that_is_too_large(self):
        before = LIMIT + "    table = {k: bytes(100_000) for k in range(600)}"
        result = self.judge("i == 20 and leave(200)\ni == 50 and bytes(1 << 30)", before, status=2)
        shortage = result["watch"]["shortage"]
        self.assertEqual((result["reason"], shortage["step"]), ("out_of_memory", 51))
        self.assertEqual(shortage["at"]["source"], "i == 50 and bytes(1 << 30)")
        self.assertEqual(shortage["largest"][0]["holder"], "`table` in module __main__")
        self.assertAlmostEqual(shortage["largest"][0]["bytes"], 60e6, delta=1e6)
        report = self.execute(COMMAND, "report", self.folder, status=2)
        self.assertRegex(report, "(?s)Asked for: 1 GiB at train.py:.*`table`.*peak is too large")
        self.assertNotIn("clean", report.lower())

    def test_a_leak_that_has_taken_the_room(self):
        result = self.judge("i or leave(300)\nkept.append(bytes(2 << 20))", LIMIT, status=2)
        self.assertEqual(result["verdict"], "leak")
        self.assertTrue(result["watch"]["shortage"]["from_leak"])

    def test_a_program_that_copes_gets_a_remark(self):
        step = "try: i % 50 == 7 and bytes(1 << 46)\nexcept MemoryError: pass"
        shortage = self.judge(step, status=0)["watch"]["shortage"]
        self.assertEqual((shortage["refusals"], shortage["recovered"]), (8, True))
        self.assertIn("with remarks", self.execute(COMMAND, "report", self.folder, status=0))

    def test_one_that_gives_up_is_not_clean_whatever_its_status(self):
        step = "try: i == 50 and bytes(1 << 46)\nexcept MemoryError: sys.exit(0)"
        self.assertEqual(self.judge(step, status=2)["reason"], "out_of_memory")

    @contextlib.contextmanager
    def control_group(self, limit):
        """Below this process's own. With version 2 that takes a delegated one."""
        own = re.search(r":memory:(.*)", Path("/proc/self/cgroup").read_text())
        try:
            group = Path(f"/sys/fs/cgroup/memory{own[1]}/leakloop-test-{os.getpid()}")
            group.mkdir()
        except (OSError, TypeError):
            self.skipTest("no control group can be made")
        try:
            (group / "memory.limit_in_bytes").write_text(str(limit))
            yield group
        finally:
            group.rmdir()

    def test_one_that_the_kernel_kills_has_said_why(self):
        step = "if i == 50:\n    for _ in range(999): batch.append(b'x' * (i << 15))"
        script = self.write("train.py", program(step, "batch, table = [], b'x' * (60 << 20)"))
        with self.control_group(300 << 20) as group:
            join = f'echo $$ > {group}/cgroup.procs; exec "$@"'
            command = "sh", "-c", join, "sh", sys.executable, script
            output = self.execute(COMMAND, "watch", "--step", "step", "--", *command, status=2)
        self.assertRegex(output, "(?s)may soon be stopped.*`batch`.*`table`.*the kernel killed it")
        self.assertEqual(self.results()[0]["reason"], "out_of_memory")


WORKERS = """
import concurrent.futures, multiprocessing, os, subprocess, sys
kept = []
def load(i):
    batch = b"x" * (100_000 + i)
    os.environ.get("LEAK") and kept.append(batch)
def serve(requests, answers):
    for request in requests:
        load(int(request))
        os.write(answers, b".")
def step(call, i):
    call(i)
def run(call, count=200):
    for i in range(count):
        step(call, i)
def through(requests, answers):
    return lambda i: (os.write(requests, b"%d\\n" % i), os.read(answers, 1))
if sys.argv[1:]:
    serve(sys.stdin, 1)
elif __name__ == "__main__":
"""

POOL = """
    with multiprocessing.get_context({!r}).Pool(2) as pool:
        run(lambda i: pool.map(load, [i, i], 1))
"""

OTHER_CHILDREN = (
    """
    with concurrent.futures.ProcessPoolExecutor(1) as pool:
        run(lambda i: pool.submit(load, i).result())
    """,
    """
    requests, answers = os.pipe(), os.pipe()
    if os.fork() == 0:
        os.close(requests[1])
        serve(open(requests[0]), answers[1])
        os._exit(0)
    run(through(requests[1], answers[0]))
    os.close(requests[1])
    os.wait()
    """,
    """
    with subprocess.Popen([sys.executable, __file__, "serve"], stdin=-1, stdout=-1) as child:
        run(through(child.stdin.fileno(), child.stdout.fileno()))
    """,
)


class Children(WatchTest):
    def test_those_that_take_no_steps_go_by_their_parents(self):
        for main in (*map(POOL.format, ("fork", "spawn", "forkserver")), *OTHER_CHILDREN):
            with self.subTest(main):
                text = WORKERS + main.rstrip(" ")
                self.assertEqual(self.watch(text, "--step", "step", status=0)["remarks"], [])
                self.assertNotIn("LEAK", self.output)
                result = self.watch(text, "--step", "step", status=1, LEAK=1)
                (cause,) = result["causes"]
                self.assertIn("`kept` holds", cause["holder"]["text"])
                self.assertRegex(cause["process"], r"^workers? \d")
                self.assertNotIn("copies each page", self.output)
                self.assertEqual(len(list(self.folder.iterdir())), 2)

    def test_one_that_is_stopped_while_it_writes_leaves_no_error_for_the_report(self):
        main = """
    with multiprocessing.get_context("fork").Pool(1) as pool:
        run(lambda i: pool.apply(load, [i]))
    folder = os.environ["LEAKLOOP_RESULTS"]
    for name in [each for each in os.listdir(folder) if each.endswith(".json")]:
        with open(f"{folder}/{name}.part", "w") as draft:
            draft.write("{")
"""
        self.watch(WORKERS + main, "--step", "step", status=0)
        self.execute(COMMAND, "report", self.folder, status=0)

    def test_what_goes_with_each_epochs_pool_is_a_remark(self):
        main = """
    for epoch in range(3):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            run(lambda i: pool.apply(load, [i]), 100)
"""
        result = self.watch(WORKERS + main, "--step", "step", status=0, LEAK=1)
        self.assertIn("let go when the worker ended", self.remarks_of(result)["released_growth"])

    def test_one_that_copies_pages_gets_a_remark_at_any_pace(self):
        text = """
            import multiprocessing
            records = [[k] for k in range(600_000)]
            def load(i): return sum(each[0] for each in records[i * {0} : (i + 1) * {0}])
            def step(pool, i): pool.apply(load, [i])
            with multiprocessing.get_context("fork").Pool(1) as pool:
                for i in range(200): step(pool, i)
        """
        for records in (3000, 300_000):
            result = self.watch(text.format(records), "--step", "step", status=0)
            self.assertIn("copies each page", self.remarks_of(result)["resident_growth"])


class AsPeopleRunIt(StepTest):
    def test_it_says_once_what_a_step_is(self):
        self.judge("pass", status=0)
        self.assertEqual(self.output.count("watching train.py. Each step is a call of step"), 1)

    def behind_script(self, line, status):
        script = self.write("train.py", program("kept.append(bytes(4000))"))
        command = "sh", "-c", f'{line}; "$0" "$1"', sys.executable, script
        return self.execute(COMMAND, "watch", "--step", "step", "--", *command, status=status)

    def test_a_script_that_sets_variables_anew(self):
        for line in ("export PYTHONPATH=.", "unset PYTHONPATH"):
            self.assertIn("`kept` holds", self.behind_script(line, status=1))
        self.assertIn("has set LD_PRELOAD anew", self.behind_script("unset LD_PRELOAD", status=2))

    def test_with_no_step_it_suggests_functions_even_while_it_runs(self):
        self.write("helpers.py", "def plot(): pass\ndef sgd_update(): pass")
        self.watch("import helpers, time\ndef main(): time.sleep(21.5)\nmain()", status=2)
        self.assertEqual(self.output.count("functions include sgd_update, plot"), 2)
        self.assertIn("nothing is being checked yet", self.output)

    def stop(self, step, before=""):
        wait = "i == 299 and (print('waiting', flush=True), time.sleep(60))"
        script = self.write("train.py", program(step, before, each_epoch=wait))
        for each in self.folder.glob("*"):
            each.unlink()
        command = COMMAND, "watch", "--step", "step", "--", sys.executable, script
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as watch:
            watch.stdout.readline()
            watch.terminate()
        return watch.returncode

    def test_a_run_that_is_stopped_keeps_its_status_and_has_a_verdict(self):
        handler = "signal.signal(signal.SIGTERM, lambda *_: sys.exit(99))"
        for step, before, status, of_report in (
            ("pass", "", -signal.SIGTERM, 0),
            ("kept.append(bytes(4000))", "", -signal.SIGTERM, 1),
            ("pass", handler, 99, 0),
        ):
            with self.subTest(step=step, before=before):
                self.assertEqual(self.stop(step, before), status)
                self.execute(COMMAND, "report", self.folder, status=of_report)

    def test_a_cell_that_is_on_no_disk_has_its_text(self):
        text = """
            import linecache
            cell, kept = "def step():\\n    kept.append(bytes(4000))\\n", []
            linecache.cache["/kernel/17.py"] = len(cell), None, cell.splitlines(True), ""
            exec(compile(cell, "/kernel/17.py", "exec"))
            for _ in range(99): step()
        """
        (cause,) = self.watch(text, "--step", "step", status=1)["causes"]
        self.assert_cause(cause, "kept.append(bytes(4000))", "`kept` holds")


if __name__ == "__main__":
    unittest.main()
