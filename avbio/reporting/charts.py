"""The report's charts, as SVG, so that an evaluation needs no plotting library."""

import math
from collections.abc import Callable, Mapping, Sequence
from html import escape
from statistics import NormalDist

import numpy as np

from avbio.core.arrays import Floats
from avbio.evaluation.rates import det_curve

_COLOURS = "#00795c", "#c2410c", "#2563eb", "#9333ea", "#b08900", "#0e9bb5", "#db2777", "#555"
_LEFT, _TOP, _WIDTH, _HEIGHT = 58, 12, 380, 290
_DET_TICKS = 0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6
_DET_RANGE = 0.0005, 0.7
_BINS = 40

Ticks = Sequence[tuple[float, str]]  # from 0 to 1 along the axis, and the label
Line = tuple[Floats, Floats]  # x and y, from 0 to 1


def _chart(
    lines: Mapping[str, Line], ticks: tuple[Ticks, Ticks], titles: tuple[str, str], filled: bool
) -> str:
    """A DET chart has no genuine line, and skips that colour so that kinds keep theirs."""
    bottom, parts, legend = _TOP + _HEIGHT, [], []
    for share, label in ticks[0]:
        x = _LEFT + share * _WIDTH
        parts.append(f'<path class="grid" d="M{x:.1f} {_TOP}v{_HEIGHT}"/>')
        parts.append(f'<text x="{x:.1f}" y="{bottom + 16}" text-anchor="middle">{label}</text>')
    for share, label in ticks[1]:
        y = bottom - share * _HEIGHT
        parts.append(f'<path class="grid" d="M{_LEFT} {y:.1f}h{_WIDTH}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{label}</text>')
    if not filled:
        parts.append(f'<path class="diagonal" d="M{_LEFT} {bottom}l{_WIDTH} -{_HEIGHT}"/>')
    for number, (name, (xs, ys)) in enumerate(lines.items(), 0 if filled else 1):
        colour = _COLOURS[number % len(_COLOURS)]
        pixels = np.column_stack([_LEFT + xs * _WIDTH, bottom - ys * _HEIGHT]).round(1)
        points = " ".join(f"{x:g},{y:g}" for x, y in pixels.tolist())
        fill = colour if filled else "none"
        parts.append(f'<polyline points="{points}" stroke="{colour}" fill="{fill}"/>')
        legend.append(f'<span><i style="background:{colour}"></i>{escape(name)}</span>')
    return (
        f'<svg viewBox="0 0 450 {bottom + 42}" role="img" aria-label="{titles[1]}">{"".join(parts)}'
        f'<text x="{_LEFT + _WIDTH / 2}" y="{bottom + 36}" text-anchor="middle">{titles[0]}</text>'
        f'<text transform="translate(12 {_TOP + _HEIGHT / 2}) rotate(-90)" text-anchor="middle">'
        f'{titles[1]}</text></svg><div class="legend">{"".join(legend)}</div>'
    )


def _probit_position(rates: Floats) -> Floats:
    """Rates off the scale, zero among them, lie on its edge."""
    probit: Callable[[Floats], Floats] = np.vectorize(NormalDist().inv_cdf)
    low, high = probit(np.array(_DET_RANGE))
    position: Floats = (probit(np.clip(rates, *_DET_RANGE)) - low) / (high - low)
    return position


def det_chart(pairs: Mapping[str, tuple[Floats, Floats]]) -> str:
    """A curve for each (genuine, attack) pair of scores."""
    lines = {}
    for name, scores in pairs.items():
        points = np.column_stack([_probit_position(rates) for rates in det_curve(*scores)[1:]])
        pixels = (points * _WIDTH).round()
        moved = np.r_[True, (pixels[1:] != pixels[:-1]).any(axis=1)]
        lines[name] = points[moved, 0], points[moved, 1]
    labels = [f"{100 * rate:g}%" for rate in _DET_TICKS]
    ticks = list(zip(_probit_position(np.array(_DET_TICKS)).tolist(), labels, strict=True))
    return _chart(lines, (ticks, ticks), ("False ones accepted", "Genuine ones refused"), False)


def _round_ticks(low: float, high: float, suffix: str = "") -> Ticks:
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * size for size in (1, 2, 5, 10) if (high - low) / (unit * size) <= 8)
    values = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    return [((value - low) / (high - low), f"{value:g}{suffix}") for value in values.tolist()]


def histogram_chart(kinds: Mapping[str, Floats]) -> str:
    """The genuine scores come first. The outermost bins hold the rare scores beyond them."""
    judged = {name: scores[scores > -np.inf] for name, scores in kinds.items()}
    ends = [np.quantile(each, [0.005, 0.995]) for each in judged.values() if len(each)] or [
        np.zeros(2)
    ]
    edges = np.linspace(np.min(ends) - 0.5, np.max(ends) + 0.5, _BINS + 1)
    percents = {
        name: 100 * np.histogram(each.clip(edges[0], edges[-1]), edges)[0] / len(kinds[name])
        for name, each in judged.items()
    }
    top = max(1.05 * max(each.max() for each in percents.values()), 1)
    xs = np.linspace(0, 1, _BINS + 1).repeat(2)
    lines = {name: (xs, np.r_[0, each.repeat(2) / top, 0]) for name, each in percents.items()}
    ticks = _round_ticks(edges[0], edges[-1]), _round_ticks(0, top, "%")
    return _chart(lines, ticks, ("Score", "Share of trials"), True)
