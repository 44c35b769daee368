"""The little that a result keeps of its recording, so that it can be drawn."""

from dataclasses import dataclass

import numpy as np

from avbio.core.arrays import Floats, Image
from avbio.faces import FaceTrack
from avbio.media import Sound

STRIP_CROPS = 16
_MOUTH = np.s_[12:52, 8:52]
_OUTLINE_POINTS = 600


@dataclass(frozen=True, eq=False)
class Preview:
    seconds: float  # the recording's length
    mouths: list[Image | None]  # at even times; None where the face was out of sight
    outline: Floats  # the sound's peak level over even stretches; too coarse to hold words

    @classmethod
    def of(cls, track: FaceTrack | None, sound: Sound) -> "Preview":
        seconds = max(sound.seconds, 0 if track is None else float(track.times[-1]))
        mouths: list[Image | None] = [None] * STRIP_CROPS
        if track is not None:
            times = (np.arange(STRIP_CROPS) + 0.5) * seconds / STRIP_CROPS
            frames = np.searchsorted(track.times, times).clip(0, len(track.times) - 1)
            for place in np.flatnonzero(track.visible(times)).tolist():
                mouths[place] = track.crops[frames[place]][_MOUTH].copy()
        edges = np.arange(_OUTLINE_POINTS) * seconds / _OUTLINE_POINTS / sound.seconds
        starts = (edges[edges < 1] * len(sound.samples)).astype(np.intp)
        peaks = np.abs(np.maximum.reduceat(sound.samples, starts))
        return cls(seconds, mouths, np.pad(peaks, (0, _OUTLINE_POINTS - len(peaks))))
