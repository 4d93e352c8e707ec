"""What pytest's hooks and the repetition of a test tell each other."""

from typing import Any

import pytest

LEFT_OUT = pytest.StashKey[bool]()  # by `leakloop run --only`
TIMEOUT = pytest.StashKey[Any]()  # pytest-timeout's settings, if it has set a timer
