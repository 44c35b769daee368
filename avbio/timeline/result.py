"""What measuring an offset returns."""

from dataclasses import dataclass, field

from avbio.core.plain import PlainData
from avbio.liveness.result import Evidence


@dataclass(frozen=True, eq=False)
class SyncResult(PlainData):
    """True only if a match was found."""

    offset: float | None  # seconds that the sound comes after the picture; None without a match
    confidence: float  # from 0 to 1: that the lips match, and at the best offset
    reason: str  # "matched", or a key of REASONS
    message: str
    speaker: int | None
    evidence: Evidence = field(repr=False)
    damage: str | None = None

    def __bool__(self) -> bool:
        return self.offset is not None
