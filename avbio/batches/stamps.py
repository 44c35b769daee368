"""How a later run recognises a recording that an earlier one has checked."""

import hashlib
import os
from contextlib import suppress
from typing import NamedTuple

from avbio.batches.items import can_move
from avbio.media import Limits, Source

_END_BYTES = 1 << 14  # of each end of a file, where its index and its time of recording are


def hashed(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def state_of(source: Source | None) -> str:
    """Changes when the content does. Arrays and pipes never pass for an earlier run's."""
    if isinstance(source, str) and can_move(source):
        with suppress(OSError, ValueError), open(source, "rb") as file:
            status, head = os.fstat(file.fileno()), file.read(_END_BYTES)
            file.seek(max(status.st_size - _END_BYTES, 0))
            ends = hashlib.sha256(head + file.read(_END_BYTES)).digest()
            return hashed(status.st_size, status.st_mtime_ns, ends)
    if isinstance(source, bytes | None):
        return hashed(hashlib.sha256(source or b"").digest())
    return os.urandom(8).hex()


def place_of(path: str) -> str:
    return hashed(os.path.abspath(path))


class Stamp(NamedTuple):
    """Three hashes, which a line of output holds as "settings-place-state"."""

    settings: str
    place: str
    state: str  # with the limits: a file that is past new ones must not keep its verdict

    @classmethod
    def of(cls, source: Source, settings: str, limits: Limits) -> "Stamp":
        state = state_of(source)
        place = place_of(source) if isinstance(source, str) else state
        return cls(settings, place, hashed(state, *map(float, vars(limits).values())))

    def __str__(self) -> str:
        return "-".join(self)
