"""The part of a stream that is still of use. It is what bounds a session's memory."""

import math
from collections.abc import Iterator

from avbio.capture.observation import Observation
from avbio.capture.observer import Observer
from avbio.faces import FaceTrack
from avbio.media import SAMPLE_RATE, Limits, Part, Picture

_TICK_SECONDS = 0.4
# One stream may be ahead of the other by this, less the take's own length.
_KEPT_SECONDS = 90
_SHORTEST_SECONDS = 0.1


class Take:
    """Times are on the stream's clock. Its ticks do not depend on how the input was cut up."""

    def __init__(self, limits: Limits | None, thorough: bool) -> None:
        self._observer = Observer(limits, colour=True, thorough=thorough)
        self.start = self.seen = self.heard = 0.0  # and how far the pictures and the sound reach
        self.light = 1.0  # of a recent picture
        self._ticks, self._lit = 0, -math.inf

    def add(self, part: Part) -> Iterator[float]:
        """Gives each tick that both streams have now passed."""
        self._observer.add(part)
        if isinstance(part, Picture):
            self.seen = part.seconds
            if part.seconds - self._lit >= _TICK_SECONDS:
                self._lit, self.light = part.seconds, float(part.grey[::8, ::8].mean()) / 255
        else:
            self.heard = max(self.heard, (part.start + len(part.samples)) / SAMPLE_RATE)
        if (latest := max(self.seen, self.heard)) - self.start > _KEPT_SECONDS:
            self.begin_at(latest - _KEPT_SECONDS + 10)
        while (tick := (self._ticks + 1) * _TICK_SECONDS) <= min(self.seen, self.heard):
            self._ticks += 1
            yield tick

    def begin_at(self, start: float) -> None:
        self.start = start = round(start / _TICK_SECONDS) * _TICK_SECONDS
        self._ticks = max(self._ticks, round(start / _TICK_SECONDS))
        self._observer.forget(start - 2)  # hints look a little further back

    @property
    def end(self) -> float:
        return max(self.heard, self.seen + 1e-3, self.start + _SHORTEST_SECONDS)

    def tracks(self, start: float, end: float) -> list[FaceTrack]:
        return self._observer.tracks_between(start, end)

    def until(self, end: float) -> Observation:
        sound = self._observer.sound_between(self.start, end)
        return Observation(self.tracks(self.start, end), sound)
