"""`leakloop watch --step` on programs in plain Python."""

import sys
import textwrap
import unittest

from support import COMMAND, WatchTest


def program(step, before="", steps=400, each_epoch="pass", epoch=100):
    return f"""\
import collections, gc, os, signal, sys, threading, time
kept = []
{textwrap.dedent(before)}
def step(i):
{textwrap.indent(textwrap.dedent(step), "    ")}
def main():
    for i in range({steps}):
        step(i)
        if i % {epoch} == {epoch} - 1:
            {each_epoch}
main()
"""


class StepTest(WatchTest):
    def judge(self, *code, status, options=(), **parts):
        return self.watch(program(*code, **parts), "--step", "step", *options, status=status)


class Verdicts(StepTest):
    def test_a_flat_program_is_clean_and_gets_no_remark(self):
        result = self.judge("bytes(5000)", status=0)
        self.assertEqual((result["iterations"], result["remarks"]), (400, []))
        self.assertEqual(result["name"], "train.py")

    def test_a_free_list_that_fills_and_is_emptied_gets_none_either(self):
        # Each is cut down from a larger size, and so ends on another list than it came from.
        result = self.judge("[tuple(k for k in range(2)) for _ in range(8)]", status=0)
        self.assertEqual(result["remarks"], [])

    def test_held_memory_has_its_line_holder_and_rate(self):
        result = self.judge("kept.append(bytes(4000))", status=1)
        self.assert_cause(result["causes"][0], "kept.append(bytes(4000))", "`kept` holds")
        self.assertAlmostEqual(result["findings"][0]["per_iteration"], 4041, delta=200)
        self.assertLessEqual(result["watch"]["convicted_at"], 50)

    def test_a_holder_that_is_gone_at_the_end_is_named(self):
        text = """
            def train():
                history = []
                def step():
                    history.append(bytes(4000))
                for _ in range(100):
                    step()
            train()
        """
        result = self.watch(text, "--step", "step", status=1)
        self.assertIn("`history` holds", result["causes"][0]["holder"]["text"])

    def test_a_holder_is_data_too(self):
        self.write("metrics.py", "class Meter:\n    def __init__(self): self.values = []")
        before = "import metrics; meters = collections.deque([metrics.Meter()], maxlen=5)"
        result = self.judge("meters[0].values.append(bytes(4000))", before, status=1)
        holder = result["causes"][0]["holder"]
        self.assertEqual(
            [holder[each] for each in ("kind", "root", "module", "bound")],
            ["held", "meters", "metrics", 5],
        )

    def test_a_list_of_numbers_is_a_remark(self):
        result = self.judge("kept.append(i * 0.5)", status=0)
        remark = self.remarks_of(result)["slow_growth"]
        self.assertRegex(remark, r"grows by 3\d(\.\d)? B .*kept.append\(i \* 0.5\)")
        self.assertIn(remark, self.output)

    def test_one_off_growth_does_not_speed_up_a_log(self):
        for size in (9_000, 15_000, 900_000):
            step = f"kept.append(bytes(700)); i == 30 and once.append(bytes({size}))"
            self.judge(step, "once = []", steps=100, status=0)
            self.assertNotIn("LEAK", self.output)

    def test_a_buffer_that_is_bounded_by_hand_is_no_leak_while_it_fills(self):
        for step in (
            "kept.append(bytes(4000))\nif len(kept) > {}:\n    kept.pop(0)",
            "kept.append(bytes(4000))\ndel kept[:-{}]",
            "if len(kept) < {}:\n    kept.append(bytes(4000))\nelse:\n    kept[0] = bytes(4000)",
        ):
            for capacity, status in ((10_000, 3), (100, 0)):
                with self.subTest(step.format(capacity)):
                    self.judge(step.format(capacity), status=status)
                    self.assertNotIn("LEAK", self.output)

    def test_taking_items_out_is_no_bound_and_hides_no_other_leak(self):
        self.judge("kept.append(bytes(4000))\nif i % 2:\n    kept.pop()", status=1)
        self.judge(
            "table[i] = bytes(4000)\nif len(table) % 999 == 0: print()", "table = {}", status=1
        )
        step = (
            "item = bytes(4000)\nkept.append(item)\ndel kept[:-100]\ni > 60 and other.append(item)"
        )
        self.judge(step, "other = []", steps=1000, status=1)
        step = "kept.append(bytes(4000))\ndel kept[:-9000]\nother.append(bytes(2000))"
        (cause,) = self.judge(step, "other = []", status=1)["causes"]
        self.assertEqual(cause["holder"]["root"], "other")

    def test_items_that_begin_to_be_kept_beside_a_bounded_container_are_never_clean(self):
        step = "item = bytes(9000); recent.append(item); i > 300 and kept.append(item)"
        before = "recent = collections.deque(maxlen=100_000)"
        self.judge(step, before, steps=1200, status=3)
        self.judge(step, before, steps=2000, status=1)

    def test_a_script_that_is_edited_meanwhile_has_no_text_shown(self):
        step = "kept.append(bytes(4000)); i == 5 and open(__file__, 'w').write('innocent\\n' * 20)"
        (cause,) = self.judge(step, "time.sleep(0.05)", status=1)["causes"]
        self.assertEqual((cause["at"]["line"], "source" in cause["at"]), (5, False))

    def test_a_holder_can_be_excused_without_what_the_user_keeps_beneath_it(self):
        self.write(
            "framework.py",
            """
            CALLS = []
            class Runner:
                def __init__(self, owner):
                    self.log, self.owner = [], owner
                def run(self, work):
                    CALLS.append(bytes(3000))
                    self.log.append(bytes(3000))
                    work(self.owner)
            """,
        )
        before = """
            import framework
            from framework import CALLS
            class Own:
                def __init__(self): self.items = []
            runner = framework.Runner(Own())
        """

        def roots(names, work="None", status=1):
            lines = "".join(f"holder:{name}\n" for name in names)
            options = "--suppressions", self.write("excused", lines)
            step = f"runner.run(lambda own: {work})"
            result = self.judge(step, before, options=options, status=status)
            return sorted(each["holder"]["text"].split("`")[1] for each in result["causes"])

        self.assertEqual(roots(["framework"], status=0), [])
        self.assertIn("what holder:framework excuses", self.output)
        self.assertEqual(roots(["framework.CALLS", "frame"]), ["runner.log"])
        self.assertEqual(roots(["framework.Runner.log"]), ["CALLS"])
        work = "own.items.append(bytes(2000))"
        self.assertEqual(roots(["framework"], work), ["runner.owner.items"])

    def test_one_member_of_a_table_has_the_key_of_any_other(self):
        keys = set()
        for kind in ("'ball'", "'it]s'", "3"):
            result = self.judge(
                f"table[{kind}].append(bytes(4000))", f"table = {{{kind}: []}}", status=1
            )
            keys.add(result["causes"][0]["key"])
        self.assertEqual(keys, {"held by `table[]` in module __main__"})

    def test_a_little_lost_memory_is_a_leak(self):
        before = "import ctypes; malloc = ctypes.CDLL(None).malloc"
        result = self.judge("malloc(48)", before, status=1)
        self.assertEqual(
            (result["reason"], result["causes"][0]["holder"]["kind"]), ("lost", "lost")
        )

    def test_stale_pointers_at_one_search_do_not_take_that_back(self):
        before = """
            import ctypes
            malloc = ctypes.CDLL(None).malloc
            malloc.restype = ctypes.c_void_p
            stale = (ctypes.c_void_p * 100)()
        """
        step = "stale[i if 16 <= i < 100 else 0] = malloc(48)"
        self.assertEqual(self.judge(step, before, steps=200, status=1)["reason"], "lost")
        self.assertNotIn("takes back its verdict", self.output)

    def test_also_if_it_begins_late(self):
        before = "import ctypes; malloc = ctypes.CDLL(None).malloc"
        result = self.judge("kept.append(i); i > 300 and malloc(48)", before, status=1)
        self.assertEqual(result["reason"], "lost")

    def test_descriptors_and_threads_are_leaks_at_any_pace(self):
        result = self.judge("i % 10 or os.open('.', os.O_RDONLY)", status=1)
        self.assertEqual([each["meter"] for each in result["findings"]], ["fds"])
        start = "threading.Thread(target=time.sleep, args=(99,), daemon=True).start()"
        result = self.judge("pass", each_epoch=start, status=1)
        self.assertIn("threads", [each["meter"] for each in result["findings"]])

    def test_a_thread_pool_that_fills_is_no_leak_and_pools_that_pile_up_are(self):
        before = """
            from concurrent.futures import ThreadPoolExecutor
            pool, done = ThreadPoolExecutor(32), threading.Event()
            threading._register_atexit(done.set)
        """
        self.judge("pass", before, each_epoch="pool.submit(done.wait)", status=0)
        self.assertNotIn("LEAK", self.output)
        self.judge("i in (30, 55, 70, 100, 110) and pool.submit(done.wait)", before, status=0)
        self.assertNotIn("LEAK", self.output)
        another = "kept.append(ThreadPoolExecutor(32)); kept[-1].submit(int)"
        result = self.judge("pass", before, each_epoch=another, status=1)
        self.assertIn("threads", [each["meter"] for each in result["findings"]])

    def test_one_buffer_that_is_copied_larger(self):
        result = self.judge("global whole; whole = whole + bytes(3000)", "whole = b''", status=1)
        self.assertIn("`whole`", result["causes"][0]["holder"]["text"])

    def test_a_leak_that_begins_late(self):
        self.judge("i > 800 and kept.append(bytes(4000))", steps=1000, status=1)

    def test_much_growth_in_the_last_steps_is_not_clean(self):
        self.judge("i >= 388 and kept.append(bytes(2_000_000))", status=3)

    def test_large_things_that_are_kept_at_any_times(self):
        self.judge(
            "i in (9, 30, 38, 120, 150, 260, 270, 340) and kept.append(bytes(10**6))", status=1
        )

    def test_steps_on_many_threads(self):
        text = """
            import concurrent.futures
            kept = []
            def handle(_): kept.append(bytes(20_000))
            with concurrent.futures.ThreadPoolExecutor(4) as pool:
                list(pool.map(handle, range(600)))
        """
        self.assertEqual(self.watch(text, "--step", "handle", status=1)["iterations"], 600)

    def test_first_steps_that_come_at_once(self):
        text = """
            import concurrent.futures, threading
            together = threading.Barrier(8)
            def handle(): pass
            def serve(_):
                together.wait()
                for _ in range(9): handle()
            with concurrent.futures.ThreadPoolExecutor(8) as pool:
                list(pool.map(serve, range(8)))
        """
        self.assertEqual(self.watch(text, "--step", "handle", status=0)["iterations"], 72)

    def test_a_leak_behind_a_large_release(self):
        step = "kept.append(bytes(2000)); i == 250 and data.clear()"
        self.judge(step, "data = [bytes(50_000_000)]", status=1)

    def test_a_leak_among_batches_of_any_size(self):
        step = "global batch; batch = bytes(random.randrange(9_000_000)); "
        self.judge(step + "kept.append(bytes(1500))", "import random", status=1)
        self.judge(step + "pass", "import random", status=0)
        self.assertNotIn("LEAK", self.output)

    def test_garbage_is_left_to_the_collector(self):
        step = "ring = [bytes(3000)]; ring.append(ring); kept.append(ring); del kept[:-50]"
        self.judge(step, "gc.set_threshold(100_000)", steps=2000, status=0)

    def test_old_garbage_that_holds_new_memory_is_no_leak(self):
        before = """
            rings = [[] for _ in range(400)]
            for ring in rings: ring.append(ring)
            gc.collect(); gc.set_threshold(10**6)
        """
        self.judge("rings.pop().append(bytes(4000))", before, status=0)
        self.assertNotIn("LEAK", self.output)

    def test_new_garbage_takes_no_full_collection(self):
        before = """
            gc.set_threshold(10**6)
            gc.callbacks.append(lambda _, facts: facts["generation"] == 2 and print("full"))
        """
        step = "ring = [bytes(3000)]; ring.append(ring); kept[:] = [ring]"
        self.judge(step, before, each_epoch="i == 399 and gc.callbacks.clear()", status=0)
        self.assertNotIn("full", self.output)

    def test_cycles_are_leaks_if_the_collector_is_off(self):
        for switch in ("gc.disable()", "gc.set_threshold(0)"):
            result = self.judge("ring = [i]; ring.append(ring)", switch, status=1)
            self.assertEqual(result["causes"][0]["holder"]["kind"], "cycle")

    def test_a_bounded_container_that_is_filling(self):
        before = "ring = collections.deque(maxlen=100_000)"
        result = self.judge("ring.append(bytes(4000))", before, status=0)
        self.assertIn("declared bound", self.remarks_of(result)["bounded_growth"])
        self.assertNotIn("LEAK", self.output)

    def test_the_remark_spells_out_the_container(self):
        before = """
            class Agent: pass
            class Slotted: __slots__ = ("parts",)
            agent, agent.store = Agent(), Slotted()
            agent.store.parts = {"replay": [0, collections.deque(maxlen=100_000)]}
        """
        result = self.judge("agent.store.parts['replay'][1].append(bytes(4000))", before, status=0)
        self.assertIn(
            " in `agent.store.parts['replay'][1]`, a deque",
            self.remarks_of(result)["bounded_growth"],
        )

    def test_the_remark_names_each_container_that_fills(self):
        before = "frames, rewards = collections.deque(maxlen=10**6), collections.deque(maxlen=9000)"
        result = self.judge("frames.append(bytes(30_000)); rewards.extend('ab')", before, status=0)
        self.assertRegex(
            self.remarks_of(result)["bounded_growth"], "`rewards`.* 9000, and in `frames`.* 1000000"
        )

    def test_a_full_ring_of_cycles_is_clean_and_hides_no_leak(self):
        before = """
            class Cyclic:
                def __init__(self):
                    self.own, self.data = self, bytes(4000)
            ring = [Cyclic() for _ in range(5000)]
        """
        result = self.judge("ring[i] = Cyclic()", before, status=0)
        self.assertNotIn("slow_growth", self.remarks_of(result))
        self.assertNotIn("LEAK", self.output)
        self.judge("ring[i] = Cyclic(); kept.append(bytes(3000))", before, status=1)
        for step in range(14, 44, 3):
            with self.subTest(dropped_at=step):
                self.judge(
                    f"i == {step} and ring.clear(); kept.append(bytes(3000))", before, status=1
                )

    def test_the_last_report_has_the_length_at_the_end(self):
        self.judge("kept.append(bytes(4000))\nos.dup(0)", status=1)
        self.assertIn("of length 400;", self.output)
        self.assertNotIn("as of step", self.output)

    def test_a_verdict_is_taken_back_when_growth_stops(self):
        step = "i < 150 and kept.append(bytes(4000))"
        result = self.judge(step, status=0)
        self.assertRegex(self.output, "(?s)LEAK.*takes back")
        self.assertEqual((result["causes"], result["watch"]["convicted_at"]), ([], 0))
        self.judge(step, options=("--patience", "200"), status=0)
        self.assertNotIn("LEAK", self.output)

    def test_a_short_run_is_inconclusive_with_suspects(self):
        result = self.judge("kept.append(bytes(4000))", steps=12, status=3)
        self.assertEqual([each["meter"] for each in result["suspects"]], ["heap"])
        self.assert_cause(result["causes"][0], "kept.append(bytes(4000))", "`kept` holds")
        self.assertEqual(self.judge("pass", steps=1, status=3)["reason"], "too_short")

    def test_growth_can_be_allowed_or_suppressed(self):
        self.judge("kept.append(bytes(4000))", options=("--allowed-growth", "5K"), status=0)
        patterns = self.write("known.txt", "leak:step\n")
        self.judge("kept.append(bytes(4000))", options=("--suppressions", patterns), status=0)

    def test_an_allowance_covers_lost_memory_too_but_no_more_than_it_says(self):
        before = "import ctypes; malloc = ctypes.CDLL(None).malloc"
        for allowed, status in (("200", 0), ("50", 1)):
            options = ("--allowed-growth", allowed)
            self.judge("malloc(100)", before=before, options=options, status=status)

    def test_the_cap_flags_at_once(self):
        step = "kept.append(bytes(1_000_000))"
        result = self.judge(step, steps=12, options=("--cap", "8M"), status=1)
        self.assertEqual((result["reason"], result["causes"][0]["at"]["source"]), ("cap", step))

    def test_a_leak_is_explained_after_more_steps_than_births_have_room_for(self):
        before = "import ctypes; malloc = ctypes.CDLL(None).malloc"
        result = self.judge("i > 40_000 and malloc(48)", before, steps=140_000, status=1)
        self.assertEqual(result["reason"], "lost")


