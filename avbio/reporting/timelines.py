"""Pictures over a recording's time: its offset, and who speaks."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from matplotlib.ticker import FuncFormatter, MaxNLocator

from avbio.core.arrays import Floats, Image
from avbio.reporting.figures import BAD, FAINT, GOOD, INK, add_title, note, panel

_BANDS = {
    "itu-acceptable": ("ITU-R BT.1359: acceptable", "#fbf0cf"),
    "itu-detectable": ("ITU-R BT.1359: not noticed", "#dcefe4"),
    "ebu-r37": ("EBU R37", "#a9d9bf"),
}
_LINEAR_MILLISECONDS = 200  # beyond which a large offset is drawn on a logarithmic scale
_MOST_ROWS = 12


def _time_axis(axes: Axes, seconds: float) -> None:
    axes.set(xlim=(0, max(seconds, 1)), xlabel="Minutes and seconds")
    axes.xaxis.set_major_locator(MaxNLocator(10, steps=[1, 1.5, 3, 6, 10], integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda s, _: f"{s // 60:.0f}:{s % 60:02.0f}"))


def offset_chart(
    title: str,
    message: str,
    lines: Sequence[tuple[float, float, float, float]],
    measured: Floats | None,
    doubts: Sequence[tuple[float, float]],
    tolerances: Mapping[str, tuple[float, float]],
) -> Figure:
    """Each line has its start, its end and its offsets there, in seconds."""
    figure = Figure((10, 5.6), dpi=110, facecolor="white")
    figure.text(0.09, 0.945, "The offset over time", fontsize=15, weight="bold", color=INK)
    text = textwrap.fill(message, 115, max_lines=3, placeholder=" …")
    figure.text(0.09, 0.92, text, color=INK, va="top")
    add_title(figure, title)
    axes = panel(figure, (0.09, 0.17, 0.88, 0.63), "")
    if not lines:
        note(axes, "No offset was found")
        axes.set_xticks([])
        return figure
    for name, (label, colour) in _BANDS.items():
        axes.axhspan(*(1000 * each for each in tolerances[name]), color=colour, lw=0, label=label)
    for number, span in enumerate(doubts):
        axes.axvspan(*span, color=BAD, alpha=0.15, lw=0, label=None if number else "Not shown")
    if measured is not None:
        axes.plot(
            measured[:, 0], 1000 * measured[:, 1], ".", color="#7b8494", ms=4, label="Measured"
        )
    for number, (start, end, first, last) in enumerate(lines):
        times, offsets = np.linspace(start, end), 1000 * np.linspace(first, last)
        axes.plot(times, offsets, color=INK, label=None if number else "Fitted")
    if max(abs(each) for line in lines for each in line[2:]) > 2:  # the bands would be a hairline
        axes.set_yscale("symlog", linthresh=_LINEAR_MILLISECONDS)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.set_title(
            f"Beyond {_LINEAR_MILLISECONDS} ms the scale is logarithmic", size=9, loc="right"
        )
    axes.set_ylabel("Milliseconds that the sound is late")
    _time_axis(axes, lines[-1][1])
    figure.legend(loc="lower center", ncols=6, frameon=False, fontsize=9)
    return figure


def turns_chart(
    title: str,
    turns: Sequence[tuple[str, float, float]],
    faces: Mapping[str, Image],
    seconds: float,
) -> Figure:
    """Each turn has its speaker's label, its start and its end."""
    bars = defaultdict(list)
    for label, start, end in turns:
        bars[label].append((start, end - start))
    totals = {label: sum(length for _, length in own) for label, own in bars.items()}
    for label in sorted(totals, key=lambda each: -totals[each])[_MOST_ROWS:]:
        bars["Others"] += bars.pop(label)
    height = 1.4 + 0.65 * max(len(bars), 1)
    figure = Figure((10, height), dpi=110, facecolor="white")
    figure.text(0.03, 1 - 0.35 / height, "Who speaks when", fontsize=15, weight="bold", color=INK)
    add_title(figure, title, 1 - 0.35 / height)
    axes = panel(figure, (0.17, 0.65 / height, 0.8, 1 - 1.25 / height), "")
    for row, (label, own) in enumerate(bars.items()):
        axes.broken_barh([(0, seconds)], (row - 0.3, 0.6), color=FAINT)
        axes.broken_barh(own, (row - 0.3, 0.6), color=GOOD if label in faces else "#7b8494")
        if label in faces:
            face = OffsetImage(faces[label], zoom=0.7, cmap="gray")
            place = axes.get_yaxis_transform()
            axes.add_artist(AnnotationBbox(face, (-0.16, row), xycoords=place, frameon=False))
    labels = [f"{label}\n{sum(length for _, length in own):.0f} s" for label, own in bars.items()]
    axes.set(yticks=range(len(bars)), yticklabels=labels, ylim=(max(len(bars), 1) - 0.5, -0.5))
    _time_axis(axes, seconds)
    if not bars:
        note(axes, "No speech was heard")
    return figure
