"""Each finding leads with the line to change, and its cure, once applied, makes the loop clean."""

import collections
import ctypes
import functools
import importlib.util
import os
import sys
import unittest
import warnings
import weakref

from support import COMMAND, CureTest, WatchTest, load_meters

libc = ctypes.CDLL(None)
libc.calloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]


class Lazy(ctypes.Structure):
    """Its native node points to the one that it was computed from."""

    _fields_ = [("node", ctypes.c_void_p)]
    __dlpack__ = None

    def next(self):
        node = libc.calloc(1, 400)
        ctypes.c_void_p.from_address(node).value = self.node
        return Lazy(node)

    def evaluate(self):
        inputs = ctypes.c_void_p.from_address(self.node)
        libc.free(inputs.value)
        inputs.value = None


class Link:
    def __init__(self, earlier=None):
        self.earlier = earlier

    def report(self):
        pass


class Containers(CureTest):
    def test_a_cache_without_a_bound(self):
        def make(is_cured):
            padded = functools.lru_cache(4 if is_cured else None)(lambda key: bytes(500))
            return lambda i: padded(i)

        self.assert_cure(make, "padded(i)", "^`padded`", "maxsize")

    def test_files(self):
        def make(is_cured):
            files = []
            self.addCleanup(lambda: [each.close() for each in files])

            def step(i):
                files.append(open(os.devnull))  # noqa: SIM115
                if is_cured:
                    files.pop().close()

            return step

        self.assert_cure(make, "files.append(", "^`files`", "close each")

    def test_text_in_a_string_is_no_store(self):
        def make(is_cured):
            log = Link()

            def step(i):
                node = [bytes(900), None if is_cured else log.earlier]
                """Older code did
                log.earlier.append(node) here."""
                log.earlier = node

            return step

        self.assert_cure(make, "log.earlier = node", "chain of list", "cut the link")

    def test_a_lazy_array_and_not_what_is_computed_from_it(self):
        def make(is_cured):
            arrays = {"loss": Lazy(), "state": Lazy()}

            def step(i):
                arrays["state"] = arrays["state"].next()
                libc.free(arrays["loss"].node)
                arrays["loss"] = arrays["state"].next()
                if is_cured:
                    arrays["state"].evaluate()

            return step

        line, holder = 'arrays["state"] = ', r"^`arrays\['state'\]` holds a lazy array"
        self.assert_cure(make, line, holder, "evaluate it")

    def test_a_store_by_another_name_is_not_put_at_what_replaces_its_owner(self):
        state = Link([])

        def advance(given):
            log = given.earlier
            log.append(bytes(900))
            return given

        def step(i):
            nonlocal state
            state = advance(state)

        (cause,) = self.causes_of(step)
        self.assert_cause(cause, "log.append(bytes(900))", "^`state.earlier`")

    def test_a_variable_that_is_named_like_a_key_is_no_store(self):
        history = {"seen": collections.deque()}

        def step(i):
            seen = bytes(900)
            history["seen"].append(seen)

        (cause,) = self.causes_of(step, patience=8)
        self.assert_cause(cause, 'history["seen"].append(seen)', "^`history")

    def test_what_has_not_grown_is_no_second_cause(self):
        kept, churning, window = [], {}, collections.deque()
        slots, sums = dict.fromkeys(range(50)), dict.fromkeys("abc", b"")

        def step(i):
            kept.append(bytes(3000))
            churning[i] = churning.pop(i - 1, None)
            window.extend(range(64 * i))
            window.clear()
            slots[i % 50] = bytes(2000)
            for key in sums:
                sums[key] += bytes(100)

        first, second = self.causes_of(step, patience=8)
        self.assert_cause(first, "kept.append(bytes(3000))", "^`kept` holds a growing list")
        self.assert_cause(second, "sums[key] += bytes(100)", "^`sums` holds it in a dict")

    def test_an_interpreters_internals_are_no_holder(self):
        find = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_GetDict", ctypes.pythonapi))

        def of_thread():
            return ctypes.cast(find(), ctypes.py_object).value

        def step(i):
            of_thread().setdefault("kept", []).append(bytes(900))

        self.addCleanup(lambda: of_thread().pop("kept"))
        (cause,) = self.causes_of(step, patience=8)
        self.assertNotIn("holder", cause, self.message)
        self.assertIn("no variable was found that keeps it", self.message)


class Rings(CureTest):
    options = {"patience": 8, "collect": False}

    def test_a_function_that_calls_itself(self):
        def depth_of(node):
            return 1 + depth_of(node.earlier) if node else 0

        def make(is_cured):
            def step(i):
                def walk(node):
                    return 1 + walk(node.earlier) if node else 0

                walk(Link())

            return (lambda i: depth_of(Link())) if is_cured else step

        self.assert_cure(make, "def walk", r"walk\(\), which captures `walk`", "outside the")

    def test_an_exception_in_a_variable_of_its_own_frame(self):
        def make(is_cured):
            def step(i):
                try:
                    raise ValueError(i)
                except ValueError as caught:
                    error = None if is_cured else caught
                return bool(error)

            return step

        self.assert_cure(make, "error = ", r"`error` in step\(\)", "clear it")

    def test_a_bound_method(self):
        def make(is_cured):
            def step(i):
                link = Link()
                link.earlier = weakref.WeakMethod(link.report) if is_cured else link.report

            return step

        self.assert_cure(make, "link.earlier = ", r"Link.earlier -> report\(\)", "weakref")