class Epochs(StepTest):
    def test_what_is_kept_for_an_epoch_is_no_leak(self):
        for steps in (200, 250, 399, 1000):
            with self.subTest(steps):
                step = "kept.append(bytes(4000))"
                result = self.judge(step, steps=steps, each_epoch="kept.clear()", status=0)
                self.assertIn("let go", self.remarks_of(result)["released_growth"])
                self.assertEqual(self.output.count("LEAK"), 1)

    def test_what_is_kept_once_an_epoch_is(self):
        keep = "kept.append([bytes(2000) for _ in range(10)])"
        for steps, epoch in ((400, 100), (3000, 30), (20_000, 100)):
            with self.subTest(steps=steps):
                result = self.judge("pass", steps=steps, epoch=epoch, each_epoch=keep, status=1)
                self.assert_cause(result["causes"][0], keep, "`kept` holds")

    def test_twice_is_too_few_to_tell(self):
        for steps, status in ((100, 0), (200, 3), (290, 3), (300, 1)):
            with self.subTest(steps):
                keep = "kept.append(bytes(500_000))"
                self.judge("pass", steps=steps, each_epoch=keep, status=status)

    def test_garbage_after_the_last_step_is_no_second_time(self):
        ring = "ring = [bytes(500_000)]; ring.append(ring); kept[:] = [ring]"
        self.judge("pass", steps=200, each_epoch=ring, status=0)

    def test_what_is_replaced_or_summed_up_once_an_epoch_is_not(self):
        self.judge("pass", each_epoch="kept[:] = [bytes(20_000) for _ in range(10)]", status=0)
        self.judge("pass", each_epoch="kept.append({'epoch': i, 'loss': i / 3})", status=0)

    def test_a_part_of_each_epoch_that_stays(self):
        for steps in (460, 550, 600):
            self.judge(
                "kept.append(bytes(9000))", each_epoch="del kept[-70:]", steps=steps, status=1
            )


