"""One picture of a liveness result, for someone who has not read the papers."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avbio.reporting.figures import BAD, FAINT, GOOD, INK, UNSURE, add_title, note, panel
from avbio.reporting.preview import Grounds, Preview

_COLOURS = {"live": GOOD, "spoof": BAD, "undecided": UNSURE}
_CHANCE = 2.6  # unrelated lips and sound stay within this 19 times in 20


def _mouths(axes: Axes, preview: Preview) -> None:
    width = preview.seconds / len(preview.mouths)
    for place, mouth in enumerate(preview.mouths):
        if mouth is None:
            axes.text((place + 0.5) * width, 0.5, "no\nface", ha="center", va="center", fontsize=8)
        else:
            extent = (place + 0.03) * width, (place + 0.97) * width, 0, 1
            axes.imshow(mouth, "gray", aspect="auto", extent=extent, interpolation="bicubic")
    axes.set(xlim=(0, preview.seconds), ylim=(0, 1), xticks=[], yticks=[], frame_on=False)


def _sound(axes: Axes, grounds: Grounds, preview: Preview) -> None:
    level = preview.outline / max(preview.outline.max(), 1e-6)
    times = (np.arange(len(level)) + 0.5) * preview.seconds / len(level)
    axes.fill_between(times, -level, level, color="#aab1bd", linewidth=0.4)
    if len(grounds.times):
        spoken = level * np.interp(times, grounds.times, grounds.speaking).round()
        axes.fill_between(times, -spoken, spoken, color=INK, linewidth=0)
    axes.set(xlim=(0, preview.seconds), ylim=(-1.05, 1.05), xticks=[], yticks=[], frame_on=False)


def _over_time(axes: Axes, grounds: Grounds, preview: Preview) -> None:
    axes.set(xlim=(0, preview.seconds), xlabel="Seconds")
    if not len(grounds.times):
        note(axes, "Not measured: there was too little to judge")
        return
    # The classic model has no offsets, and its ratios have no fixed scale.
    chance = _CHANCE if len(grounds.offsets) else 0
    times, match = grounds.times, grounds.match
    speaking = grounds.speaking & grounds.in_sight
    if chance:
        axes.axhspan(-chance, chance, color=FAINT, label="What unrelated sound gives")
    for where, colour, label in (
        (speaking & (match > chance), GOOD, "Speech that matches"),
        (speaking & (match <= chance), BAD, "Speech with no clear match"),
    ):
        axes.fill_between(
            times, 0, match, where.tolist(), color=colour, alpha=0.6, lw=0, label=label
        )
    axes.plot(times, np.where(grounds.in_sight, match, np.nan), color=INK, linewidth=1.2)
    axes.set_ylabel("Match")
    if chance:
        axes.set_ylim(top=max(axes.get_ylim()[1], 2.5 * chance))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3, frameon=False, fontsize=8)


def _over_offsets(axes: Axes, grounds: Grounds) -> None:
    if not len(grounds.offsets):
        axes.set_xticks([])
        note(axes, "Not measured")
        return
    axes.axhspan(-_CHANCE, _CHANCE, color=FAINT)
    axes.axvspan(
        *grounds.usual_offsets, color="#3b82f6", alpha=0.13, lw=0, label="Usual for a device"
    )
    axes.plot(grounds.offsets, grounds.offset_match, color=INK, linewidth=1.2)
    if grounds.offset is not None:
        peak = np.interp(grounds.offset, grounds.offsets, grounds.offset_match)
        label = f"Best: sound {grounds.offset_in_words}"
        axes.plot(grounds.offset, peak, "o", color=_COLOURS[grounds.verdict], label=label)
    axes.set(xlabel="Seconds that the sound is early (-) or late (+)", ylabel="Match")
    axes.margins(x=0)
    axes.set_ylim(top=max(1.2 * grounds.offset_match.max(), 4 * _CHANCE))
    axes.legend(loc="upper left", frameon=False, fontsize=8)


def _score(axes: Axes, grounds: Grounds) -> None:
    axes.spines["left"].set_visible(False)
    if grounds.score is None:
        axes.set_xticks([])
        note(axes, "No score")
        return
    middle = grounds.threshold
    reach = max(1.35 * abs(grounds.score - middle), 5)
    for side, colour, word in ((-1, BAD, "not live"), (1, GOOD, "live")):
        axes.axvspan(middle, middle + side * reach, color=colour, alpha=0.12, lw=0)
        axes.text(middle + side * reach / 2, 0.86, word, ha="center", color=colour, weight="bold")
    axes.plot(grounds.score, 0.35, "o", markersize=12, color=_COLOURS[grounds.verdict])
    axes.text(grounds.score, 0.5, f"{grounds.score:.1f}", ha="center", color=INK, weight="bold")
    axes.set(xlim=(middle - reach, middle + reach), ylim=(0, 1), yticks=[])
    axes.set_xlabel(f'"Live" needs {middle:.1f} or more')


def explanation(grounds: Grounds, preview: Preview, title: str = "") -> Figure:
    """A figure of its own: pyplot's state and backend are left alone."""
    figure, colour = Figure((10, 7.6), dpi=110, facecolor="white"), _COLOURS[grounds.verdict]
    figure.text(0.07, 0.945, grounds.verdict.upper(), fontsize=22, weight="bold", color=colour)
    message = textwrap.fill(grounds.message, 110)
    add_title(figure, title)
    figure.text(0.07, 0.925, message, fontsize=11, color=INK, va="top")
    faces = grounds.faces
    whose = f"The mouth that was judged, of {faces} faces" if faces > 1 else "The mouth"
    _mouths(panel(figure, (0.07, 0.765, 0.9, 0.068), whose), preview)
    heard = "The sound (dark where it is speech)" if len(grounds.times) else "The sound"
    _sound(panel(figure, (0.07, 0.63, 0.9, 0.085), heard), grounds, preview)
    _over_time(
        panel(figure, (0.07, 0.39, 0.9, 0.19), "Do the lips follow the voice?"), grounds, preview
    )
    shifted = "If the sound is shifted: a real speaker gives one sharp peak"
    _over_offsets(panel(figure, (0.07, 0.075, 0.58, 0.2), shifted), grounds)
    _score(panel(figure, (0.7, 0.075, 0.27, 0.2), "The score, with all checks"), grounds)
    return figure
