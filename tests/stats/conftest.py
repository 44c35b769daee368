import pytest


@pytest.fixture(autouse=True)
def every_level(level):
    """Every model test runs at each instruction-set level."""