class InCharge(StepTest):
    def test_the_program_sees_no_change(self):
        before = """
            gc.set_threshold(555, 7, 3)
            signal.signal(signal.SIGUSR1, lambda *_: print("signal"))
            import atexit
            def state():
                return gc.isenabled(), gc.get_threshold(), gc.callbacks[:], gc.get_freeze_count()
            first = state()
            atexit.register(lambda: print(state() == first, "torch" in sys.modules))
        """
        step = "kept.append(bytes(4000)); assert state() == first"
        self.judge(step, before, steps=100, each_epoch="signal.raise_signal(10)", status=1)
        self.assertIn("signal\nTrue False\n", self.output)

    def test_its_own_sitecustomize_still_runs(self):
        self.write("site/sitecustomize.py", "mark = 7")
        text = program("pass", "import sitecustomize; print('mark', sitecustomize.mark)")
        self.watch(text, "--step", "step", status=0, PYTHONPATH=self.scratch / "site")
        self.assertIn("mark 7", self.output)

    def test_a_thread_that_is_building_a_tuple_comes_to_no_harm(self):
        before = """
            go_on, built = threading.Event(), []
            def items():
                yield from range(3)
                go_on.wait()
                yield 3
            builder = threading.Thread(target=lambda: built.append(tuple(items())))
            builder.start()
        """
        step = "kept.append(bytes(4000)); i == 99 and (go_on.set(), builder.join(), print(built))"
        self.judge(step, before, status=1)
        self.assertIn("[(0, 1, 2, 3)]", self.output)

    def test_a_signal_that_comes_during_a_search_reaches_the_program(self):
        before = """
            def stop(*_):
                if sys._getframe(1).f_code.co_filename.endswith("_searches.py"):
                    signal.setitimer(signal.ITIMER_REAL, 0)
                    sys.exit(7)
            signal.signal(signal.SIGALRM, stop)
            signal.setitimer(signal.ITIMER_REAL, 0.0001, 0.0001)
        """
        self.judge("kept.append(bytes(4000))", before, steps=5000, status=2)
        self.assertIn("failed with status 7", self.output)

    def test_a_program_that_fails_is_an_error_even_if_it_leaks(self):
        result = self.judge("kept.append(bytes(4000)); assert i < 99", status=2)
        self.assertEqual(result["verdict"], "leak")
        self.assertIn("the command failed with status 1", self.output)

    def test_a_killed_job_has_said_why(self):
        result = self.judge(
            "kept.append(bytes(4000)); i == 60 and signal.raise_signal(9)", status=2
        )
        self.assertEqual(result["verdict"], "leak")
        self.assert_cause(result["causes"][0], result["causes"][0]["at"]["source"], "`kept` holds")
        self.assertEqual(
            self.judge("i == 60 and signal.raise_signal(9)", status=2)["verdict"], "error"
        )

    def test_iterations_end_it(self):
        before = "import atexit; atexit.register(lambda: print('ran', len(kept)))"
        result = self.judge(
            "kept.append(0)", before, steps=10**9, options=("--iterations", "70"), status=0
        )
        self.assertEqual(result["iterations"], 70)
        self.assertIn("ran 70", self.output)

    def test_iterations_end_one_that_catches_everything(self):
        text = """
            def step(): pass
            while True:
                try: step()
                except BaseException: pass
        """
        self.watch(text, "--step", "step", "--iterations", "20", status=0)

    def test_each_forked_trainer_has_a_result(self):
        text = """
            import multiprocessing
            kept = []
            def step(size): kept.append(bytes(size))
            def train(size):
                for _ in range(100): step(size)
            for size in (0, 4000):
                child = multiprocessing.get_context("fork").Process(target=train, args=(size,))
                child.start()
                child.join()
        """
        results = self.watch(text, "--step", "step", status=1)
        self.assertEqual([each["verdict"] for each in results], ["clean", "leak"])


