"""What `speaker_turns` returns, and the formats that it is written in."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from avbio.core.arrays import Image
from avbio.core.extras import require_extra
from avbio.core.files import StrPath
from avbio.core.plain import PlainData

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Turn(PlainData):
    """Its times are the sound's, in seconds."""

    start: float
    end: float
    box: tuple[float, float, float, float] | None  # left, top, width, height; None if off screen
    speaker: int | None  # from 1, in the order of their first turns

    @property
    def label(self) -> str:
        return "Off screen" if self.speaker is None else f"Speaker {self.speaker}"


def _timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


class Turns(list[Turn]):
    """In the order of time. No two overlap."""

    def __init__(
        self,
        turns: Iterable[Turn] = (),
        seconds: float = 0,
        faces: Mapping[str, Image] | None = None,
        damage: str | None = None,
    ) -> None:
        super().__init__(turns)
        self.seconds, self._faces, self.damage = seconds, faces or {}, damage

    def to_rttm(self, name: str = "recording") -> str:
        """In that format a name has no spaces, so they become underscores."""
        name = re.sub(r"[\s\x00-\x1f]", "_", name) or "recording"
        return "".join(
            f"SPEAKER {name} 1 {each.start:.3f} {each.end - each.start:.3f} <NA> <NA> "
            f"{each.label.lower().replace(' ', '_')} <NA> <NA>\n"
            for each in self
        )

    def to_webvtt(self) -> str:
        cues = (
            f"\n{_timestamp(each.start)} --> {_timestamp(each.end)}\n<v {each.label}>{each.label}\n"
            for each in self
        )
        return "".join(["WEBVTT\n", *cues])

    def plot(self, path: StrPath | None = None, *, title: str = "") -> "Figure":
        """A row for each speaker, saved to `path` if that is given. It needs the `plot` extra."""
        require_extra("plot", "matplotlib")
        from avbio.reporting.figures import save
        from avbio.reporting.timelines import turns_chart

        spans = [(each.label, each.start, each.end) for each in self]
        figure = turns_chart(title, spans, self._faces, self.seconds)
        if path is not None:
            save(figure, path)
        return figure
