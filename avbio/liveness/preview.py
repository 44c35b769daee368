"""Keep a little of a recording, so that its result can be drawn."""

import numpy as np

from avbio.core.arrays import Image
from avbio.faces import FaceTrack
from avbio.media import Sound
from avbio.reporting.preview import Preview

_STRIP_CROPS = 16
_MOUTH = np.s_[12:52, 8:52]
_OUTLINE_POINTS = 600


def preview_of(track: FaceTrack | None, sound: Sound) -> Preview:
    seconds = max(sound.seconds, 0 if track is None else float(track.times[-1]))
    mouths: list[Image | None] = [None] * _STRIP_CROPS
    if track is not None:
        times = (np.arange(_STRIP_CROPS) + 0.5) * seconds / _STRIP_CROPS
        frames = np.searchsorted(track.times, times).clip(0, len(track.times) - 1)
        for place in np.flatnonzero(track.visible(times)).tolist():
            mouths[place] = track.crops[frames[place]][_MOUTH].copy()
    edges = np.arange(_OUTLINE_POINTS) * seconds / _OUTLINE_POINTS / sound.seconds
    starts = (edges[edges < 1] * len(sound.samples)).astype(np.intp)
    peaks = np.abs(np.maximum.reduceat(sound.samples, starts))
    return Preview(seconds, mouths, np.pad(peaks, (0, _OUTLINE_POINTS - len(peaks))))
