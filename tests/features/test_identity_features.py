import cv2
import kaldi_native_fbank
import numpy as np
import pytest
from clips import RATE, demo_samples
from numpy.testing import assert_allclose
from references import frames_of, gabor_kernels
from scipy import linalg, signal
from skimage.feature import local_binary_pattern

from avbio.features.kaldi import kaldi_bands
from avbio.features.texture import gabor_magnitudes, lbp_histograms, lbp_labels
from avbio.features.voice import FRAMING, lpc, pitch, speech_features


def test_lpc_solves_each_frames_normal_equations():
    samples = demo_samples()[RATE : 2 * RATE]
    for frame, got in zip(frames_of(samples, FRAMING) * np.hamming(368), lpc(samples), strict=True):
        moments = np.correlate(frame, frame, "full")[367:376]
        assert_allclose(got, linalg.solve_toeplitz(moments[:-1], moments[1:]), atol=1e-4)


@pytest.mark.parametrize("hertz", [70, 113.7, 220, 410])
def test_pitch_finds_a_buzzs_frequency_and_none_in_noise(hertz):
    time = np.arange(RATE) / RATE
    buzz = sum(np.sin(2 * np.pi * hertz * k * time) / k for k in range(1, 9))
    assert_allclose(pitch(buzz)[3:-3], hertz, rtol=0.005)
    assert np.isnan(pitch(np.random.default_rng(0).normal(size=RATE))).mean() > 0.95
    assert np.isnan(pitch(0 * time)).all()


@pytest.mark.parametrize(("feature", "size"), [("pitch", 1), ("lpc", 8), ("mfcc", 13)])
def test_pauses_are_dropped_and_volume_does_not_matter(feature, size):
    speech = demo_samples()[: 3 * RATE]
    features = speech_features(np.pad(speech, (0, 3 * RATE)), feature)
    assert 80 < len(features) < 265
    assert features.shape[1] == size
    assert_allclose(
        speech_features(np.pad(speech / 8, (0, 3 * RATE)), feature), features, atol=1e-3
    )


@pytest.mark.parametrize("seed", range(3))
def test_lbp_is_scikit_images_up_to_the_order_of_the_bins(seed):
    image = np.random.default_rng(seed).integers(256, size=(160, 128), dtype=np.uint8)
    theirs = local_binary_pattern(image, 8, 1, "nri_uniform")[1:-1, 1:-1]
    ours = lbp_labels(image)[1:-1, 1:-1]
    together = np.histogram2d(theirs.ravel(), ours.ravel(), 59)[0]
    assert len(set(together.argmax(axis=1))) == 59
    assert together.max(axis=1).sum() / ours.size > 0.999  # it rounds the diagonals to 5 places
    assert lbp_histograms(image).shape == (80, 59)
    assert_allclose(
        lbp_histograms(image)[9] * 256,
        np.bincount(lbp_labels(image)[16:32, 16:32].ravel(), minlength=59),
    )


def test_gabor_magnitudes_are_opencvs_filter_responses():
    image = np.random.default_rng(0).integers(256, size=(30, 22), dtype=np.uint8)
    even, odd = (
        [cv2.filter2D(image, cv2.CV_64F, kernel) for kernel in half] for half in gabor_kernels()
    )
    assert_allclose(gabor_magnitudes(image), np.hypot(even, odd).transpose(1, 2, 0), atol=2e-3)
    assert_allclose(gabor_magnitudes(image, 4), gabor_magnitudes(image)[::4, ::4], atol=2e-3)


def test_a_gabor_kernel_answers_its_own_wavelength_and_direction():
    stripes = np.tile(127 + 100 * signal.square(2 * np.pi * np.arange(64) / 8), (64, 1))
    assert gabor_magnitudes(stripes)[32, 32].argmax() == 2 * 8
    assert gabor_magnitudes(stripes.T)[32, 32].argmax() == 2 * 8 + 4


def test_kaldis_bands_are_kaldi_native_fbanks():
    samples, options = demo_samples()[:20_000] + 0.01, kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    peer = kaldi_native_fbank.OnlineFbank(options)
    peer.accept_waveform(16_000, samples)
    peer.input_finished()
    expected = [peer.get_frame(index) for index in range(peer.num_frames_ready)]
    np.testing.assert_allclose(kaldi_bands(samples), expected, atol=0.01)
