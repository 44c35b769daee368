import pytest


@pytest.fixture(autouse=True)
def every_level(level):
    """Every feature test runs at each instruction-set level."""
