"""Upright portraits of the faces in a still picture, however tightly it is cropped."""

import cmath
import threading
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from avbio.core.arrays import Image
from avbio.core.opencv import cv2
from avbio.faces.cascade import cascade_path
from avbio.faces.detection import RIVAL_WIDTH, SCANS, SURE_VOTES, scan, settle
from avbio.faces.pose import PORTRAIT_FACE_PIXELS, PORTRAIT_PIXELS, Pose, portrait, warped

_LEAST_VOTES = 4  # so many places are tried that noise sometimes gets fewer
_DOUBTLESS_VOTES = 14  # leaves and machines get up to 12
_EYES = "haarcascade_eye.xml"
_loaded = threading.local()  # OpenCV's classifier serves one thread at a time
# Where the cascade's box puts the eyes, in face widths from its centre.
_USUAL_EYES = np.array([-0.195 - 0.11j, 0.195 - 0.11j])
_EYE_REACH = 0.09
REGISTERED_SHAPE = (160, 128)
_REGISTERED_EYES = np.array([40.5 + 70j, 86.5 + 70j])


def _evenly_lit(grey: Image) -> Image:
    height, width = grey.shape
    small = cv2.resize(
        grey,
        (32, max(32 * height // width, 1) if height < 8 * width else 256),
        interpolation=cv2.INTER_AREA,
    )
    light = cv2.resize(cv2.GaussianBlur(small, (0, 0), 5), (width, height))
    return cv2.divide(grey, cv2.max(light, np.full_like(light, 8)), scale=110)


def _tight_guesses(grey: Image) -> Iterator[Pose]:
    """Where the face would be if it filled the picture."""
    height, width = grey.shape
    for turn in (0, 0.2, -0.2):
        for across in (0.5, 0.4, 0.6):
            yield Pose(
                complex(across * width, 0.56 * height), cmath.rect(0.85 * min(height, width), turn)
            )


def _searches(grey: Image) -> Iterator[tuple[Image, list[Pose]]]:
    """Rough poses, from the cheapest way of finding them to the most patient."""
    guesses = list(_tight_guesses(grey))
    yield grey, scan(grey) + guesses[:1]
    lit = _evenly_lit(grey)
    yield lit, scan(lit) + guesses
    yield grey, guesses + [pose for size, tilt in SCANS[1:] for pose in scan(grey, size, tilt)]


def find_faces(grey: Image, least_votes: int = _LEAST_VOTES) -> list[Pose]:
    """Every face that could be the picture's subject, surest first."""
    found: list[tuple[Pose, int]] = []
    for image, poses in _searches(grey):
        settled = (settle(image, pose, patient=True) for pose in poses)
        found += [each for each in settled if each and each[1] >= least_votes]
        if any(votes >= SURE_VOTES for _, votes in found):
            break
    faces: list[Pose] = []
    for pose, votes in sorted(found, key=lambda each: -each[1]):
        rivalled = any(other.width >= RIVAL_WIDTH * pose.width for other in faces)
        if not any(pose.overlaps(other) for other in faces) and (
            votes >= SURE_VOTES or not rivalled
        ):
            faces.append(pose)
    # Passers-by and pictures on the wall are far smaller than the subject.
    return [
        pose for pose in faces if pose.width >= RIVAL_WIDTH * max(other.width for other in faces)
    ]


def find_portraits(grey: Image, doubtless: bool = False) -> list[Image]:
    least_votes = _DOUBTLESS_VOTES if doubtless else _LEAST_VOTES
    return [portrait(grey, pose) for pose in find_faces(grey, least_votes)]


def eyes(image: Image) -> NDArray[np.complex128]:
    """A portrait's two eyes, as x + iy. Where the cascade does not see both, their usual places."""
    usual = _USUAL_EYES * PORTRAIT_FACE_PIXELS + (PORTRAIT_PIXELS - 1) / 2 * (1 + 1j)
    if not hasattr(_loaded, "eyes"):
        path = cascade_path(_EYES)
        _loaded.eyes = cv2.CascadeClassifier(path)
    seen = _loaded.eyes.detectMultiScale(image[40:100, 30:130], 1.05, 2, 0, (20, 20), (40, 40))
    boxes = np.reshape(seen, (-1, 4))
    centres = boxes[:, 0] + 30 + 1j * (boxes[:, 1] + 40) + (boxes[:, 2] - 1) / 2 * (1 + 1j)
    near = np.abs(centres - usual[:, None]) < _EYE_REACH * PORTRAIT_FACE_PIXELS
    found: NDArray[np.complex128] = (
        near @ centres / near.sum(axis=1) if near.any(axis=1).all() else usual
    )
    return found


def registered(image: Image) -> Image:
    """A portrait as the twins paper has it: 160 by 128, with the eyes in fixed places."""
    left, right = eyes(image)
    unit = (right - left) / (_REGISTERED_EYES[1] - _REGISTERED_EYES[0])
    return warped(image, unit, left - unit * _REGISTERED_EYES[0], REGISTERED_SHAPE[::-1])
