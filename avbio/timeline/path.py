"""The likeliest offset at each moment: a rough guide, then Viterbi in a band around it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from avbio._native import fastest
from avbio.core.arrays import Floats, Integers
from avbio.core.deadlines import check_deadline
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE
from avbio.liveness.synchrony import STEPS_PER_FRAME, peak_seconds
from avbio.timeline.survey import Survey, best_run

_CELL_FRAMES, _CHUNK_FRAMES = 10, 8 * LIP_RATE
_NEAR_STEPS = 2 * VOICE_RATE
# Seconds of lag a second. Over a chunk, any drift up to that of 44.1 against 48 kHz stays within a
# step of one of these.
_DRIFTS, _FAR_DRIFTS = np.arange(-9, 10) / 100, (0, -0.04, 0.04)
# All of these are log-likelihood ratios. A chunk's must outweigh the thousands of lines that were
# tried, and a jump must outweigh its hundreds of lags and its being rare.
_ANCHOR_RATIO, _CHANGE_COST = 12, 3
_SLIP_COST, _JUMP_COST = 3.0, 14.0
# Chance gives the best path through a dub of 15 s the first of these about once in 5,000, and the
# second once in 100. Each is raised for a longer recording, which has more chances.
_SURE_RATIO, _FURTHER_RATIO, _RISE_BY_LENGTH = 34, 24, 3
_POINT_RATIO = 3
_POINT_CELLS, _PEAK_STEPS = 5, 3


class _Anchor(NamedTuple):
    frame: float
    lag: float
    drift: float

    def lags(self, frames: Floats | Integers) -> Floats:
        lags: Floats = self.lag + self.drift * STEPS_PER_FRAME * (frames - self.frame)
        return lags


@dataclass(frozen=True, eq=False)
class Points:
    """Offsets that were measured along the path, each over about two seconds."""

    times: Floats
    offsets: Floats
    ratios: Floats


def _best_anchor(
    survey: Survey, frames: Integers, guesses: list[_Anchor], reach: int
) -> _Anchor | None:
    """The first guess is that nothing has changed."""
    found, middle = [], float(frames.mean())
    for number, guess in enumerate(guesses):
        lowest = np.rint(guess.lags(frames)).astype(np.intp) - reach
        sums = survey.table(int(frames[0]), lowest, 2 * reach + 1, _CELL_FRAMES).sum(axis=0)
        lag = float(guess.lags(np.array(middle))) + int(sums.argmax()) - reach
        found.append((sums.max() - _CHANGE_COST * bool(number), _Anchor(middle, lag, guess.drift)))
    ratio, anchor = max(found)
    return anchor if ratio >= _ANCHOR_RATIO + np.log(max(reach / _NEAR_STEPS, 1)) else None


def _anchors(survey: Survey, reach: int) -> list[_Anchor]:
    """Each chunk is looked for within `reach` of where the last one leads, so a drift can be
    followed however far it goes."""
    known = [_Anchor(0, 0, 0)]
    for frames in np.array_split(np.arange(survey.frames), -(-survey.frames // _CHUNK_FRAMES)):
        check_deadline()
        if not any(survey.during(int(frames[0]), int(frames[-1]) + 1)):
            continue
        last = known[-1]
        # The earlier ones are the way back from an anchor that was false.
        usual = [last, *(last._replace(drift=each) for each in _DRIFTS), *known[-2:-1], known[0]]
        anchor = _best_anchor(survey, frames, list(dict.fromkeys(usual)), min(reach, _NEAR_STEPS))
        if anchor is None and reach > _NEAR_STEPS:
            far = [last._replace(drift=each) for each in (last.drift, *_FAR_DRIFTS)]
            anchor = _best_anchor(survey, frames, list(dict.fromkeys(far)), reach)
        known += [anchor] if anchor else []
    return known[1:]


def _guide(anchors: list[_Anchor], frames: Integers) -> tuple[Floats, Floats, int]:
    """For each frame, a lag and how far the drift alone has come; and the largest step."""
    times, lags, drifts = np.transpose(anchors)
    guide = np.interp(frames, times, lags)
    for anchor, beyond in ((anchors[0], frames < times[0]), (anchors[-1], frames > times[-1])):
        guide[beyond] = anchor.lags(frames[beyond])
    steps = [abs(later.lag - each.lags(np.array(later.frame))) for each, later in pairwise(anchors)]
    drifted = STEPS_PER_FRAME * np.interp(frames, times, drifts).cumsum()
    return guide, drifted, int(max(steps, default=0))


def _points(table: Floats, path: Integers, lags: Floats, first: int) -> list[tuple[float, ...]]:
    """Of a stretch without a jump, which begins at cell `first`."""
    around = (path[:, None] + np.arange(-_PEAK_STEPS, _PEAK_STEPS + 1)).clip(0, table.shape[1] - 1)
    aligned = np.take_along_axis(table, around, axis=1)
    found: list[tuple[float, ...]] = []
    for cells in np.array_split(np.arange(len(path)), -(-len(path) // _POINT_CELLS)):
        curve = aligned[cells].sum(axis=0)
        if curve.max() >= _POINT_RATIO:
            weights = aligned[cells, curve.argmax()].clip(0)
            late = peak_seconds(np.arange(len(curve)) - _PEAK_STEPS, curve, int(curve.argmax()))
            cell, lag = np.average([cells, lags[cells]], axis=1, weights=weights)
            seconds = ((first + cell + 0.5) * _CELL_FRAMES - 0.5) / LIP_RATE
            found.append((seconds, lag / VOICE_RATE + late, float(curve.max())))
    return found


def _believed(gains: Floats, spans: list[tuple[int, int]], seconds: float) -> list[tuple[int, int]]:
    """Of the stretches between jumps. Once the lips are known to be the voice's, less will do."""
    ratios = np.array([best_run(gains[first:end]) for first, end in spans])
    ratios -= _RISE_BY_LENGTH * np.log(max(seconds / 15, 1))
    is_further = ratios >= _FURTHER_RATIO
    is_sure = ratios.max() >= _SURE_RATIO or is_further.sum() > 1
    return [span for span, flag in zip(spans, is_further, strict=True) if flag and is_sure]


