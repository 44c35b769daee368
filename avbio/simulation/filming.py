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
from avbio.simulation.habits import slow_camera, slow_rate
from avbio.simulation.scenes import surface

FACE_PIXELS = 128
SIZE = 224
_SLOW_SHARE, _CUT_SHARE = 0.25, 0.12


@dataclass(frozen=True, eq=False)
class Footage:
    """(n, SIZE, SIZE) frames with a face of about FACE_PIXELS in the middle."""

    times: Floats
    frames: Image
    faces: Floats  # (n, 3) the x and y of the face's middle, and its width

    @classmethod
    def centred(cls, times: Floats, frames: Image) -> "Footage":
        place = (SIZE - 1) / 2, (SIZE - 1) / 2, FACE_PIXELS
        return cls(times, frames, np.tile(place, (len(times), 1)))

    def between(self, start: float, end: float, every: int = 1) -> "Footage":
        rows = np.flatnonzero((self.times >= start) & (self.times < end))[::every]
        return Footage(self.times[rows], self.frames[rows], self.faces[rows])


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
            [turn.real * narrow, -turn.imag, 5 * x],
            [turn.imag * narrow, turn.real, 5 * y],
            [3e-4 * yaw, 3e-4 * pitch, 1],
        ]
        views.append(placed @ view @ centred)
    return views


def _exposures(footage: Footage, rng: np.random.Generator) -> tuple[Floats, Image, int]:
    """The times and the frames that a camera takes, and about how many a second."""
    if rng.random() < _SLOW_SHARE:
        rate = slow_rate(rng)
        return *slow_camera(footage.times, footage.frames, rate, rng), round(rate)
    rate = int(rng.choice([15, 24, 25, 30, 30, 30]))
    ticks = np.arange(footage.times[0], footage.times[-1], 1 / rate)
    rows = np.arange(len(footage.times))
    chosen = np.unique(np.interp(ticks, footage.times, rows).round().astype(int))
    return footage.times[chosen], footage.frames[chosen], rate


def _framing(size: int, rng: np.random.Generator) -> tuple[slice, ...]:
    """All of the picture, or so little that it cuts the head."""
    least = np.array([[0.22, 0.48], [0.4, 0.4]])  # face widths up, down, left and right
    reach = least + 0.25 * rng.random((2, 2)) + 9 * (rng.random((2, 2)) < 0.3)
    pairs = (reach * FACE_PIXELS / SIZE * size / 2).clip(0, size // 4).astype(int)
    cuts = (slice(size // 2 - 2 * before, size // 2 + 2 * after) for before, after in pairs)
    return tuple(cuts) if rng.random() < _CUT_SHARE else (slice(None),)


def filmed(footage: Footage, rng: np.random.Generator, least_size: int = 80) -> FaceTrack | None:
    """The track of the face at a random size, light, frame rate and quality, if it is found."""
    (times, frames, rate), size = (
        _exposures(footage, rng),
        2 * int(rng.integers(least_size // 2, 124)),
    )
    light = np.exp(0.15 * surface(size, 3, rng)) * rng.uniform(0.3, 1.25)
    exposure = 1 + rng.choice([0, 0.04]) * drift(times, rng)
    grain = rng.standard_normal((2 * size, size), np.float32) * rng.choice([0, 0, 1, 2, 3, 5])
    softness, framing = rng.choice([-0.8, 0, 0, 0.6, 1]), _framing(size, rng)
    images = []
    for frame, view, gain in zip(frames, _viewpoints(times, size, rng), exposure, strict=True):
        image = cv2.warpPerspective(
            frame, view, (size, size), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
        )
        if softness:
            soft = cv2.GaussianBlur(image, (5, 5), 1.1)
            image = cv2.addWeighted(image, 1 - softness, soft, softness, 0)
        noisy = image * light * np.float32(gain) + grain[rng.integers(size) :][:size]
        images.append(noisy[framing].clip(0, 255).astype(np.uint8))
    decoded = compressed(images, rate, int(rng.integers(15, 31)))
    tracks = track_faces(Picture(float(t), image) for t, image in zip(times, decoded, strict=True))
    return tracks[0] if tracks and len(tracks[0].times) > 0.8 * len(times) else None
