"""The observer, and the readers of files that feed it."""

import bisect
from array import array
from dataclasses import replace

import numpy as np

from avbio.capture.observation import Observation
from avbio.faces import FaceTrack, Tracker
from avbio.media import SAMPLE_RATE, Limits, Part, Picture, Reader, Sound, Source
from avbio.media.soundtrack import Soundtrack


class Observer:
    """Takes pictures and sound as they come. An observation can be taken at any moment, and taking
    one changes no later one.

    colour, thorough: see `Tracker`.
    """

    def __init__(
        self, limits: Limits | None = None, colour: bool = False, thorough: bool = True
    ) -> None:
        self._tracker, self._soundtrack = Tracker(limits, colour, thorough), Soundtrack()
        self._frame_times = array("d")

    def add(self, part: Part) -> None:
        if isinstance(part, Picture):
            self._frame_times.append(part.seconds)
            self._tracker.add(part)
        else:
            self._soundtrack.add(part)

    def observation(self) -> Observation:
        sound, shortening = self._soundtrack.laid_out(np.array(self._frame_times))
        return Observation(
            [track.retimed(shortening) for track in self._tracker.tracks()],
            sound,
            has_picture=bool(self._frame_times),
        )

    def tracks_between(self, start: float, end: float) -> list[FaceTrack]:
        """On a clock that starts there, and with nothing that needed a later picture."""
        parts = [
            replace(track, glimpses=[g for g in track.glimpses if g.end_seconds < end]).between(
                start, end
            )
            for track in self._tracker.tracks()
        ]
        return [each for each in parts if len(each.times)]

    def sound_between(self, start: float, end: float) -> Sound:
        return self._soundtrack.between(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE))

    def forget(self, before: float) -> None:
        """Free what is earlier. Only parts can be taken from then on, and no whole observation."""
        self._tracker.forget(before)
        self._soundtrack.forget(round(before * SAMPLE_RATE))
        del self._frame_times[: bisect.bisect_left(self._frame_times, before)]


def observe(
    source: Source,
    audio: Source | None = None,
    limits: Limits | None = None,
    threads: int | None = None,
    *,
    thorough: bool = True,
) -> Observation:
    """Of a source that must have both picture and sound."""
    with Reader(source, audio, limits, threads) as reader:
        observer = Observer(limits, thorough=thorough)
        for part in reader.parts():
            observer.add(part)
    return replace(observer.observation(), damage=reader.damage, threads=threads, name=reader.name)


def observe_any(
    source: Source,
    audio: Source | None = None,
    limits: Limits | None = None,
    threads: int | None = None,
    *,
    looks: bool = True,
    colour: bool = False,
    thorough: bool = True,
) -> Observation:
    """Of whatever a source has: video, photo or sound. Its picture is decoded if it `looks`."""
    with Reader(source, audio, limits, threads) as reader:
        observer, photo = Observer(limits, colour, thorough), None
        for part in reader.parts(reader.has_picture and looks, reader.has_sound):
            if reader.is_photo and isinstance(part, Picture):
                photo = part
            else:
                observer.add(part)
    return replace(
        observer.observation(),
        damage=reader.damage,
        threads=threads,
        name=reader.name,
        has_picture=reader.has_picture,
        photo=photo,
    )
