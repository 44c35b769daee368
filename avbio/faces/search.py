"""Find the subject of a colour photo: a tight crop, a selfie, or a card that lies on a scanner."""

from collections.abc import Iterator

import numpy as np

from avbio.core.arrays import Image
from avbio.core.deadlines import check_deadline
from avbio.core.opencv import cv2
from avbio.faces.detection import RIVAL_WIDTH
from avbio.faces.landmarks import ALIGNED_PIXELS, Face, detect_faces, distinct, resampled

# The longer side that a photo is searched at. The next is tried while faces are few pixels wide.
_SIDES, _WIDE_ENOUGH_PIXELS = (256, 640, 1280), 40
_CLOSE_UP_SIDE, _CLOSE_UP_FACE_PIXELS = 160, 76
# An upright face in close-up nearly always passes the first. Below it, other turns are tried.
_PLAINLY_UPRIGHT, _LEAST_CONFIDENCE = 0.9, 0.8
_SMALLEST_FACE_PIXELS = 20
_MOST_FINDS = 8
_LEAST_IN_FRAME = 0.4  # of a face's width, from its centre to each edge; less is a passer-by
# A face that is smaller than the subject's, and so near that the heads overlap, stands behind it.
_BEHIND_SIZE, _BEHIND_WIDTHS = 0.8, 1.1


def close_up(rgb: Image, centre: complex, axis: complex) -> Face | None:
    """The face that is roughly there, found again upright and at the size that suits YuNet.
    `axis` runs from its left edge to its right."""
    unit, middle = axis / _CLOSE_UP_FACE_PIXELS, _CLOSE_UP_SIDE / 2 * (1 + 1j)
    origin = centre - unit * middle
    view = _with_contrast(resampled(rgb, unit, origin, _CLOSE_UP_SIDE))
    near = (f for f in detect_faces(view) if abs(f.centre - middle) < _CLOSE_UP_FACE_PIXELS / 2)
    return None if (face := next(near, None)) is None else face.moved(unit, origin)


def _with_contrast(rgb: Image) -> Image:
    """A dark or pale picture, stretched."""
    low, high = np.quantile(rgb[::4, ::4], (0.01, 0.99))
    if high - low > 128:
        return rgb
    gain = 192 / max(high - low, 24)
    return cv2.addWeighted(rgb, gain, rgb, 0, 128 - gain * (high + low) / 2)


def aligned(rgb: Image, face: Face) -> Image:
    """As SFace takes it."""
    return _with_contrast(resampled(rgb, *face.similarity(), ALIGNED_PIXELS))


def _confirmed(rgb: Image, small: Image, turns: int) -> Iterator[Face]:
    """The faces that are upright after `turns` quarter turns to the left."""
    check_deadline()
    right, bottom = small.shape[1] - 1, (small.shape[0] - 1) * 1j
    corner, scale = (0, right, right + bottom, bottom)[turns], len(rgb) / len(small)
    finds = detect_faces(np.rot90(small, turns))
    for find in sorted(finds, key=lambda each: -each.width)[:_MOST_FINDS]:
        rough = find.moved(1j**turns * scale, corner * scale)
        unit, _ = rough.similarity()
        face = close_up(rgb, rough.centre, rough.width * unit / abs(unit))
        if face and face.confidence >= _LEAST_CONFIDENCE and face.width >= _SMALLEST_FACE_PIXELS:
            yield face


def _shrunk(rgb: Image, side: int) -> Image:
    if (scale := side / max(rgb.shape)) >= 1:
        return rgb
    step = max(int(0.5 / scale), 1)  # averaging every pixel of a large scan would take longest
    size = [max(round(each * scale), 1) for each in rgb.shape[1::-1]]
    return cv2.resize(rgb[::step, ::step], size, interpolation=cv2.INTER_AREA)


def _all_faces(rgb: Image) -> list[Face]:
    faces: list[Face] = []
    for side in _SIDES:
        small = _with_contrast(_shrunk(rgb, side))
        for turns in (0, 1, 3, 2):
            faces = distinct([*faces, *_confirmed(rgb, small, turns)])
            if faces and max(faces, key=lambda each: each.width).confidence >= _PLAINLY_UPRIGHT:
                break
        widest = max((face.width for face in faces), default=0) * len(small) / len(rgb)
        if widest >= _WIDE_ENOUGH_PIXELS or len(small) == len(rgb):
            break
    return faces


def subjects(rgb: Image) -> list[Face]:
    """Every face that could be the photo's subject, largest first."""
    faces, (height, width) = _all_faces(rgb), rgb.shape[:2]

    def is_whole(face: Face) -> bool:
        x, y = face.centre.real, face.centre.imag
        return min(x, y, width - x, height - y) >= _LEAST_IN_FRAME * face.width

    faces = sorted([*filter(is_whole, faces)] or faces, key=lambda face: -face.width)
    return [face for face in faces if _is_rival(face, faces[0])]


def _is_rival(face: Face, largest: Face) -> bool:
    size, distance = face.width / largest.width, abs(face.centre - largest.centre) / largest.width
    return size >= (_BEHIND_SIZE if distance < _BEHIND_WIDTHS else RIVAL_WIDTH)
