"""The report's charts as points, which a template draws in SVG, so that
an evaluation needs no plotting library."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from avbio.core.arrays import Floats

_DET_TICKS = 0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6
_DET_RANGE = 0.0005, 0.7
_DET_STEPS = 380  # a curve keeps a point for each of these that it crosses
_BINS = 40

Ticks = Sequence[tuple[float, str]]  # from 0 to 1 along the axis, and the label


@dataclass(frozen=True)
class Chart:
    lines: Mapping[str, list[list[float]]]  # each point's x and y, from 0 to 1
    x_ticks: Ticks
    y_ticks: Ticks
    x_title: str
    y_title: str
    is_histogram: bool = False
    marks: Ticks = ()  # upright lines


def _probit_position(rates: Floats) -> Floats:
    """Rates off the scale, zero among them, lie on its edge."""
    probit: Callable[[Floats], Floats] = np.vectorize(NormalDist().inv_cdf)
    low, high = probit(np.array(_DET_RANGE))
    position: Floats = (probit(np.clip(rates, *_DET_RANGE)) - low) / (high - low)
    return position


def det_chart(curves: Mapping[str, tuple[Floats, Floats]]) -> Chart:
    """From each curve's false-accept and false-reject rates."""
    lines = {}
    for name, curve in curves.items():
        points = np.column_stack([_probit_position(rates) for rates in curve])
        steps = (points * _DET_STEPS).round()
        lines[name] = points[np.r_[True, (steps[1:] != steps[:-1]).any(axis=1)]].tolist()
    labels = [f"{100 * rate:g}%" for rate in _DET_TICKS]
    ticks = list(zip(_probit_position(np.array(_DET_TICKS)).tolist(), labels, strict=True))
    return Chart(lines, ticks, ticks, "False ones accepted", "Genuine ones refused")


def _round_ticks(low: float, high: float, suffix: str = "") -> Ticks:
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * size for size in (1, 2, 5, 10) if (high - low) / (unit * size) <= 8)
    values = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    return [((value - low) / (high - low), f"{value:g}{suffix}") for value in values.tolist()]


def histogram_chart(kinds: Mapping[str, Floats], threshold: float | None = None) -> Chart:
    """The genuine scores come first. The outermost bins hold the rare scores beyond them."""
    judged = {name: scores[scores > -np.inf] for name, scores in kinds.items()}
    ends = [np.quantile(each, [0.005, 0.995]) for each in judged.values() if len(each)] or [
        np.zeros(2)
    ]
    ends += [] if threshold is None else [np.full(2, threshold)]
    edges = np.linspace(np.min(ends) - 0.5, np.max(ends) + 0.5, _BINS + 1)
    percents = {
        name: 100 * np.histogram(each.clip(edges[0], edges[-1]), edges)[0] / len(kinds[name])
        for name, each in judged.items()
    }
    top = max(1.05 * max(each.max() for each in percents.values()), 1)
    xs = np.linspace(0, 1, _BINS + 1).repeat(2)
    lines = {
        name: np.c_[xs, np.r_[0, each.repeat(2) / top, 0]].tolist()
        for name, each in percents.items()
    }
    ticks = _round_ticks(edges[0], edges[-1]), _round_ticks(0, top, "%")
    marks = [] if threshold is None else [((threshold - edges[0]) / np.ptp(edges), "threshold")]
    return Chart(lines, *ticks, "Score", "Share of trials", True, marks)
