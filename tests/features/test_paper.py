import numpy as np
import pytest
from clips import RATE, demo_samples
from numpy.testing import assert_allclose
from scipy import fft, signal

from avbio.features.activity import activity_states, speech_probability
from avbio.features.dynamics import derivative
from avbio.features.paper import acoustic_features, lip_dct, visual_features, zigzag
from avbio.features.spectrum import mel_power, mfcc


def test_mfcc_matches_a_plain_scipy_version():
    samples = np.random.default_rng(0).normal(size=4000).astype("f4")
    emphasised = np.pad(signal.lfilter([1, -0.97], 1, samples), 160)
    frames = np.array([emphasised[i : i + 320] for i in range(0, 4000, 160)])
    power = np.abs(fft.rfft(frames * signal.windows.hamming(320), 512)) ** 2
    edges = 700 * (
        10 ** (np.linspace(*2595 * np.log10(1 + np.array([60, 7600]) / 700), 26) / 2595) - 1
    )
    hertz = np.arange(257)[:, None] * RATE / 512
    rising = (hertz - edges[:-2]) / np.diff(edges)[:-1]
    falling = (edges[2:] - hertz) / np.diff(edges)[1:]
    bands = power @ np.maximum(np.minimum(rising, falling), 0)
    got = mfcc(mel_power(samples, bands=24))
    floor = 1e-7 * np.quantile(bands.sum(axis=1), 0.95)
    assert_allclose(got[:, 1:], fft.dct(np.log(bands + floor), norm="ortho")[:, 1:13], atol=1e-4)
    assert_allclose(got[:, 0], np.log(bands.sum(axis=1)), atol=1e-4)


def test_acoustic_features_are_39_every_10_ms_and_only_energy_follows_the_volume():
    samples = demo_samples()[: 2 * RATE]
    loud, quiet = acoustic_features(samples), acoustic_features(samples / 100)
    assert loud.shape == (200, 39)
    assert_allclose(loud[:, 1:], quiet[:, 1:], atol=2e-3)
    assert_allclose(loud[:, 0] - quiet[:, 0], np.log(1e4), atol=1e-3)
    assert np.isfinite(acoustic_features(np.zeros(1, "f4"))).all()


def test_lip_dct_is_scipys_in_jpeg_order():
    rows, columns = zigzag(30)
    assert (8 * rows + columns)[:15].tolist() == [
        0,
        1,
        8,
        16,
        9,
        2,
        3,
        10,
        17,
        24,
        32,
        25,
        18,
        11,
        4,
    ]
    images = np.random.default_rng(0).integers(256, size=(3, 32, 40), dtype=np.uint8)
    assert_allclose(
        lip_dct(images), fft.dctn(images, axes=(1, 2), norm="ortho")[:, rows, columns], atol=0.01
    )


def test_visual_features_are_interpolated_between_frames():
    crops = np.random.default_rng(0).integers(256, size=(5, 60, 60), dtype=np.uint8)
    features = visual_features(crops, np.arange(5) / 25, np.arange(17) / 100)
    assert features.shape == (17, 90)
    assert_allclose(features[5], 0.75 * features[4] + 0.25 * features[8], atol=0.01)


def test_the_derivative_is_a_savitzky_golay_slope():
    values = np.random.default_rng(0).normal(size=(20, 3))
    assert_allclose(
        derivative(values), signal.savgol_filter(values, 5, 1, 1, axis=0, mode="nearest")
    )


def test_the_five_activity_states_follow_the_hold():
    levels = np.array([int(c) for c in "0011111100111111000000001100"], float)
    assert "".join(map(str, activity_states(levels))) == "0011112233444422333300001100"


@pytest.mark.parametrize("samples", [np.zeros(RATE), np.random.default_rng(0).normal(size=RATE)])
def test_silence_and_steady_noise_are_not_speech(samples):
    assert speech_probability(mel_power(samples)).max() < 0.4
