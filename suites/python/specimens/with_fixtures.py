"""Tests that change their fixtures. The second word of each name is its outcome."""

import asyncio
import io
import itertools
import queue
import threading
import types
import unittest

import pytest
import pytest_asyncio

REGISTRY = []
SHARED = []


def consume(*batches):
    REGISTRY.extend(bytearray(2048) for _ in itertools.chain(*batches))


class Optimizer:
    """The code under test."""

    def __init__(self, callback=bool, log=None):
        self.rate, self.history, self.callback, self.log = 1.0, [], callback, log

    def step(self):
        self.rate /= 2
        self.callback(bytearray(100))
        if self.log is not None:
            self.log.append(bytearray(100))

    def leak(self):
        self.history.append(bytearray(2048))


class Recorder:
    def __init__(self):
        self.seen = []

    def __call__(self, value):
        self.seen.append(value)


class Loader:
    def __init__(self):
        self.left = 2

    def __iter__(self):
        return self

    def __next__(self):
        if not self.left:
            raise StopIteration
        self.left -= 1
        return self.left


def filled_queue():
    made = queue.Queue()
    made.put(1)
    return made


SOURCES = {
    "iterator": (lambda: iter([1, 2]), consume),
    "generator": (lambda: (each for each in "ab"), consume),
    "map": (lambda: map(str, [1, 2]), consume),
    "own_class": (Loader, consume),
    "in_a_dict": (lambda: {"train": iter([1])}, lambda data: consume(data["train"])),
    "stream": (lambda: io.StringIO("a\nb\n"), consume),
    "list": (lambda: [1, 2], lambda items: items and consume([items.pop()])),
    "queue": (filled_queue, lambda items: items.empty() or consume([items.get()])),
    "bit_by_bit": (lambda: (each for each in "abc"), lambda it: consume(itertools.islice(it, 1))),
}


@pytest.fixture(params=SOURCES)
def source(request):
    make, take = SOURCES[request.param]
    return make(), take


@pytest.fixture
def optimizer():
    return Optimizer()


@pytest.fixture
def batches():
    return iter([1, 2])


@pytest.fixture
def calls():
    calls = ["from the set-up"]
    yield calls
    assert len(calls) == 2, "the teardown must find what one run leaves"


def test_fails_by_leaking_for_what_it_uses_up(source):
    source[1](source[0])


def test_passes_after_using_up(batches):
    assert sum(batches) in (0, 3)


def test_fails_in_a_fixture_beside_one_that_it_uses_up(batches, optimizer):
    list(batches)
    optimizer.leak()


@pytest.fixture
def file(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/rows").write_text("a\nb\n")
    with (tmp_path / "data/rows").open() as opened:
        yield opened


def test_fails_by_leaking_for_each_line(file):
    consume(file)


def test_passes_after_reading_a_file(file):
    assert len(list(file)) == 2


def test_fails_in_a_loop_that_ends_by_a_flag(optimizer):
    while optimizer.rate > 0.1:
        optimizer.step()
        consume([1])


@pytest.fixture(scope="module")
def shared_batches():
    return iter([1, 2])


def test_skips_since_it_uses_up_a_wider_fixture(shared_batches):
    consume(shared_batches)


def test_passes_while_noting_calls(calls):
    calls.append(bytearray(100))


def test_passes_while_counting_them(calls):
    Optimizer(calls.append).step()
    assert len(calls) == 2


@pytest.fixture
def logging_optimizer(calls):
    return Optimizer(log=calls)


def test_passes_with_a_list_that_it_has_lent(logging_optimizer):
    logging_optimizer.step()


def test_fails_in_a_fixture_that_depends_on_its_notes(logging_optimizer):
    logging_optimizer.step()
    logging_optimizer.leak()


@pytest.fixture
def recorders():
    def note(value):
        seen.append(value)

    seen = []
    return types.SimpleNamespace(
        note=note, helper=Recorder(), by_name={"calls": []}, out=io.StringIO(), ids=set()
    )


def test_passes_with_recorders_of_each_kind(recorders):
    for record in recorders.note, recorders.helper, recorders.by_name["calls"].append:
        Optimizer(record).step()
    recorders.out.write("x" * 1000)
    recorders.ids.add(object())
    assert recorders.helper.seen


@pytest.fixture
def start_worker():
    started = []

    def start():
        stop = threading.Event()
        started.append((stop, threading.Thread(target=stop.wait)))
        started[-1][1].start()

    yield start
    for stop, thread in started:
        stop.set()
        thread.join()


def test_passes_with_a_factory_that_cleans_up(start_worker):
    start_worker()


@pytest.fixture
def make_buffer(request):
    return lambda: request.addfinalizer(bytearray(1000).clear)


def test_passes_with_a_factory_that_adds_finalizers(make_buffer):
    make_buffer()


@pytest.fixture
def shared():
    return SHARED


def test_fails_by_filling_a_global_that_a_fixture_hands_out(shared):
    shared.append(bytearray(100))


@pytest.fixture
def history(optimizer):
    return optimizer.history


def test_fails_in_a_list_of_the_code_under_test(optimizer, history):
    optimizer.leak()


@pytest.fixture
def patched(monkeypatch, optimizer, shared_batches):
    monkeypatch.setenv("SPECIMEN", "1")
    return optimizer


def test_passes_after_advancing_a_fixture(patched):
    patched.step()
    assert patched.rate == 0.5


def test_passes_after_advancing_it_too_far(optimizer):
    optimizer.step()
    assert optimizer.rate > 2**-4


def test_fails_after_advancing_a_fixture(optimizer):
    optimizer.step()
    consume([1])
    assert optimizer.rate == 0.5


@pytest_asyncio.fixture
async def awaited():
    await asyncio.sleep(0)
    yield Optimizer()


@pytest.mark.asyncio
async def test_passes_after_advancing_an_awaited_fixture(awaited):
    awaited.step()
    assert awaited.rate == 0.5


class TestPlainClass:
    def setup_method(self):
        self.optimizer = Optimizer()

    def test_passes_after_advancing_an_attribute(self):
        self.optimizer.step()
        assert self.optimizer.rate == 0.5


class TestUnittest(unittest.TestCase):
    open_count = 0

    def setUp(self):
        self.calls = []
        self.optimizer, self.batches = Optimizer(log=self.calls), iter([1])
        TestUnittest.open_count += 2
        self.addCleanup(self.tearDown)

    def tearDown(self):
        TestUnittest.open_count -= 1

    @classmethod
    def tearDownClass(cls):
        assert cls.open_count == 0

    def test_passes_after_advancing_its_set_up(self):
        self.optimizer.step()
        self.assertEqual((self.optimizer.rate, self.open_count), (0.5, 2))

    def test_fails_after_advancing_its_set_up(self):
        self.optimizer.step()
        consume([1])
        self.assertEqual(self.optimizer.rate, 0.5)

    def test_fails_after_using_up_its_set_up(self):
        consume(self.batches)

    def test_passes_while_noting_in_its_set_up(self):
        self.optimizer.step()

    def test_fails_in_its_set_up_beside_notes(self):
        self.optimizer.step()
        self.optimizer.leak()


class TestCoroutines(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        self.optimizer = Optimizer()

    async def test_passes_after_advancing_an_awaited_set_up(self):
        self.optimizer.step()
        self.assertEqual(self.optimizer.rate, 0.5)
