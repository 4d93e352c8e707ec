"""A suite whose time is all pytest's own."""

import pytest


@pytest.mark.parametrize("count", range(2000))
def test_sum(count: int) -> None:
    assert sum(range(count % 10)) >= 0
