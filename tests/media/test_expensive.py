"""A small file costs what its content does, or is refused before it is decoded."""

import io
import tracemalloc

import numpy as np
import pytest
import soundfile
from clips import DEMO, FPS, RATE, demo_frames, demo_samples, encode

import avbio
from avbio.media import SoundPiece
from avbio.media.soundtrack import Soundtrack
from avbio.media.streams import Frames


@pytest.mark.parametrize(("rate", "message"), [(1, "under 4000"), (250_000_000, "max_sample_rate")])
def test_a_sample_rate_that_no_recording_has_is_refused(rate, message):
    file = io.BytesIO()
    soundfile.write(file, np.ones(5000) / 2, rate, format="WAV")
    with pytest.raises(avbio.LimitError, match=message):
        avbio.check_liveness(DEMO, audio=file.getvalue())


def test_too_many_pixels_a_second_are_refused_before_any_is_decoded(monkeypatch):
    data = encode(np.zeros((200, 64, 64, 3), "u1"), np.ones(RATE), times=np.arange(200) / 400)
    monkeypatch.setattr(Frames, "_decoded", None)
    with pytest.raises(avbio.LimitError, match="max_pixel_rate"):
        avbio.check_liveness(data, limits=avbio.Limits(max_pixel_rate=64 * 64 * 60))


def peak_bytes(call, *arguments):
    tracemalloc.start()
    try:
        return call(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "timing",
    [{"sound_start": 7100}, {"times": 55 * np.arange(len(demo_frames()), dtype=float)}],
    ids=["late sound", "many gaps"],
)
def test_hours_of_nothing_cost_little(timing):
    data = encode(demo_frames(), demo_samples(), **timing)
    avbio.load_model()
    result, peak = peak_bytes(avbio.check_liveness, data)
    assert result.verdict == "undecided"
    assert peak < 60e6


def test_a_late_start_of_both_streams_changes_no_verdict():
    times = np.r_[0, 50 + np.arange(1, len(demo_frames())) / FPS]
    assert avbio.check_liveness(encode(demo_frames(), demo_samples(), times=times, sound_start=50))


@pytest.mark.parametrize("seed", range(8))
def test_shortened_gaps_keep_all_sound_and_its_place_beside_the_picture(seed):
    rng, soundtrack = np.random.default_rng(seed), Soundtrack()
    starts = rng.integers(RATE, 59 * RATE, 40).cumsum()
    for number, start in enumerate(starts, 1):
        soundtrack.add(SoundPiece(int(start), np.full(800, number, "f4")))
    times = (starts + 400) / RATE
    sound, shortening = soundtrack.laid_out(times)
    assert sound.seconds < 100 < times[-1] / 5
    assert np.count_nonzero(sound.samples) == 40 * 800
    assert sound.samples[(shortening(times) * RATE).astype(int)].tolist() == list(range(1, 41))
