import time

import pytest
from people import EARLY, video

import avbio


class Ear:
    """A recogniser that hears whatever the test says was spoken."""

    text = ""

    def __call__(self, samples):
        return self.text


@pytest.fixture
def ear():
    return Ear()


@pytest.fixture
def account(tmp_path, ear):
    gallery = avbio.Gallery(tmp_path / "people.db", recogniser=ear)
    gallery.enroll("ana", video(EARLY))
    return gallery


@pytest.fixture
def clock(monkeypatch):
    """Call it with the seconds that pass, or with `calendar` alone for a clock that is set."""

    def move(seconds=0, calendar=0):
        for name, step in (("time", seconds + calendar), ("monotonic", seconds)):
            read = getattr(time, name)
            monkeypatch.setattr(time, name, lambda read=read, step=step: read() + step)

    return move


@pytest.fixture
def gallery():
    return avbio.Gallery()
