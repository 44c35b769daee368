"""Make a speaker who sits still before a plain wall move as people do at home."""

from dataclasses import replace

import numpy as np

from avbio.core.opencv import cv2
from avbio.simulation.filming import FACE_PIXELS, SIZE, Footage, drift
from avbio.simulation.scenes import blob, clutter, face_grid, mixed, surface

Rng = np.random.Generator
_EDGES = cv2.BORDER_REPLICATE
_X, _Y = face_grid(SIZE, FACE_PIXELS)


def nodding(footage: Footage, rng: Rng) -> Footage:
    """As if the head also turned and nodded: its middle moves further than its sides."""
    depth = np.exp(-((_X / 0.4) ** 2) - (_Y / 0.55) ** 2, dtype=np.float32) * FACE_PIXELS
    rows, columns = np.indices((SIZE, SIZE), np.float32)
    reach, aside = rng.uniform(0.005, 0.03), rng.normal(0, 0.05)
    yaws, pitches = ((reach * drift(footage.times, rng)).tolist() for _ in range(2))
    frames = [
        cv2.remap(
            f, columns + (yaw + aside) * depth, rows + pitch * depth, cv2.INTER_CUBIC, None, _EDGES
        )
        for f, yaw, pitch in zip(footage.frames, yaws, pitches, strict=True)
    ]
    return replace(footage, frames=np.array(frames))


def in_a_room(footage: Footage, unrest: float, rng: Rng) -> Footage:
    """Before clutter or its own background. With `unrest` of about 1, the head sways against that
    and against the shoulders, and the light on it changes."""
    head = blob(_X, _Y + 0.05, rng.uniform(0.48, 0.65), rng.uniform(0.7, 0.9), rng)
    body = np.maximum(12 - 12 * head, 30 * (_Y - 0.5 - 0.5 * np.abs(_X))).clip(0, 1)
    room = (
        clutter(SIZE, rng).clip(0, 255) if rng.random() < 0.7 else footage.frames[0] * np.float32(1)
    )
    follows = (2.2 - 2 * _Y).clip(0.4, 1) * FACE_PIXELS * unrest
    (rows, columns), light = np.indices((SIZE, SIZE), np.float32), surface(SIZE, 5, rng)
    moves, frames = np.array([drift(footage.times, rng) for _ in range(4)]).T.tolist(), []
    for frame, (x, y, roll, shade) in zip(footage.frames, moves, strict=True):
        across = columns + follows * (0.04 * x + 0.04 * roll * (_Y - 0.6))
        down = rows + follows * (0.03 * y - 0.04 * roll * _X)
        moved = cv2.remap(frame, across, down, cv2.INTER_CUBIC, None, _EDGES)
        opacity = cv2.remap(body, across, down, cv2.INTER_LINEAR, None, _EDGES)
        lit = moved * (1 + 0.02 * unrest * shade * light)
        frames.append(mixed(room, lit, opacity).clip(0, 255).astype(np.uint8))
    return replace(footage, frames=np.array(frames))