def measured_points(survey: Survey, reach: int) -> Points:
    found: list[tuple[float, ...]] = []
    if anchors := _anchors(survey, reach):
        frames = np.arange(survey.frames + -survey.frames % _CELL_FRAMES)
        guide, drifted, step = _guide(anchors, frames)
        half = max(min(reach, _NEAR_STEPS), step + VOICE_RATE // 2)
        # Within a cell the band follows the drift alone, though the guide be on its way to a step.
        middles = frames[_CELL_FRAMES // 2 :: _CELL_FRAMES]
        bases = np.rint(guide - drifted).astype(np.intp)[middles] - half
        lowest = bases.repeat(_CELL_FRAMES) + np.rint(drifted).astype(np.intp)
        table = survey.table(0, lowest, 2 * half + 1, _CELL_FRAMES)
        shifts, path = np.diff(bases, prepend=bases[0]), np.empty(len(table), np.intp)
        fastest().sliding_viterbi(table, shifts, _SLIP_COST, _JUMP_COST, path)
        moves, lags = np.abs(np.diff(path + bases)), lowest.reshape(-1, _CELL_FRAMES).mean(1) + path
        gains = table[np.arange(len(path)), path] - _SLIP_COST * np.r_[False, moves == 1]
        edges = [0, *(np.flatnonzero(moves > 1) + 1).tolist(), len(path)]
        for first, end in _believed(gains, list(pairwise(edges)), survey.seconds):
            found += _points(table[first:end], path[first:end], lags[first:end], first)
    return Points(*np.reshape(found, (-1, 3)).T)
