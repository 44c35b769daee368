"""Film a face again with a worse camera, and track it as a real upload would be.

Genuine clips and animated photos both pass through here, so that nothing but the mouth's
movement tells them apart.
"""

import cmath
from dataclasses import dataclass

import numpy as np

from avbio.core.arrays import Floats, Image
from avbio.core.opencv import cv2
from avbio.faces import FaceTrack, track_faces
from avbio.media import Picture
from avbio.media.encoding import compressed

FACE_PIXELS = 100
SIZE = 192


@dataclass(frozen=True, eq=False)
class Footage:
    """(n, SIZE, SIZE) frames with a face of about FACE_PIXELS in the middle."""

    times: Floats
    frames: Image


def drift(times: Floats, rng: np.random.Generator, fastest_hz: float = 1.5) -> Floats:
    """A smooth random movement of about unit size."""
    hertz, phases = rng.uniform(0.1, fastest_hz, 3), rng.uniform(0, 2 * np.pi, 3)
    movement: Floats = np.sin(2 * np.pi * times[:, None] * hertz + phases) @ rng.normal(0, 0.8, 3)
    return movement


def _viewpoints(times: Floats, size: int, rng: np.random.Generator) -> list[Floats]:
    """For each frame, the homography of a hand-held camera, or of a head that turns."""
    unrest, zoom, tilt = rng.choice([0, 0.3, 1, 1.6]), size / SIZE, rng.normal(0, 0.08)
    moves = unrest * np.stack([drift(times, rng, rng.choice([1, 2.5])) for _ in range(7)], axis=1)
    centred = np.array([[1, 0, -SIZE / 2], [0, 1, -SIZE / 2], [0, 0, 1]])
    placed = np.array([[zoom, 0, size / 2], [0, zoom, size / 2], [0, 0, 1]])
    views = []
    for x, y, roll, scale, squeeze, yaw, pitch in moves:
        turn, narrow = cmath.exp(complex(0.02 * scale, tilt + 0.035 * roll)), 1 + 0.015 * squeeze
        view = [
            [turn.real * narrow, -turn.imag, 4 * x],
            [turn.imag * narrow, turn.real, 4 * y],
            [3e-4 * yaw, 3e-4 * pitch, 1],
        ]
        views.append(placed @ view @ centred)
    return views


def filmed(footage: Footage, rng: np.random.Generator) -> FaceTrack | None:
    """The track of the face at a random size, light, frame rate and quality, if it is found."""
    rate, size = int(rng.choice([12, 15, 24, 25, 30, 30, 30, 30])), 2 * int(rng.integers(44, 97))
    ticks = np.arange(footage.times[0], footage.times[-1], 1 / rate)
    chosen = np.unique(
        np.interp(ticks, footage.times, np.arange(len(footage.times))).round().astype(int)
    )
    times = footage.times[chosen]
    light = cv2.resize(np.exp(rng.normal(0, 0.2, (3, 3))).astype("f4"), (size, size)) * rng.uniform(
        0.35, 1.25
    )
    exposure = 1 + rng.choice([0, 0.04]) * drift(times, rng)
    grain = rng.standard_normal((2 * size, size), np.float32) * rng.choice([0, 1, 2, 3, 5])
    images = []
    for frame, view, gain in zip(
        footage.frames[chosen], _viewpoints(times, size, rng), exposure, strict=True
    ):
        image = cv2.warpPerspective(frame, view, (size, size), borderMode=cv2.BORDER_REPLICATE)
        noisy = image * light * np.float32(gain) + grain[rng.integers(size) :][:size]
        images.append(noisy.clip(0, 255).astype(np.uint8))
    decoded = compressed(images, rate, int(rng.integers(16, 31)))
    tracks = track_faces(Picture(float(t), image) for t, image in zip(times, decoded, strict=True))
    return tracks[0] if tracks and len(tracks[0].times) > 0.8 * len(times) else None
