"""Tests that use the marker or a loop. The second word of each name is its outcome."""

import concurrent.futures
import unittest

import leakloop
import pytest

KEPT = []


@pytest.fixture
def history():
    return []


@pytest.fixture
def runs():
    count = [0]
    yield count
    assert count[0] > 16, "the body was not repeated on one fixture"


@pytest.mark.leakloop
def test_passes_with_its_fixture_set_up_once(runs):
    runs[0] += 1


@pytest.mark.leakloop("a name of its own", iterations=20)
def test_passes_with_options(runs):
    runs[0] += 1
    assert runs[0] < 30


@pytest.mark.leakloop
def test_fails_by_leaking(history):
    history.append(bytes(100))


@pytest.mark.leakloop
@pytest.mark.parametrize("size", [10, 1000])
def test_passes_with_parameters(size):
    assert len(bytes(size)) == size


@pytest.mark.leakloop
def test_fails_when_repeated():
    KEPT.append(1)
    assert KEPT.count(1) == 1


@pytest.mark.leakloop
def test_passes_with_fresh_fixtures(history):
    history.append(1)
    assert len(history) == 1


@pytest.mark.leakloop(horizont=100)
def test_fails_with_a_mistyped_option():
    pass


def test_passes_once_without_a_mark(history):
    history.append(1)
    assert len(history) == 1


@pytest.mark.leakloop
@pytest.mark.xfail(strict=True, raises=leakloop.LeakError)
def test_xfails_by_leaking(history):
    history.append(bytes(100))


@pytest.mark.leakloop
@pytest.mark.xfail(strict=True)
def test_fails_since_it_no_longer_leaks():
    pass


@pytest.mark.leakloop
@pytest.mark.xfail
def test_xfails_for_another_reason():
    raise ValueError


@pytest.mark.leakloop
def test_skips_itself():
    pytest.skip("not here")


@pytest.mark.leakloop
def test_fails_by_skipping_late(runs):
    runs[0] += 1
    if runs[0] == 50:
        pytest.skip("out of something")


def test_fails_on_another_thread(history):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(history.extend, map(str, leakloop.loop("elsewhere")))


def test_fails_by_leaving_its_loop():
    for _ in leakloop.loop("left"):
        break


def test_fails_by_keeping_its_loop_open():
    KEPT.append(leakloop.loop("open"))
    next(KEPT[-1])


def test_passes_with_a_loop_after_those():
    for _ in leakloop.loop("later"):
        pass


@pytest.mark.leakloop
class TestUnittest(unittest.TestCase):
    def setUp(self):
        self.runs, self.history = 0, []

    def tearDown(self):
        assert self.runs != 1, "the body was not repeated on one setUp"

    def test_passes_in_a_class(self):
        self.runs += 1

    def test_fails_in_a_class(self):
        self.history.append(bytes(100))

    @unittest.expectedFailure
    def test_xfails_in_a_class(self):
        self.history.append(bytes(100))
