"""Array type names, and the checks that turn a caller's input into such arrays."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from avbio.core.errors import InputError

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Image = NDArray[Any]  # uint8; OpenCV's stubs cannot say so
_NATIVE = np.dtype(np.float32), np.dtype(np.float64)


def is_masked(values: object) -> bool:
    if (masked := sys.modules.get("numpy.ma")) is None:  # importing it would slow a cold start
        return False
    if isinstance(values, list | tuple):
        kinds = set(map(type, values))
        may_hold = any(issubclass(kind, list | tuple | masked.MaskedArray) for kind in kinds)
        return may_hold and any(map(is_masked, values))
    return isinstance(values, masked.MaskedArray) and bool(masked.is_masked(values))


def rectangular(values: object, name: str) -> NDArray[Any]:
    if is_masked(values):
        raise InputError(f"{name} has masked values; fill them in, or leave them out")
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be a rectangular array of numbers") from None


def _differs(wanted: int | None, size: int) -> bool:
    return wanted is not None and wanted != size


def real_array(values: ArrayLike, name: str, shape: tuple[int | None, ...]) -> Floats:
    """`values` as float32 or float64, without a copy if possible. None in `shape` is any size."""
    array = rectangular(values, name)
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must hold real numbers; got dtype {array.dtype}")
    if array.ndim != len(shape) or any(map(_differs, shape, array.shape)):
        expected = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(f"{name} must have shape ({expected}); got {array.shape}")
    if array.size == 0:
        raise InputError(f"{name} is empty: its shape is {array.shape}")
    native = array.dtype in _NATIVE and array.flags.aligned
    return array if native else array.astype(np.float64)


def finite_array(values: ArrayLike, name: str, shape: tuple[int | None, ...]) -> Floats:
    array = real_array(values, name, shape)
    if not np.isfinite(array).all():
        raise InputError(f"{name} contains NaN or infinity")
    return array


def parameter_array(values: ArrayLike, name: str, shape: tuple[int | None, ...]) -> Floats:
    """A read-only float64 copy, so that nothing derived from it can go stale."""
    array = np.array(finite_array(values, name, shape), dtype=np.float64, order="C")
    array.flags.writeable = False
    return array


def probability_array(values: ArrayLike, name: str, shape: tuple[int | None, ...]) -> Floats:
    """A parameter array whose last axis holds probability distributions."""
    array = parameter_array(values, name, shape)
    sums = array.sum(axis=-1, keepdims=True)
    if array.min() < 0 or np.abs(sums - 1).max() > 1e-4:
        raise InputError(f"{name} must be non-negative and sum to 1 along its last axis")
    # Exact distributions pass through untouched, so that saving and loading changes no bit.
    return array if np.abs(sums - 1).max() < 1e-12 else parameter_array(array / sums, name, shape)


def positive_integer(value: object, name: str, least: int = 1) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number from {least} up; got {value!r}")
    return int(value)


def interpolate_rows(rows: NDArray[Any], times: Floats, wanted: Floats) -> Floats:
    """Rows at the `wanted` times, linear between neighbours and level beyond the ends."""
    position = np.interp(wanted, times, np.arange(len(times)))
    before = position.astype(np.intp)
    share = (position - before).astype(np.float32).reshape(-1, *[1] * (rows.ndim - 1))
    blended: Floats = rows[before] * (1 - share)
    blended += rows[np.minimum(before + 1, len(rows) - 1)] * share
    return blended


def moving_average(rows: NDArray[Any], width: int) -> Floats:
    """Centred mean over `width` rows (an odd number); the window shrinks at the ends."""
    totals = np.zeros((len(rows) + 1, *rows.shape[1:]))
    np.cumsum(rows, axis=0, dtype=np.float64, out=totals[1:])
    index = np.arange(len(rows))
    first, last = np.maximum(index - width // 2, 0), np.minimum(index + width // 2 + 1, len(rows))
    counts = (last - first).reshape(-1, *[1] * (rows.ndim - 1))
    mean: Floats = (totals[last] - totals[first]) / counts
    return mean


def runs_of(flags: Flags) -> list[list[int]]:
    """The first index and the end of each run of true values."""
    runs: list[list[int]] = (
        np.flatnonzero(np.diff(np.r_[False, flags, False])).reshape(-1, 2).tolist()
    )
    return runs


def unit_rows(rows: Floats) -> Floats:
    """Scaled to length 1 along the last axis. Zeros stay zeros."""
    scaled: Floats = rows / (np.sqrt(np.einsum("...d,...d->...", rows, rows))[..., None] + 1e-12)
    return scaled


def aligned(values: Floats, dtype: str) -> Floats:
    """A copy that starts on a cache line: a vector load across two lines costs double."""
    spare = np.empty(values.size + 16, dtype)
    first = -spare.ctypes.data % 64 // spare.itemsize
    copy = spare[first : first + values.size].reshape(values.shape)
    copy[...] = values
    return copy
