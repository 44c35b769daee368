"""Short-time spectra, mel bands and cepstra of 16 kHz sound."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avbio.arrays import Floats
from avbio.media import SAMPLE_RATE

FFT_SIZE = 512
_BLOCK_FRAMES = 256  # keeps the spectra of a long recording out of memory, and a block in cache
# Bands further than this below the loudest frames are silence, however loud the recording is.
_FLOOR_BELOW_LOUD = 1e-7


@dataclass(frozen=True)
class Framing:
    """Frame `i` is centred on sample `i * hop`."""

    length: int
    hop: int
    pre_emphasis: float = 0.97

    def frames(self, samples: Floats) -> Floats:
        """A (frames, length) view of the pre-emphasised samples."""
        padded = np.zeros(len(samples) + self.length, np.float32)
        inside = padded[self.length // 2 :][: len(samples)]
        np.multiply(samples[:-1], -self.pre_emphasis, out=inside[1:], casting="same_kind")
        inside += samples
        return sliding_window_view(padded, self.length)[: len(samples) : self.hop]

    def times(self, count: int) -> Floats:
        return np.arange(count) * (self.hop / SAMPLE_RATE)


EVERY_10_MS = Framing(length=320, hop=160)


@cache
def mel_filters(bands: int, low_hz: float, high_hz: float) -> Floats:
    """(FFT_SIZE // 2 + 1, bands) triangles of height 1, evenly spaced on the HTK mel scale."""
    mels = np.linspace(np.log1p(low_hz / 700), np.log1p(high_hz / 700), bands + 2)
    edges, hertz = 700 * np.expm1(mels), np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)
    triangles = [np.interp(hertz, edges[band : band + 3], (0, 1, 0)) for band in range(bands)]
    return np.stack(triangles, axis=1).astype(np.float32)


@cache
def dct_basis(size: int) -> Floats:
    """Rows are the orthonormal DCT-II basis vectors."""
    basis = np.cos(np.pi / size * np.outer(np.arange(size), np.arange(size) + 0.5))
    normalised: Floats = basis / np.linalg.norm(basis, axis=1, keepdims=True)
    return normalised.astype(np.float32)


def mel_power(
    samples: Floats,
    framing: Framing = EVERY_10_MS,
    bands: int = 40,
    low_hz: float = 60,
    high_hz: float = 7600,
) -> Floats:
    """(frames, bands) power of Hamming-windowed frames."""
    frames, filters = framing.frames(samples), mel_filters(bands, low_hz, high_hz)
    window = np.hamming(framing.length).astype(np.float32)
    power = np.empty((len(frames), bands), np.float32)
    for first in range(0, len(frames), _BLOCK_FRAMES):
        spectrum = np.fft.rfft(frames[first : first + _BLOCK_FRAMES] * window, FFT_SIZE)
        power[first : first + _BLOCK_FRAMES] = (spectrum.real**2 + spectrum.imag**2) @ filters
    return power


def loud_level(power: Floats) -> float:
    """The total power of the loud frames, ignoring a few clicks."""
    totals = power.sum(axis=1)
    return max(float(np.quantile(totals[totals >= 1e-6 * totals.max()], 0.95)), 1e-20)


def floored_log(power: Floats, level: float) -> Floats:
    logs: Floats = np.log(power + np.float32(_FLOOR_BELOW_LOUD * level))
    return logs


def mfcc(power: Floats, count: int = 13) -> Floats:
    """(frames, count) from mel power: the log energy, then cepstra 1 to count - 1."""
    level = loud_level(power)
    cepstra = floored_log(power, level) @ dct_basis(power.shape[1])[:count].T
    cepstra[:, 0] = floored_log(power.sum(axis=1), level)
    return cepstra
