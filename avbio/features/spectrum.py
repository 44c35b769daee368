"""Short-time spectra, mel bands and cepstra of 16 kHz sound."""

from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from avbio._native import fastest
from avbio._native.products import matmul
from avbio.core.arrays import Floats, Integers
from avbio.media import SAMPLE_RATE

FFT_SIZE = 512
# Bands further than this below the loudest frames are silence, however loud the recording is.
_FLOOR_BELOW_LOUD = 1e-7


@dataclass(frozen=True)
class Framing:
    """Frame `i` is centred on sample `i * hop`."""

    length: int
    hop: int
    pre_emphasis: float = 0.97

    def count(self, samples: Floats) -> int:
        return -(-len(samples) // self.hop)

    def framer(
        self, kernels: ModuleType, samples: Floats, window: Floats, centred: bool = False
    ) -> Any:
        """For the kernels. `centred` takes each frame's mean off."""
        sound, taper = np.ascontiguousarray(samples, np.float32), window.astype(kernels.dtype)
        return kernels.Framer(sound, taper, self.hop, self.pre_emphasis, centred)


EVERY_10_MS = Framing(length=320, hop=160)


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


@cache
def _fft_tables() -> tuple[Floats, Integers]:
    half = FFT_SIZE // 2
    turns = np.exp(-1j * np.pi * np.arange(half + 1) / half).astype(np.complex64)
    places = np.arange(half, dtype=np.intp).reshape([2] * (half.bit_length() - 1)).T.ravel()
    return turns.view(np.float32).reshape(-1, 2), places


@cache
def _filter_tables(bands: int, low_hz: float, high_hz: float) -> tuple[Floats, Integers]:
    filters = np.ascontiguousarray(mel_filters(bands, low_hz, high_hz).T)
    used = filters > 0
    return filters, np.column_stack([used.argmax(1), used.shape[1] - used[:, ::-1].argmax(1)])


def mel_power(
    samples: Floats,
    framing: Framing = EVERY_10_MS,
    bands: int = 40,
    low_hz: float = 60,
    high_hz: float = 7600,
) -> Floats:
    """(frames, bands) power of Hamming-windowed frames."""
    kernels, power = fastest(), np.empty((framing.count(samples), bands), np.float32)
    framer = framing.framer(kernels, samples, np.hamming(framing.length))
    kernels.band_powers(framer, *_fft_tables(), *_filter_tables(bands, low_hz, high_hz), power)
    return power


def total_power(power: Floats) -> Floats:
    """Of each frame. NumPy's own sum is slow along short rows."""
    totals: Floats = np.einsum("tb->t", power)
    return totals


def loud_level(power: Floats) -> float:
    """The total power of the loud frames, ignoring a few clicks."""
    totals = total_power(power)
    return max(float(np.quantile(totals[totals >= 1e-6 * totals.max()], 0.95)), 1e-20)


def floored_log(power: Floats, level: float) -> Floats:
    logs: Floats = np.log(power + np.float32(_FLOOR_BELOW_LOUD * level))
    return logs


def mfcc(power: Floats, count: int = 13) -> Floats:
    """(frames, count) from mel power: the log energy, then cepstra 1 to count - 1."""
    level = loud_level(power)
    cepstra = matmul(floored_log(power, level), dct_basis(power.shape[1])[:count].T)
    cepstra[:, 0] = floored_log(total_power(power), level)
    return cepstra
