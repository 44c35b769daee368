"""What measuring an offset returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from avbio.core.arrays import Floats
from avbio.core.extras import require_extra
from avbio.core.files import StrPath
from avbio.core.plain import PlainData
from avbio.liveness.result import Evidence
from avbio.timeline.pieces import Piece
from avbio.timeline.tolerances import TOLERANCES, Tolerance, checked_tolerance

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class SyncResult(PlainData):
    """True only if one offset holds throughout. `pieces` also describe one that changes."""

    offset: float | None  # seconds that the sound comes after the picture
    confidence: float  # from 0 to 1: that the lips match at that offset, wherever they speak
    reason: str  # "matched", "changing", or a key of REASONS
    message: str
    speaker: int | None
    evidence: Evidence = field(repr=False)
    damage: str | None = None
    pieces: tuple[Piece, ...] = ()  # from start to end; none without a match
    # Seconds between which a mouth moves and speech is heard, but the two match at no offset.
    unmatched: tuple[tuple[float, float], ...] = ()
    # The same where the start or the end has much speech, but no face that speaks.
    unmeasured: tuple[tuple[float, float], ...] = ()
    coverage: float = 0  # the share of the speech that lies in neither
    measured: Floats | None = field(default=None, repr=False)  # (n, 2) times and offsets

    def __bool__(self) -> bool:
        return self.offset is not None

    def is_within(self, tolerance: str | float | Tolerance = "ebu-r37") -> bool:
        """Whether the sound is shown to be within it throughout: "ebu-r37", "itu-detectable",
        "itu-acceptable", seconds each way, or the earliest and the latest offset."""
        early, late = checked_tolerance(tolerance)
        ends = [each for piece in self.pieces for each in (piece.offset, piece.end_offset)]
        is_shown = bool(ends) and not self.unmatched and not self.unmeasured
        return is_shown and early <= min(ends) and max(ends) <= late

    def plot(self, path: StrPath | None = None, *, title: str = "") -> "Figure":
        """The offset over time against the standards' tolerances, saved to `path` if that is
        given. It needs the `plot` extra."""
        require_extra("plot", "matplotlib")
        from avbio.reporting.figures import save
        from avbio.reporting.timelines import offset_chart

        lines = [(p.start, p.end, p.offset, p.end_offset) for p in self.pieces]
        doubts = self.unmatched + self.unmeasured
        figure = offset_chart(title, self.message, lines, self.measured, doubts, TOLERANCES)
        if path is not None:
            save(figure, path)
        return figure
