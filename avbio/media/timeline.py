"""Turn the timestamps of a file's streams into seconds on one unbroken clock."""

from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

Frame = TypeVar("Frame")

# A step back longer than the first is a restarted clock, as in joined broadcast files. A step past
# every stream by more than the second is a paused recording or a clock that was set; a shorter
# one is kept, as silence and an absent face.
_RESTART_SECONDS, _JUMP_SECONDS = 1.0, 60.0
_SAME_BREAK_SECONDS = 3.0  # how far apart the streams may be when each meets one break
_STRAY_SECONDS = 0.25


class Timeline:
    """What the streams share, so that all of them bridge a break alike."""

    def __init__(self, origin: float) -> None:
        self.origin = origin  # the timestamp that counts as zero, since the latest break
        self.reached = 0.0


class Clock(Generic[Frame]):
    """One stream's times. It holds a frame back, to tell one stray timestamp from a break."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._origin = timeline, timeline.origin
        self._held: tuple[Frame, float | None, float] | None = None
        self._previous: float | None = None
        self._expected = 0.0

    def add(
        self, frame: Frame, stamp: float | None, duration: float
    ) -> Iterator[tuple[Frame, float]]:
        yield from self.release(stamp)
        self._held = frame, stamp, duration

    def release(self, following: float | None = None) -> Iterator[tuple[Frame, float]]:
        if self._held is not None:
            (frame, stamp, duration), self._held = self._held, None
            seconds = self._seconds(None if self._is_stray(stamp, following) else stamp)
            self._expected = seconds + duration
            self._timeline.reached = max(self._timeline.reached, self._expected)
            yield frame, seconds

    def timed(
        self, frames: Iterable[tuple[Frame, float | None, float]]
    ) -> Iterator[tuple[Frame, float]]:
        """For a stream that is read alone."""
        for each in frames:
            yield from self.add(*each)
        yield from self.release()

    def _is_stray(self, stamp: float | None, following: float | None) -> bool:
        if stamp is None or following is None or self._previous is None:
            return False
        steady = 0 <= following - self._previous < _RESTART_SECONDS
        return steady and not self._previous - _STRAY_SECONDS <= stamp <= following + _STRAY_SECONDS

    def _seconds(self, stamp: float | None) -> float:
        if stamp is None:
            return self._expected
        seconds, timeline = stamp - self._origin, self._timeline
        restarted = self._expected > 0 and seconds < self._expected - _RESTART_SECONDS
        if self._previous is None:  # a stream that begins late has not jumped
            self._origin = timeline.origin
        elif restarted or seconds > timeline.reached + _JUMP_SECONDS:
            is_first = self._origin == timeline.origin  # of the streams, to meet this break
            if is_first or abs(stamp - timeline.origin - self._expected) > _SAME_BREAK_SECONDS:
                timeline.origin = stamp - self._expected
            self._origin = timeline.origin
        self._previous = stamp
        return stamp - self._origin
