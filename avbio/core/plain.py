"""Results that compare by value and turn into JSON."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class PlainData:
    """A dataclass that compares by value, arrays included, and turns into plain JSON types."""

    def to_dict(self, details: bool = True) -> dict[str, Any]:
        """`details` are the bulky fields, which `repr` leaves out too."""
        wanted = (item.name for item in fields(self) if item.compare and (details or item.repr))
        return {name: _plain(getattr(self, name)) for name in wanted}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.to_dict() == other.to_dict()


def _plain(value: object) -> object:
    if isinstance(value, PlainData):
        return value.to_dict()
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.astype(float).round(4).tolist() if isinstance(value, np.ndarray) else value