class Extensions(CureTest):
    options = {"patience": 64}  # Stale pointers to the first few must not decide.

    def test_a_reference_that_is_never_given_back(self):
        def make(is_cured):
            def run(items):
                for item in map(ctypes.py_object, items):
                    ctypes.pythonapi.Py_IncRef(item)
                    if is_cured:
                        ctypes.pythonapi.Py_DecRef(item)

            def step(i):
                words = [f"word {i + k}" for k in range(20)]
                len(words)
                run(words)

            return step

        self.assert_cure(make, "run(words)", r"type `str` .* handed to run\(\)$", "Py_DECREF")

    def test_a_ring_of_objects_is_not_put_down_to_an_extension(self):
        def step(i):
            link = Link()
            link.earlier = Link(link)

        self.causes_of(step, patience=8, collect=False)
        self.assertNotIn("DECREF", self.message)


LIBRARY = """
import dataclasses

pending = []
PATTERN = "\\d"

@dataclasses.dataclass
class Node:
    size: int

    def __post_init__(self):
        pending.append(bytearray(self.size))

class Registry:
    figures = {}

class Figure:
    def __init__(self, cls=Registry):
        self.pixels, self.on_press = bytes(3000), lambda: cls.figures
        cls.figures[id(self)] = self

def make_emitter(handlers):
    return lambda handler: handlers.append(handler)

handlers = []
"""


class Libraries(CureTest):
    def setUp(self):
        super().setUp()
        path = self.write("site-packages/plots.py", LIBRARY)
        spec = importlib.util.spec_from_file_location("plots", path)
        self.plots = sys.modules["plots"] = importlib.util.module_from_spec(spec)
        self.addCleanup(sys.modules.pop, "plots")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            spec.loader.exec_module(self.plots)

    def test_generated_code_is_never_the_line_and_reading_source_warns_of_nothing(self):
        def step(i):
            self.plots.Node(2000)

        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            filters = warnings.filters[:]
            (cause,) = self.causes_of(step, patience=8)
            self.assertEqual((seen, warnings.filters), ([], filters))
        self.assert_cause(cause, "self.plots.Node(2000)", "^`pending`")
        self.assertEqual(cause["inside"]["function"], "__post_init__")

    def test_a_registry_goes_by_its_own_name(self):
        latest, emit = Link(), self.plots.make_emitter(self.plots.handlers)

        def step(i):
            latest.earlier = self.plots.Figure()
            emit(bytes(1000))

        causes = self.causes_of(step, patience=8)
        self.assertEqual(len(causes), 2, self.message)
        figures, handlers = causes
        self.assertRegex(figures["holder"]["text"], r"^`Registry\.figures` .* in module plots$")
        self.assertRegex(handlers["holder"]["text"], r"^`handlers` .* in module plots$")


class Programs(WatchTest):
    def test_a_command_is_the_users_though_it_has_no_file(self):
        program = "kept = []\ndef step(): kept.append(bytes(4000))\nfor _ in range(99): step()"
        command = COMMAND, "watch", "--step", "step", "--", sys.executable, "-c", program
        self.assertIn("step (<string>:2)", self.execute(*command, status=1))

    def test_kept_descriptors_have_a_line(self):
        program = """
            logs = []
            def step():
                logs.append(open("/dev/null", "rb", buffering=0))
            for _ in range(99):
                step()
        """
        (cause,) = self.watch(program, "--step", "step", status=1)["causes"]
        self.assertEqual((cause["meter"], round(cause["per_iteration"])), ("fds", 1))
        self.assert_cause(cause, 'logs.append(open("/dev/null", "rb", buffering=0))', "^`logs`")

    def test_a_holder_whose_store_is_not_found_is_one_entry(self):
        program = """
            import collections, leakloop
            kept = collections.deque()
            keep = kept.append
            def first():
                return bytes(3000)
            def second():
                return bytes(2000)
            for make in first, second:
                try:
                    for _ in leakloop.loop(make.__name__, patience=8):
                        keep(make())
                except leakloop.LeakError as error:
                    print(error)
                kept.clear()
        """
        command = sys.executable, "-B", self.write("train.py", program)
        self.assertIn("none was found", self.execute(COMMAND, "run", "--", *command, status=1))
        self.assertEqual(self.execute(COMMAND, "report", self.folder, status=1).count("`kept`"), 1)


if __name__ == "__main__":
    load_meters()
    unittest.main()
