"""A template as it is stored: little-endian float32 of its cohort level and spread, its weight, and
a unit vector."""

from collections.abc import Collection

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.errors import StoredFileError
from avbio.identity.expert import Expert, Templates

_NUMBERS, _HEADER = np.dtype("<f4"), 3
_ROUNDING = 1e-4


def packed(expert: Expert, vector: Floats) -> bytes:
    """The vector's length is its weight."""
    template = expert.templates(vector[None])
    numbers = np.r_[template.levels, template.spreads, np.linalg.norm(vector), template.vectors[0]]
    return bytes(numbers.astype(_NUMBERS).tobytes())


def _numbers(expert: Expert, blobs: Collection[bytes]) -> Floats:
    """A row for each template. SQLite has no checksums, and a damaged template could match anyone;
    but its vector has a known length, and gives its level and spread."""
    width = len(expert.centre) + _HEADER
    if all(len(blob) == width * _NUMBERS.itemsize for blob in blobs):
        rows = np.frombuffer(b"".join(blobs), _NUMBERS).reshape(-1, width)
        with np.errstate(all="ignore"):
            again = expert.templates(rows[:, _HEADER:])
            expected = np.column_stack([again.levels, again.spreads, rows[:, 2], again.vectors])
            if (np.abs(rows - expected) < _ROUNDING).all():
                return rows
    raise StoredFileError("a template in the gallery is damaged")


def weighted_vector(expert: Expert, blob: bytes) -> Floats:
    """The reverse of `packed`."""
    (row,) = _numbers(expert, [blob])
    vector: Floats = row[_HEADER:] * float(row[_HEADER - 1])
    return vector


def unpacked(expert: Expert, blobs: list[bytes | None]) -> Templates:
    """NaN where there is none."""
    table = np.full((len(blobs), len(expert.centre) + _HEADER), np.nan, np.float32)
    if held := {row: blob for row, blob in enumerate(blobs) if blob is not None}:
        table[list(held)] = _numbers(expert, held.values())
    return Templates(table[:, _HEADER:], table[:, 0], table[:, 1])
