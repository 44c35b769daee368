"""Find faces, and centre and level them."""

import cmath
import math
from typing import NamedTuple

from avbio.core.arrays import Image
from avbio.core.opencv import cv2
from avbio.faces.cascade import detect
from avbio.faces.motion import estimate_roll
from avbio.faces.pose import FACE_PIXELS, PATCH_CENTRE, Pose, Surroundings

# The short side that a picture is scanned at, and its tilt in degrees. The first finds upright
# faces down to an eighth of the picture; the slower ones take turns while none is found.
SCANS = ((160, 0), (160, 25), (160, -25), (360, 0))
# A clear face gets 20 to 60 votes from `refine`; patterns in cloth and walls get up to 13.
SURE_VOTES = 16
# A face with fewer is dropped beside a sure one, unless that is smaller than this share of it.
RIVAL_WIDTH = 0.5


def _detect(
    image: Image, step: float, votes: int, smallest: int, largest: int
) -> list[tuple[int, Pose]]:
    """Each face with the number of windows that saw it, likeliest first."""
    ranked = sorted(detect(image, step, votes, smallest, largest), reverse=True)
    return [(n, Pose(complex(x + (w - 1) / 2, y + (h - 1) / 2), w)) for n, x, y, w, h in ranked]


def shrunk(grey: Image, short_side: int) -> tuple[Image, float]:
    """A picture for scanning, and its scale."""
    height, width = grey.shape
    # The area bound keeps a long, thin picture from costing more than a usual one.
    scale = min(1, short_side / min(height, width), 2 * short_side / math.sqrt(height * width))
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    if scale < 0.5:
        grey = cv2.resize(grey, (2 * size[0], 2 * size[1]))
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA), scale


def scan(grey: Image, short_side: int = SCANS[0][0], tilt_degrees: float = 0) -> list[Pose]:
    """Rough poses of whatever may be a face, likeliest first. `refine` confirms them."""
    (height, width), (image, scale) = grey.shape, shrunk(grey, short_side)
    size = image.shape[::-1]
    image = cv2.normalize(image, image, 0, 255, cv2.NORM_MINMAX)  # the cascade skips flat regions
    middle = complex(size[0] - 1, size[1] - 1) / 2
    if tilt_degrees:
        turn = cv2.getRotationMatrix2D((middle.real, middle.imag), tilt_degrees, 1)
        image = cv2.warpAffine(image, turn, size, borderMode=cv2.BORDER_REPLICATE)
    unit = cmath.rect(1 / scale, math.radians(tilt_degrees))
    centre = complex(width - 1, height - 1) / 2
    found = _detect(image, 1.2, 1, 20, max(size))
    return [Pose(centre + (pose.centre - middle) * unit, pose.axis * unit) for _, pose in found]


class Sighting(NamedTuple):
    """The move that centres a face in its patch (see `Pose.moved`), and how sure the cascade is."""

    shift: complex
    log_turn: complex
    votes: int


def refine(patch: Image) -> Sighting | None:
    stretched = cv2.normalize(patch, patch.copy(), 0, 255, cv2.NORM_MINMAX)
    found = _detect(stretched, 1.1, 2, round(0.72 * FACE_PIXELS), round(1.4 * FACE_PIXELS))
    if not found:
        return None
    votes, pose = found[0]
    return Sighting(
        (pose.centre - PATCH_CENTRE) / FACE_PIXELS, math.log(pose.width / FACE_PIXELS), votes
    )


def settle(grey: Image, pose: Pose, patient: bool = False) -> tuple[Pose, int] | None:
    """A rough pose centred and levelled, with the cascade's votes; None if no face is there.

    A video gives another chance in a moment. A photo does not, so `patient` keeps a face that
    only the first look saw.
    """
    surroundings = Surroundings(grey, pose, reach=1.4)
    if (first := refine(surroundings.patch(pose))) is None:
        return None
    centred = pose.moved(first.shift, first.log_turn)
    level = centred.moved(0, 1j * (estimate_roll(surroundings.patch(centred)) or 0))
    second = refine(surroundings.patch(level))
    if patient and (second is None or second.votes < first.votes / 2):
        return centred, first.votes
    return (
        None
        if second is None
        else (level.moved(second.shift / 2, second.log_turn / 2), second.votes)
    )
