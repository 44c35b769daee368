"""The offset as pieces that cover the recording, with each step placed in a pause."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from avbio.core.arrays import Floats, Integers
from avbio.core.plain import PlainData
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE
from avbio.liveness.result import describe_offset
from avbio.liveness.synchrony import STEPS_PER_FRAME
from avbio.timeline.lines import Line
from avbio.timeline.path import Points
from avbio.timeline.survey import Survey

# In log-likelihood ratios, for full loudness: at a cut, and for each step that a cut removes. A
# cut then moves by up to about a second to find a pause.
_CUT_COST, _REMOVAL_COST = 12, 0.5


@dataclass(frozen=True, eq=False)
class Piece(PlainData):
    """A stretch of the picture over which the offset is constant, or changes steadily."""

    start: float
    end: float
    offset: float  # seconds that the sound comes after the picture, at `start`
    drift: float = 0  # seconds that it gains each second
    cause: str | None = None  # of the drift, if that is a known error of rate

    @property
    def end_offset(self) -> float:
        return self.offset + self.drift * (self.end - self.start)

    def __str__(self) -> str:
        span = f"From {self.start:.1f} to {self.end:.1f} s the sound"
        if not self.drift:
            return f"{span} is {describe_offset(self.offset)}."
        ends = " to ".join(map(describe_offset, (self.offset, self.end_offset)))
        cause = f": {self.cause}" if self.cause else ""
        return f"{span} drifts by {100 * self.drift:+.3g}%, from {ends}{cause}."


def _lags(seconds: Floats) -> Integers:
    return np.rint(seconds * VOICE_RATE).astype(np.intp)


def frame_lags(pieces: Sequence[Piece], frames: int) -> Integers:
    starts, offsets, drifts = np.transpose([(p.start, p.offset, p.drift) for p in pieces])
    times = np.arange(frames) / LIP_RATE
    own = np.searchsorted(starts, times, "right") - 1
    return _lags(offsets[own] + drifts[own] * (times - starts[own]))


def _step_time(survey: Survey, earliest: float, latest: float, before: Line, after: Line) -> float:
    """Where the first line's evidence gives way to the second's, and the sound is quiet."""
    frames = np.arange(round(earliest * LIP_RATE), round(latest * LIP_RATE) + 1)
    steps = np.arange(STEPS_PER_FRAME * frames[0], STEPS_PER_FRAME * frames[-1] + 1)
    (old_ratios, old), (new_ratios, new) = (
        (
            np.r_[
                0, survey.best_ratios(int(frames[0]), _lags(line.at(frames / LIP_RATE))).cumsum()
            ],
            steps + _lags(line.at(steps / VOICE_RATE)),
        )
        for line in (before, after)
    )
    edges = STEPS_PER_FRAME * np.r_[frames, frames[-1] + 1]
    # Where sound was lost, the picture goes on without any for that long.
    resumed, new = steps + np.maximum(old - new, 0), np.maximum(new, old)
    gain = np.interp(steps, edges, old_ratios) - np.interp(resumed, edges, new_ratios)
    at_cut = np.max([survey.at(survey.loudness, s + d) for s in (old, new) for d in (-1, 0, 1)], 0)
    sounded = np.r_[0, survey.loudness.cumsum(dtype=float)]
    removed = np.take(sounded, new, mode="clip") - np.take(sounded, old, mode="clip")
    scores = gain - _CUT_COST * at_cut - _REMOVAL_COST * removed
    return float(steps[scores.argmax()] / VOICE_RATE)


def placed(survey: Survey, points: Points, lines: Sequence[Line]) -> tuple[Piece, ...]:
    edges = [0.0]
    for before, after in pairwise(lines):
        earliest = max(points.times[before.end - 1] - 3, edges[-1] + 1 / LIP_RATE)
        latest = min(points.times[after.first] + 3, points.times[after.end - 1])
        edges.append(_step_time(survey, earliest, max(latest, earliest), before, after))
    return tuple(
        Piece(start, end, float(line.at(start)), line.slope, line.cause)
        for line, (start, end) in zip(
            lines, pairwise([*edges, survey.picture_seconds]), strict=False
        )
    )
