"""Describe measured offsets by the fewest straight lines that fit them."""

from dataclasses import dataclass, replace

import numpy as np

from avbio.core.arrays import Floats
from avbio.timeline.path import Points

# Seconds: a sure point's scatter; and how far a line may lie from what it replaces. Each speaker's
# lips lead the voice a little differently, which is no fault. A slope gets less room, or it could
# stand in for a step.
_SCATTER, _LEVEL_TOLERANCE, _SLOPE_TOLERANCE = 0.02, 0.04, 0.025
_SURE_RATIO = 10
_LINE_COST, _SLOPE_COST = 12, 8  # in squared scatters
_LEAST_SLOPE_POINTS = 3

_FRAME_RATES = {"23.976": 24000 / 1001, "24": 24, "25": 25}
# Seconds of sound for each second of picture.
_KNOWN_RATES = {
    **{
        f"sound for {sound} frames a second under a picture at {picture}": rate / sound_rate
        for sound, sound_rate in _FRAME_RATES.items()
        for picture, rate in _FRAME_RATES.items()
        if {sound, picture} != {"23.976", "24"} and sound != picture
    },
    "sound for 23.976 or 29.97 frames a second under a picture at 24 or 30": 1001 / 1000,
    "sound for 24 or 30 frames a second under a picture at 23.976 or 29.97": 1000 / 1001,
    "sound of 48 kHz played at 44.1": 48 / 44.1,
    "sound of 44.1 kHz played at 48": 44.1 / 48,
}


@dataclass(frozen=True)
class Line:
    first: int  # its points, up to `end`
    end: int
    time: float  # their middle, and the offset then
    offset: float
    slope: float = 0
    cause: str | None = None

    def at(self, times: Floats | float) -> Floats:
        return np.asarray(self.offset + self.slope * (times - self.time))


class _Sums:
    """Weighted least squares over any run of the points, each in constant time."""

    def __init__(self, points: Points) -> None:
        self.times = times = points.times
        weights = np.minimum(points.ratios / _SURE_RATIO, 1) / _SCATTER**2
        terms = [
            times**0,
            times,
            points.offsets,
            times**2,
            times * points.offsets,
            points.offsets**2,
        ]
        self._running = np.pad(np.cumsum(weights * terms, axis=1), ((0, 0), (1, 0)))

    def fits(self, firsts: slice, end: int) -> tuple[Floats, ...]:
        """The middles, levels and slopes, and the squared errors without and with the slopes."""
        total, x, y, xx, xy, yy = self._running[:, end, None] - self._running[:, firsts]
        spread, joint, level_error = xx - x * x / total, xy - x * y / total, yy - y * y / total
        has_slope = np.arange(end)[firsts] <= end - _LEAST_SLOPE_POINTS
        slopes = has_slope * joint / np.maximum(spread, 1e-9)
        return x / total, y / total, slopes, level_error, level_error - slopes * joint

    def line(self, first: int, end: int, is_sloped: bool) -> Line:
        time, offset, slope, *_ = (
            float(each[0]) for each in self.fits(slice(first, first + 1), end)
        )
        return Line(first, end, time, offset, slope * is_sloped)


def _least_squares(sums: _Sums) -> list[Line]:
    """The cut into lines that has the least error and cost, by dynamic programming."""
    costs, choices = np.zeros(len(sums.times) + 1), []
    for end in range(1, len(costs)):
        *_, level_errors, slope_errors = sums.fits(slice(end), end)
        totals = costs[:end] + np.array([level_errors, slope_errors + _SLOPE_COST])
        choices.append(divmod(int(totals.argmin()), end))
        costs[end] = totals.min() + _LINE_COST
    lines, end = [], len(choices)
    while end:
        is_sloped, first = choices[end - 1]
        lines.append(sums.line(first, end, bool(is_sloped)))
        end = first
    return lines[::-1]


def _miss(sums: _Sums, line: Line, parts: list[Line]) -> float:
    """How far it lies from them, in tolerances."""
    ends = (sums.times[[each.first, each.end - 1]] for each in parts)
    furthest = max(
        np.abs(line.at(t) - each.at(t)).max() for each, t in zip(parts, ends, strict=True)
    )
    return float(furthest / (_SLOPE_TOLERANCE if line.slope else _LEVEL_TOLERANCE))


def _simplest(sums: _Sums, parts: list[Line]) -> tuple[float, Line]:
    """One line for them, level if that will do, and its miss."""
    for is_sloped in (False, True):
        line = sums.line(parts[0].first, parts[-1].end, is_sloped)
        if (miss := _miss(sums, line, parts)) <= 1:
            break
    return miss, line


def _named(sums: _Sums, line: Line) -> Line:
    """A known rate takes the measured one's place, if just one fits."""
    rivals = (replace(line, slope=rate - 1, cause=name) for name, rate in _KNOWN_RATES.items())
    fitting = [each for each in rivals if line.slope and _miss(sums, each, [line]) <= 1]
    if len(fitting) == 1:
        return fitting[0]
    return replace(line, cause=", or ".join(str(each.cause) for each in fitting) or None)


def fewest_lines(points: Points) -> list[Line]:
    sums = _Sums(points)
    if not (parts := _least_squares(sums)):
        return []
    # The least count of lines that stand for the first n parts, its summed miss, and the lines.
    best: list[tuple[int, float, list[Line]]] = [(0, 0, [])]
    for end in range(1, len(parts) + 1):
        options = []
        for first in range(end - 1, -1, -1):
            miss, line = _simplest(sums, parts[first:end])
            if miss <= 1:
                options.append((best[first][0] + 1, best[first][1] + miss, [*best[first][2], line]))
            elif miss > 4:  # taking in more can hardly mend that
                break
        best.append(min(options, key=lambda each: each[:2]))
    return [_named(sums, line) for line in best[-1][2]]
