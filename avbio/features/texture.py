"""Local binary patterns and Gabor magnitudes of grey images."""

from functools import cache

import numpy as np

from avbio._native import fastest
from avbio.core.arrays import Floats, Image, Integers, aligned

LBP_BINS = 59
GABOR_SCALES, GABOR_ORIENTATIONS, GABOR_PIXELS = 5, 8, 17


@cache
def _uniform_bins() -> Integers:
    """A bin for each of the 58 patterns with at most two changes round the circle; one for the
    rest."""
    codes = np.arange(256, dtype=np.uint8)
    changes = np.unpackbits(
        (codes ^ (codes >> 1 | codes << 7)).astype(np.uint8)[:, None], axis=1
    ).sum(axis=1)
    return np.where(changes <= 2, np.cumsum(changes <= 2) - 1, LBP_BINS - 1)


def lbp_labels(image: Image) -> Integers:
    """Each pixel's bin, from eight neighbours on a circle of radius 1."""
    padded, (height, width) = np.pad(image.astype(np.float32), 1, "edge"), image.shape
    codes, far = np.zeros(image.shape, np.uint8), np.float32(0.5**0.5)

    def rise(down: int, across: int) -> Floats:
        difference: Floats = padded[1 + down :, 1 + across :][:height, :width] - padded[1:-1, 1:-1]
        return difference

    circle = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
    for bit, (down, across) in enumerate(circle):
        value = rise(down, across)
        if down and across:  # between four pixels; the common factor does not change the sign
            value = far * value + (1 - far) * (rise(down, 0) + rise(0, across))
        codes |= (value >= 0).view(np.uint8) << bit
    return _uniform_bins()[codes]


def lbp_histograms(image: Image, block: int = 16) -> Floats:
    """(blocks, 59) shares of each pattern in each square block, row by row."""
    rows, columns = image.shape[0] // block, image.shape[1] // block
    labels = lbp_labels(image)[: rows * block, : columns * block].reshape(
        rows, block, columns, block
    )
    bins = labels + LBP_BINS * np.arange(rows * columns).reshape(rows, 1, columns, 1)
    counts = np.bincount(bins.ravel(), minlength=rows * columns * LBP_BINS)
    return (counts.reshape(-1, LBP_BINS) / block**2).astype(np.float32)


@cache
def _gabor_factors() -> tuple[Floats, Floats]:
    """(17, 3, 40) across and down. A kernel is the product of two complex waves, plus the product
    of two envelopes that cancels its response to an even grey. It has unit energy.

    The wavelengths run from 4 to 16 pixels, each in every orientation.
    """
    steps = np.arange(GABOR_PIXELS)[:, None] - GABOR_PIXELS // 2
    wavelengths = np.repeat(4 * 2 ** (np.arange(GABOR_SCALES) / 2), GABOR_ORIENTATIONS)
    angles = np.tile(np.pi * np.arange(GABOR_ORIENTATIONS) / GABOR_ORIENTATIONS, GABOR_SCALES)
    envelope = np.exp(-2 * (steps / wavelengths) ** 2)
    across, down = (
        envelope * np.exp(2j * np.pi * steps * part / wavelengths)
        for part in (np.cos(angles), np.sin(angles))
    )
    level = -(across.sum(axis=0) * down.sum(axis=0)).real / envelope.sum(axis=0) ** 2
    whole = down[:, None] * across + level * envelope[:, None] * envelope
    sizes = np.linalg.norm(whole, axis=(0, 1))
    return (
        np.stack([across.real, across.imag, envelope], axis=1),
        np.stack([down.real, down.imag, level * envelope], axis=1) / sizes,
    )


@cache
def _packed_factors(lanes: int) -> list[Floats]:
    padding = (0, 0), (0, 0), (0, -GABOR_SCALES * GABOR_ORIENTATIONS % lanes)
    return [aligned(np.pad(f, padding).reshape(GABOR_PIXELS, -1), "f4") for f in _gabor_factors()]


def gabor_magnitudes(image: Image, stride: int = 1) -> Floats:
    """(rows, columns, 40) responses at every `stride`th pixel. The border is mirrored."""
    padded = np.ascontiguousarray(np.pad(image.astype(np.float32), GABOR_PIXELS // 2, "reflect"))
    kernels, shape = fastest(), image[::stride, ::stride].shape
    energies = np.empty((*shape, GABOR_SCALES * GABOR_ORIENTATIONS), np.float32)
    kernels.gabor_energies(padded, *_packed_factors(kernels.lanes), stride, energies)
    return np.sqrt(energies, out=energies)
