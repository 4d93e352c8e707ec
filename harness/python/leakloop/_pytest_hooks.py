"""pytest's hooks: the marker, and what is reported."""

import os
import sys
import threading
from collections.abc import Generator
from typing import Any

import pytest

from leakloop import _launch, _library
from leakloop._error import LeakError
from leakloop._register import register
from leakloop._stash import LEFT_OUT, TIMEOUT

_MARKER = (
    "leakloop(name=None, skip=False, **options): repeat the test's body under a leak check, with "
    "the options of leakloop.loop(); skip=True leaves it out of --leakloop-all"
)

_FLAGS = {"--leakloop", "--leakloop-all", "--leakloop-quick"}

_MOST_REMARKS = 20

Wrapper = Generator[None, Any, None]


def _is_the_program(config: pytest.Config) -> bool:
    """False under pytest.main(), where a restart would run the caller's code a second time."""
    spec = getattr(sys.modules["__main__"], "__spec__", None)
    is_module = spec is not None and spec.name == "pytest.__main__"
    is_script = os.path.basename(sys.argv[0]) in ("pytest", "py.test", "pytest-3")
    return (is_module or is_script) and list(config.invocation_params.args) == sys.argv[1:]


def _load_meters(config: pytest.Config, options: Any) -> None:
    if (
        not (options.leakloop or options.leakloop_all or options.leakloop_quick)
        or _library.is_loaded()
    ):
        return
    if not _is_the_program(config):
        raise pytest.UsageError(f"to load the meters, start with: {_library.launch_advice()}")
    capture = config.pluginmanager.getplugin("capturemanager")
    if capture:
        capture.stop_global_capturing()
    try:
        _launch.restart_with_meters()
    except (LeakError, OSError) as error:
        raise pytest.UsageError(f"leakloop: {error}") from None


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # Before any conftest.py, whose imports may take long.
    _load_meters(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    _load_meters(config, config.option)  # A conftest.py may have named this plugin.
    config.addinivalue_line("markers", _MARKER)
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Tally(config), "leakloop-tally")


_LOOPS_BEFORE = pytest.StashKey[int]()


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_timeout_set_timer(item: pytest.Item, settings: object) -> None:
    item.stash[TIMEOUT] = settings


def _expects_failure(item: pytest.Item) -> bool:
    from _pytest.skipping import evaluate_xfail_marks

    if getattr(getattr(item, "obj", None), "__unittest_expecting_failure__", False):
        return True
    mark = None if item.config.getoption("runxfail", False) else evaluate_xfail_marks(item)
    if mark is None or mark.raises is None:
        return mark is not None
    return isinstance(mark.raises, type | tuple) and issubclass(LeakError, mark.raises)


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Wrapper:
    item.stash[_LOOPS_BEFORE] = register.loops_made
    marker = item.get_closest_marker("leakloop")
    is_repeated = marker or item.config.getoption("leakloop_all")
    if not is_repeated and not _library.is_loaded():
        yield
        return
    from leakloop._repeat import repeating

    register.excuses_leaks = lambda: _expects_failure(item)  # The test may mark itself.
    register.test_thread = threading.get_ident()
    try:
        with repeating(item, marker):
            yield
    finally:
        register.excuses_leaks, register.test_thread = bool, None


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Wrapper:
    before = item.stash.get(_LOOPS_BEFORE, register.loops_made)
    if call.when == "call":
        register.abandon_loops(since=before)
    failures = register.take_failures()
    if failures and call.excinfo is None and not getattr(item, "_excinfo", None):
        call.excinfo = pytest.CallInfo.from_call(lambda: _raise(failures[0]), call.when).excinfo
    for excinfo in [call.excinfo, *(getattr(item, "_excinfo", None) or ())]:
        if excinfo and excinfo.type is LeakError and isinstance(item, pytest.Function):
            _hide_frames_of_unittest(excinfo)
    outcome = yield
    if call.when == "call":
        # An attribute of the report travels from an xdist worker too.
        loops = register.loops_made - before - register.loops_discarded
        outcome.get_result().leakloop_loops = loops if _library.is_loaded() else 0
        register.loops_discarded = 0
        outcome.get_result().leakloop_left_out = item.stash.get(LEFT_OUT, False)
        outcome.get_result().leakloop_remarks = register.take_remarks()


def _hide_frames_of_unittest(excinfo: pytest.ExceptionInfo[BaseException]) -> None:
    """pytest shows them if there are no others, as when the test's own function has returned."""
    excinfo.traceback = excinfo.traceback.filter(
        lambda entry: (
            not entry.frame.f_globals.get("__unittest")
            and entry.frame.f_globals.get("__name__") != "contextlib"
        )
    )


def _raise(failure: LeakError) -> None:
    raise failure


class _Tally:
    """Says how much was checked, and fails a run that was asked to check and did not."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._looped = self._unchecked = self._left_out = 0
        self._remarks: dict[str, list[str]] = {}  # the loops, by what is said of them

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._looped += getattr(report, "leakloop_loops", 0) > 0
        self._left_out += getattr(report, "leakloop_left_out", False)
        for name, remark in getattr(report, "leakloop_remarks", ()):
            self._remarks.setdefault(remark, []).append(name)
        self._unchecked += report.skipped and "not checked for leaks" in str(report.longrepr)

    def _checked_nothing(self) -> bool:
        # From the configuration file, the flag is also there when one ordinary test is run.
        is_asked = _FLAGS & set(self._config.invocation_params.args)
        only_lists = any(
            self._config.getoption(each, False)
            for each in ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test")
        )
        return bool(is_asked) and not only_lists and self._looped + self._left_out == 0

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._checked_nothing() and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for remark, names in list(self._remarks.items())[:_MOST_REMARKS]:
            others = f" and {len(names) - 1} more" if len(names) > 1 else ""
            terminalreporter.line(f"leakloop: remark on {names[0]}{others}: {remark}")
        if len(self._remarks) > _MOST_REMARKS:
            more = len(self._remarks) - _MOST_REMARKS
            terminalreporter.line(f"leakloop: {more} more remarks are in the results")
        if self._looped:
            terminalreporter.line(f"leakloop: {_tests(self._looped)} ran under a loop")
        if self._unchecked:
            words = f"leakloop: {_tests(self._unchecked)} not checked for leaks; -rs says why"
            terminalreporter.line(words, yellow=True)
        if self._checked_nothing():
            terminalreporter.line("leakloop: no loop ran, so nothing was checked", red=True)


def _tests(count: int) -> str:
    return f"{count} test{'' if count == 1 else 's'}"
