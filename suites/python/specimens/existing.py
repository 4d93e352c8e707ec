"""A suite that has never heard of leakloop. The second word of each name is its outcome."""

import asyncio
import logging
import os
import random
import sys
import unittest
import warnings
from unittest import mock

import pytest

CACHE = {}


def test_passes_while_printing():
    print("printed", "by the test")
    print("and to stderr", file=sys.stderr)


@pytest.fixture
def seeded():
    random.seed(42)
    return random.Random(7)


def test_passes_by_its_seed(seeded):
    assert random.random() < 0.97


def test_passes_by_the_seed_of_its_generator(seeded):
    assert seeded.random() == random.Random(7).random()


def test_passes_after_drawing_one_number(seeded):
    random.random()


def test_passes_with_the_number_after_that():
    plain = random.Random(42)
    assert [plain.random(), plain.random()][1] == random.random()


def test_fails_by_leaking_for_each_new_random_number(seeded):
    CACHE[random.random()] = bytes(10)


def test_passes_while_logging():
    logging.getLogger("suite").warning("logged %s", object())


def test_passes_while_warning():
    warnings.warn("going away", DeprecationWarning, stacklevel=1)


def test_passes_with_capsys(capsys):
    print("read")
    assert capsys.readouterr().out == "read\n"
    print("unread")


def test_passes_with_caplog(caplog):
    logging.getLogger("suite").error("once")
    assert caplog.messages == ["once"]
    assert caplog.text.count("once") == 1


def test_passes_with_recwarn(recwarn):
    warnings.warn("once", UserWarning, stacklevel=1)
    assert len(recwarn) == 1


def test_passes_with_raises_and_warns():
    with pytest.raises(KeyError), pytest.warns(UserWarning):
        warnings.warn("first", UserWarning, stacklevel=1)
        raise KeyError


def test_passes_with_monkeypatch(monkeypatch, tmp_path):
    assert "SPECIMEN" not in os.environ
    monkeypatch.setenv("SPECIMEN", "1")
    monkeypatch.setattr(os, "getlogin", lambda: "someone")
    monkeypatch.syspath_prepend(tmp_path)


def test_passes_with_a_fixture_that_it_fetches(request):
    request.getfixturevalue("monkeypatch").setenv("FETCHED", "1")


def test_passes_with_ever_new_warnings_and_properties(record_testsuite_property):
    warnings.warn(f"about {os.urandom(8).hex()}", UserWarning, stacklevel=1)
    record_testsuite_property("seed", 1)


def test_passes_with_mocker(mocker):
    patched = mocker.patch("os.getlogin")
    os.getlogin()
    patched.assert_called_once()


@pytest.fixture
def service():
    service = mock.MagicMock(fetch=mock.AsyncMock())
    with mock.patch("os.getlogin", autospec=True), mock.patch("os.getloadavg"):
        yield service


def test_passes_with_mocks_from_a_fixture(service):
    calls_before = service.log.write.call_count
    service.log.write(bytes(1000))
    assert service.log.write.call_args_list[calls_before:] == [mock.call(bytes(1000))]
    asyncio.run(service.fetch())
    assert service.fetch.await_count == len(service.fetch.await_args_list)
    os.getlogin()
    os.getloadavg()


def test_passes_with_tmp_path(tmp_path):
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints/last").write_text("weights")


def test_passes_with_finalizers_and_properties(request, record_property):
    request.addfinalizer(lambda: None)
    record_property("accuracy", 0.9)


@pytest.mark.asyncio
async def test_passes_as_a_coroutine():
    await asyncio.sleep(0)


def test_fails_by_leaking_while_it_logs():
    logging.getLogger("suite").warning("caching")
    CACHE[len(CACHE)] = 0.5 * len(CACHE)


def test_fails_as_it_always_has():
    assert len(CACHE) < 0


def test_skips_since_it_cannot_be_repeated():
    assert CACHE.setdefault("first", key := object()) is key


class TestUnittest(unittest.TestCase):
    def test_passes_with_cleanups(self):
        patch = mock.patch("os.getlogin")
        patch.start()
        self.addCleanup(patch.stop)

    def test_passes_with_subtests(self):
        for size in range(3):
            with self.subTest(size=size), self.assertLogs("suite"):
                logging.getLogger("suite").error("size %d", size)


class TestCoroutines(unittest.IsolatedAsyncioTestCase):
    async def test_passes_as_a_method_that_awaits(self):
        await asyncio.sleep(0)
