"""Local binary patterns and Gabor magnitudes of grey images."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avbio.arrays import Floats, Image, Integers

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
def gabor_kernels() -> Floats:
    """(2, 40, 17, 17) even and odd kernels: wavelengths from 4 to 16 pixels, by orientation.

    Each has unit energy, and no response to an even grey.
    """
    y, x = np.mgrid[:GABOR_PIXELS, :GABOR_PIXELS] - GABOR_PIXELS // 2
    kernels = []
    for wavelength in 4 * 2 ** (np.arange(GABOR_SCALES) / 2):
        envelope = np.exp(-(x**2 + y**2) / (2 * (0.5 * wavelength) ** 2))
        for angle in np.pi * np.arange(GABOR_ORIENTATIONS) / GABOR_ORIENTATIONS:
            wave = np.exp(2j * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / wavelength)
            kernel = envelope * (wave - np.average(wave, weights=envelope))
            kernels.append(kernel / np.linalg.norm(kernel))
    return np.array([np.real(kernels), np.imag(kernels)], np.float32)


def gabor_magnitudes(image: Image, stride: int = 1) -> Floats:
    """(rows, columns, 40) responses at every `stride`th pixel. The border is mirrored."""
    padded = np.pad(image.astype(np.float32), GABOR_PIXELS // 2, "reflect")
    windows = sliding_window_view(padded, (GABOR_PIXELS, GABOR_PIXELS))[::stride, ::stride]
    responses = (
        windows.reshape(-1, GABOR_PIXELS**2) @ gabor_kernels().reshape(-1, GABOR_PIXELS**2).T
    )
    squares = np.square(responses).reshape(*windows.shape[:2], 2, -1)
    magnitudes: Floats = np.sqrt(squares[:, :, 0] + squares[:, :, 1])
    return magnitudes
