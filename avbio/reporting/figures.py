"""What the pictures of single results share."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from avbio.core.files import StrPath, replacing
from avbio.reporting.formats import check_picture

GOOD, BAD, UNSURE, INK, FAINT = "#00795c", "#c2410c", "#8a6d00", "#27303f", "#e3e6eb"


def panel(figure: Figure, box: tuple[float, float, float, float], title: str) -> Axes:
    axes = figure.add_axes(box)
    axes.set_title(title, loc="left", fontsize=11, color=INK)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def note(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center", color="#667")
    axes.set_yticks([])


def add_title(figure: Figure, title: str, height: float = 0.95) -> None:
    """A caller's text, which stays text."""
    drawable = get_font(findfont(FontProperties())).get_charmap()
    title = "".join(each if ord(each) in drawable else "?" for each in title)
    name = title if len(title) <= 70 else f"{title[:34]}…{title[-34:]}"
    figure.text(0.97, height, name, ha="right", color="#667", parse_math=False, usetex=False)


def save(figure: Figure, path: StrPath) -> None:
    check_picture(path)
    with replacing(path) as scratch:
        figure.savefig(scratch)
