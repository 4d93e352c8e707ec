"""pytest loads this into every run, so under a release that is too old it must do no harm."""

from __future__ import annotations

import pytest

from leakloop import _too_old


def _refusal() -> str | None:
    if int(pytest.__version__.partition(".")[0]) < 7:
        return f"leakloop needs pytest 7 or later, and this is {pytest.__version__}"
    return _too_old


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    group = parser.getgroup("leakloop", "memory-leak checks")
    group.addoption(
        "--leakloop",
        action="store_true",
        help="load the meters, for tests that are marked `leakloop` or call leakloop.loop()",
    )
    group.addoption(
        "--leakloop-all",
        action="store_true",
        help="load the meters, and repeat every test as if it were marked `leakloop`",
    )
    group.addoption(
        "--leakloop-quick",
        action="store_true",
        help="load the meters, and give every repeated test the option `quick`",
    )
    if not _refusal():
        pluginmanager.import_plugin("leakloop._pytest_hooks")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    refusal, options = _refusal(), config.option
    is_asked = options.leakloop or options.leakloop_all or options.leakloop_quick
    if refusal and (is_asked or any(item.get_closest_marker("leakloop") for item in items)):
        raise pytest.UsageError(refusal)
