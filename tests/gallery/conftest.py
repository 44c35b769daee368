import pytest

import avbio


@pytest.fixture
def gallery():
    return avbio.Gallery()
