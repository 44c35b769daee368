"""All that is kept of a long recording: an embedding for each frame of a face and step of voice.

Frames count at LIP_RATE, and steps and lags at VOICE_RATE. A positive lag is sound that is late.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from avbio._native import fastest
from avbio.core.arrays import Flags, Floats, Integers, moving_average
from avbio.core.forks import cached_property
from avbio.features.activity import is_speech
from avbio.features.encoder_inputs import LIP_RATE
from avbio.liveness.encoders import Lips, Voice
from avbio.liveness.synchrony import STEPS_PER_FRAME, Pairing, frame_variance

SCENE_FRAMES = 30 * LIP_RATE
# A frame's standardised match has about this mean when it is in step, and 0 when it is not. Clear
# video gives more. A larger one would decide sooner there, and lose poor video.
USUAL_MATCH = 0.5
PADDING = 64  # steps of nothing at each end of the voice: the kernel's widest block
_NOBODY_IN_VIEW = 0.15  # the share of speech that is taken to be no visible face's


def best_run(ratios: Floats) -> float:
    """The largest sum of consecutive ones."""
    sums = np.r_[0, ratios.cumsum()]
    return float((sums - np.minimum.accumulate(sums)).max())


@dataclass(frozen=True, eq=False)
class Appearance:
    """An unbroken part of a sighting."""

    first: int
    looks: object  # whatever tells its face from another's
    is_continued: bool  # it was being followed before `first`


@dataclass(frozen=True, eq=False)
class Sighting:
    """One face track within one scene, with a row for each frame from `first` on."""

    first: int
    scene: int
    place: int  # among the scene's tracks
    directions: Floats  # with a last column of 1 where the face is in sight
    is_moving: Flags  # as a mouth that speaks does
    frame_seconds: Floats
    boxes: Floats
    appearances: Sequence[Appearance]

    @property
    def end(self) -> int:
        return self.first + len(self.directions)

    @property
    def visible(self) -> Flags:
        return self.directions[:, -1] > 0


class _Prepared(Pairing):
    """Of embeddings that are directions already."""

    @cached_property
    def lip_directions(self) -> Floats:
        return self.lips.embeddings

    @cached_property
    def voice_directions(self) -> Floats:
        return self.voice.embeddings


@dataclass(frozen=True, eq=False)
class Survey:
    sightings: list[Sighting]
    voice: Floats  # (D + 1, steps) directions within PADDING, over a row of 1 around speech
    speech: Floats  # probability
    loudness: Floats
    seconds: float
    picture_seconds: float
    damage: str | None = None

    @property
    def frames(self) -> int:
        return -(-len(self.speech) // STEPS_PER_FRAME)

    @cached_property
    def speaking(self) -> Flags:
        return is_speech(self.speech)

    def at(self, values: Floats | Flags, steps: Integers) -> Floats:
        """One of its arrays at those steps, with zeros beyond its ends."""
        inside = (steps >= 0) & (steps < len(values))
        return np.where(inside, np.take(values, steps, mode="clip"), 0.0)

    @cached_property
    def _weights(self) -> dict[Sighting, Floats]:
        """They turn a frame's products with the voice into a log-likelihood ratio."""
        heard = self.voice[-1, PADDING:-PADDING:STEPS_PER_FRAME]
        busiest = max(int(moving_average(heard, SCENE_FRAMES | 1).argmax()) - SCENE_FRAMES // 2, 0)
        busiest = busiest if len(heard) > 2 * SCENE_FRAMES else 0
        voice = self.voice[:-1, PADDING + STEPS_PER_FRAME * busiest : -PADDING : STEPS_PER_FRAME].T
        voice = voice[: 2 * SCENE_FRAMES]
        voice = voice[voice.any(axis=1)]
        weights = {}
        for each in self.sightings:
            is_ample = min(len(voice), len(lips := each.directions[each.visible, :-1])) >= 10
            scale = USUAL_MATCH / np.sqrt(frame_variance(lips, voice)) if is_ample else 0
            own = np.r_[np.full(lips.shape[1], scale), -(USUAL_MATCH**2) / 2 * is_ample]
            weights[each] = own.astype(np.float32)
        return weights

    @cached_property
    def _spans(self) -> Integers:
        return np.array([(each.first, each.end) for each in self.sightings]).reshape(-1, 2)

    def during(self, first: int, end: int) -> Iterator[tuple[Sighting, slice, slice]]:
        """Each sighting that has some of those frames, with its own rows and their places there."""
        for row in np.flatnonzero((self._spans[:, 0] < end) & (self._spans[:, 1] > first)).tolist():
            each = self.sightings[row]
            low, high = max(first, each.first), min(end, each.end)
            yield each, slice(low - each.first, high - each.first), slice(low - first, high - first)

    def ratios(
        self, sighting: Sighting, rows: slice, lags: Integers, cells: Integers, width: int
    ) -> Floats:
        """(cells, width) log-likelihood ratios of that face speaking, at each of those rows' lags
        and the `width - 1` after it. `cells` says which sum each row goes into."""
        kernels, frames = fastest(), sighting.first + np.arange(rows.start, rows.stop)
        out = np.zeros((cells[-1] + 1, width + -width % kernels.band_columns), np.float32)
        weighted = sighting.directions[rows] * self._weights[sighting]
        kernels.band_products(
            weighted, self.voice, STEPS_PER_FRAME * frames + lags + PADDING, cells, out
        )
        return out[:, :width]

    def frame_ratios(self, sighting: Sighting, rows: slice, lags: Integers) -> Floats:
        return self.ratios(sighting, rows, lags, np.arange(len(lags)), 1)[:, 0]

    def table(self, first: int, lags: Integers, width: int, cell_frames: int) -> Floats:
        """The same of someone in view speaking, for the frames from `first` on."""
        cells = np.arange(len(lags)) // cell_frames
        odds, faces = np.zeros((cells[-1] + 1, width), np.float32), np.zeros(cells[-1] + 1, "f4")
        for each, rows, places in self.during(first, first + len(lags)):
            own, start = cells[places] - cells[places.start], cells[places.start]
            is_seen = np.bincount(own, each.visible[rows]) > 0
            ratios = self.ratios(each, rows, lags[places], own, width)
            odds[start : start + len(ratios)] += np.exp(np.minimum(ratios, 30)) * is_seen[:, None]
            faces[start : start + len(ratios)] += is_seen
        odds[faces == 0] = 1
        odds *= ((1 - _NOBODY_IN_VIEW) / np.maximum(faces, 1))[:, None]
        return np.log(odds + np.float32(_NOBODY_IN_VIEW), out=odds)

    def best_ratios(self, first: int, lags: Integers) -> Floats:
        """For each frame from `first` on, that of the face which matches best around then."""
        best, leading = np.zeros(len(lags), np.float32), np.full(len(lags), -np.inf)
        for each, rows, places in self.during(first, first + len(lags)):
            ratios = self.frame_ratios(each, rows, lags[places])
            around = np.where(each.visible[rows], moving_average(ratios, 2 * LIP_RATE + 1), -np.inf)
            best[places] = np.where(around > leading[places], ratios, best[places])
            leading[places] = np.maximum(around, leading[places])
        return best

    def pairing(self, sighting: Sighting, lags: Integers) -> tuple[Pairing, int]:
        """With the part of the voice that those lags reach, and what that adds to each lag."""
        start = STEPS_PER_FRAME * sighting.first
        low = int(np.clip(start + lags[0], 0, max(len(self.speech) - 1, 0))) // 2 * 2
        steps = np.s_[low : max(STEPS_PER_FRAME * sighting.end + int(lags[-1]), low + 1)]
        directions = np.ascontiguousarray(self.voice[:-1, PADDING:-PADDING][:, steps].T)
        count, visible = len(sighting.directions), sighting.visible
        unused = np.zeros((count, 0), np.float32)
        lips = Lips(
            sighting.directions[:, :-1],
            unused,
            unused,
            visible,
            sighting.frame_seconds,
            unused,
            visible,
        )
        return _Prepared(
            lips, Voice(directions, self.speech[steps], self.loudness[steps])
        ), start - low