class Names(WatchTest):
    def test_every_way_to_write_a_name(self):
        self.write(
            "package/models.py", "class Base:\n    def fit(self, depth): depth and self.fit(0)"
        )
        text = """
            from package.models import Base
            class Model(Base): pass
            for _ in range(20): Model().fit(1)
        """
        for name in (
            "fit",
            "Base.fit",
            "Model.fit",
            "package.models.Base.fit",
            "models:Base.fit",
            "package/models.py:Base.fit",
            " fit() ",
        ):
            with self.subTest(name):
                self.assertEqual(self.watch(text, "--step", name, status=0)["iterations"], 20)
        self.watch(text, "--step", "Other.fit", status=2)
        self.assertIn("no function called 'Other.fit' ran", self.output)

    def test_threads_and_coroutines(self):
        text = """
            import asyncio, concurrent.futures
            async def serve():
                await asyncio.sleep(0)
            with concurrent.futures.ThreadPoolExecutor(1) as pool:
                list(pool.map(lambda _: asyncio.run(serve()), range(40)))
        """
        self.assertEqual(self.watch(text, "--step", "serve", status=0)["iterations"], 40)

    def test_no_step_is_an_error_that_says_what_to_pass(self):
        self.assertEqual(self.watch("pass", status=2), [])
        self.assertIn("Pass --step the name of a function", self.output)

    def test_hidden_objects_are_an_error(self):
        script = self.write("train.py", program("pass"))
        command = ("env", "-u", "PYTHONMALLOC", sys.executable, script)
        output = self.execute(COMMAND, "watch", "--step", "step", "--", *command, status=2)
        self.assertIn("hides small objects", output)


if __name__ == "__main__":
    unittest.main()
