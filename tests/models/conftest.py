import pytest

from avbio import _native


@pytest.fixture(autouse=True, params=_native.LEVELS)
def level(request, monkeypatch):
    """Every model test runs at every instruction-set level that this processor has."""
    monkeypatch.setattr(_native, "level", request.param)
