"""avbio's own small face detector, for the faces that the cascade misses: cut by the frame, turned,
blurred or partly covered. It also says how well a face can be seen."""

from functools import cache
from typing import NamedTuple

import numpy as np

from avbio.core.arrays import Floats, Image
from avbio.core.opencv import cv2
from avbio.faces.pose import Pose
from avbio.weights.bundled import DATA
from avbio.weights.network import Network

FACE_PIXELS = 36  # it finds faces from two thirds of this to one and a half times
CELL_PIXELS = 8
# The columns of its output, which has a row for each cell.
FACE, X, Y, LOG_SIZE, ROLL, YAW, COVERED = range(7)
_CONTRAST_PIXELS = 25
BORDER = 2 * CELL_PIXELS  # around a picture, since a face may fill it
_SAME_FACE_CELLS = 1.2
_LEAST_LOG_ODDS, _FURTHEST_WIDTHS = -6, 0.35  # of a face that is looked for in the middle


class Look(NamedTuple):
    pose: Pose
    log_odds: float  # that it is a face
    yaw_degrees: float  # to either side
    covered_log_odds: float  # that something hides the mouth


@cache
def _network() -> Network:
    return Network((DATA / "face-locator.onnx").read_bytes())


def even_contrast(image: Image) -> Floats:
    """The network's input."""
    window, values = (_CONTRAST_PIXELS,) * 2, image.astype(np.float32)
    values -= cv2.blur(values, window)
    even: Floats = values / np.sqrt(cv2.blur(values * values, window) + 6)
    return even


def locate(image: Image, least_log_odds: float) -> list[Look]:
    """The roughly upright faces of about FACE_PIXELS, likeliest first."""
    cells = _network()(even_contrast(image)).astype(float)
    rows, columns = np.nonzero(cells[..., FACE] >= least_log_odds)
    found = cells[rows, columns]
    centres = (columns + found[:, X] + 1j * (rows + found[:, Y])) * CELL_PIXELS
    looks = []
    while len(found):
        best = found[:, FACE].argmax()
        same = np.abs(centres - centres[best]) < _SAME_FACE_CELLS * CELL_PIXELS
        weights = np.exp((found[same, FACE] - found[best, FACE]) / 2)
        mean = np.average(found[same], axis=0, weights=weights)
        axis = FACE_PIXELS * np.exp(complex(mean[LOG_SIZE], mean[ROLL]))
        pose = Pose(complex(np.average(centres[same], weights=weights)), complex(axis))
        looks.append(Look(pose, found[best, FACE], float(np.degrees(mean[YAW])), mean[COVERED]))
        found, centres = found[~same], centres[~same]
    return looks


def look_at_middle(image: Image, face_pixels: float) -> Look | None:
    """At the face of about that width in the middle of a square image. Its pose is in those
    widths, from the middle."""
    side = round(len(image) * FACE_PIXELS / face_pixels)
    unit, middle = len(image) / side / face_pixels, (side - 1) / 2 * (1 + 1j)
    for look in locate(
        cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA), _LEAST_LOG_ODDS
    ):
        pose = Pose((look.pose.centre - middle) * unit, look.pose.axis * unit)
        if abs(pose.centre) < _FURTHEST_WIDTHS:
            return look._replace(pose=pose)
    return None
