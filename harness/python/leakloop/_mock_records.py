"""Takes back the calls that unittest.mock records, with the arguments that those keep alive."""

import sys
from typing import Any

import pytest


class MockRecords:
    """Follows every mock, wherever it has been patched in, for as long as `patches` last."""

    def __init__(self, patches: pytest.MonkeyPatch) -> None:
        self._appended_to: list[list[object]] = []
        self._called: list[Any] = []
        module: Any = sys.modules.get("unittest.mock")
        if not module:
            return
        count_call = module.CallableMixin._increment_mock_call

        def append(records: list[object], call: object) -> None:
            self._appended_to.append(records)
            list.append(records, call)

        def note_call(mock: object, /, *arguments: object, **keywords: object) -> None:
            self._called.append(mock)
            count_call(mock, *arguments, **keywords)

        patches.setattr(module._CallList, "append", append)
        patches.setattr(module.CallableMixin, "_increment_mock_call", note_call)

    def reset(self) -> None:
        while self._appended_to:
            del self._appended_to.pop()[-1:]
        while self._called:
            mock = self._called.pop()
            mock.call_count = len(mock.call_args_list)
            if "_mock_await_args_list" in vars(mock):
                mock.await_count = len(mock.await_args_list)
