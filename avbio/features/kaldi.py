"""Kaldi's log mel filter banks, which pretrained speaker networks are fed."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avbio._native.products import matmul
from avbio.core.arrays import Floats
from avbio.features.spectrum import FFT_SIZE
from avbio.media import SAMPLE_RATE

KALDI_BANDS = 80
_LENGTH, _HOP, _LOW_HZ = 400, 160, 20
_PRE_EMPHASIS = np.float32(0.97)
_POVEY_WINDOW = (np.hanning(_LENGTH) ** 0.85).astype(np.float32)


@cache
def _filters() -> Floats:
    """Unlike HTK's, these triangles are straight on the mel scale."""
    mels = np.log1p(np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE) / 700)
    edges = np.linspace(np.log1p(_LOW_HZ / 700), mels[-1], KALDI_BANDS + 2)
    triangles = [np.interp(mels, edges[band : band + 3], (0, 1, 0)) for band in range(KALDI_BANDS)]
    return np.stack(triangles, axis=1).astype(np.float32)


def kaldi_bands(samples: Floats) -> Floats:
    """(frames, KALDI_BANDS) at 100 a second, with Kaldi's defaults but no dither."""
    frames = sliding_window_view(samples.astype(np.float32), _LENGTH)[::_HOP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames[:, 1:] -= _PRE_EMPHASIS * frames[:, :-1]  # the window is zero on the first
    spectrum = np.fft.rfft(frames * _POVEY_WINDOW, FFT_SIZE)
    power = (spectrum.real**2 + spectrum.imag**2).astype(np.float32)
    bands: Floats = np.log(np.maximum(matmul(power, _filters()), np.finfo(np.float32).eps))
    return bands
