"""A wide family of faces whose mouth really speaks, but is not their own, for the model to learn to
refuse. Coordinates are in face widths from the middle of the face."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from avbio.core.arrays import Floats, Image, Integers, moving_average
from avbio.core.opencv import cv2
from avbio.simulation.filming import FACE_PIXELS, SIZE, Footage
from avbio.simulation.scenes import blob, face_grid, mixed, surface

Rng = np.random.Generator
_EDGES = cv2.BORDER_REPLICATE
_X, _Y = face_grid(SIZE, FACE_PIXELS)


def _part(rng: Rng, smallest: float, largest: float) -> Floats:
    """The opacity of a part that holds the mouth: from the lips alone (0) to the whole face (1)."""
    size = smallest + (largest - smallest) * rng.random() ** 1.3
    width, height = np.array([0.2 + 0.22 * size, 0.12 + 0.38 * size]) * rng.uniform(0.9, 1.35, 2)
    distance = blob(_X, _Y - 0.32 + 0.26 * size**2, width, height, rng)
    softness = float(np.exp(rng.uniform(-4.5, -2.5))) * FACE_PIXELS
    return np.asarray(cv2.GaussianBlur((distance < 1).astype(np.float32), (0, 0), softness))


def _moved(image: Image, source: Floats, target: Floats) -> Image:
    """So that the face goes from one place to another. Each is its x, y and width."""
    scale = target[2] / source[2]
    matrix = np.c_[np.eye(2) * scale, target[:2] - source[:2] * scale]
    moved = cv2.warpAffine(image, matrix, (SIZE, SIZE), None, cv2.INTER_CUBIC, _EDGES)
    return np.asarray(moved, np.float32)


def _shading(image: Floats) -> Floats:
    small = cv2.GaussianBlur(cv2.resize(image, (28, 28), interpolation=cv2.INTER_AREA), (0, 0), 2)
    return np.asarray(cv2.resize(small, (SIZE, SIZE)) + 4, np.float32)


def _blended(
    speaker: Footage,
    victim: Footage,
    rows: Integers,
    opacity: Floats,
    rng: Rng,
    clumsiness: float = 1,
) -> Footage:
    """The speaker's part on the victim's frames at `rows`, matched in tone well or badly."""
    middle = np.array([(SIZE - 1) / 2, (SIZE - 1) / 2, FACE_PIXELS])
    error, style = clumsiness * rng.normal(0, [1, 2, 4]), rng.choice(3)
    frames: list[Image] = []
    for image, place, row in zip(speaker.frames, speaker.faces, rows, strict=True):
        under = victim.frames[row].astype(np.float32)
        part = _moved(image, place, victim.faces[row] + error)
        if not frames or rows.min() < rows.max():
            mask = _moved(opacity, middle, victim.faces[row])
        if style == 0 and not frames:
            tone = np.sum(under * mask) / np.sum(part * mask + 1e-3)
        elif style == 2 or not frames:
            tone = _shading(under) / _shading(part)
        frames.append(mixed(under, part * tone, mask).clip(0, 255).astype(np.uint8))
    return Footage(speaker.times, np.array(frames), victim.faces[rows])


def _on_photo(sizes: tuple[float, float], speaker: Footage, victim: Footage, rng: Rng) -> Footage:
    rows = np.full(len(speaker.times), rng.integers(len(victim.times)))
    return _blended(speaker, victim, rows, _part(rng, *sizes), rng)


def _on_video(speaker: Footage, victim: Footage, rng: Rng) -> Footage:
    """The victim's video runs to and fro from a random moment."""
    span = victim.times[-1] - victim.times[0]
    moments = np.abs((speaker.times + rng.uniform(0, 2 * span)) % (2 * span) - span)
    rows = np.interp(victim.times[0] + moments, victim.times, np.arange(len(victim.times)))
    return _blended(speaker, victim, rows.round().astype(int), _part(rng, 0, 0.7), rng)


def _few_shapes(small: Floats, rng: Rng) -> Floats:
    """Made of the commonest changes alone, as by a network with a narrow middle."""
    rows = (small - small.mean(axis=0)).reshape(len(small), -1)
    main = np.linalg.eigh(rows @ rows.T)[1][:, -rng.integers(3, 7) :]
    return np.asarray(small.mean(axis=0) + (main @ (main.T @ rows)).reshape(small.shape))


def _smoothed(small: Floats, rng: Rng) -> Floats:
    levels = rng.uniform(6, 25)
    return np.array([cv2.bilateralFilter(each, 5, levels, 2) for each in small])


def _trembling(small: Floats, rng: Rng) -> Floats:
    """Drawn anew in each frame, with slightly other shapes and shades."""
    size, knots = small.shape[1], int(rng.integers(5, 16))
    (rows, columns), pixels = np.indices((size, size), np.float32), rng.uniform(0.001, 0.004) * size
    frames = []
    for image in small:
        across, down, shade = (surface(size, knots, rng) * pixels for _ in range(3))
        bent = cv2.remap(image, columns + across, rows + down, cv2.INTER_CUBIC, None, _EDGES)
        frames.append(bent + 2 * shade)
    return np.array(frames)


def _lingering(small: Floats, rng: Rng) -> Floats:
    return small + rng.uniform(0.1, 0.5) * (moving_average(small, 3).astype(np.float32) - small)


def _redrawn(speaker: Footage, _: Footage, rng: Rng) -> Footage:
    """The speaker's own lower face at a lower resolution, with the flaws of a generator."""
    flaws = [f for f in (_few_shapes, _smoothed, _trembling, _lingering) if rng.random() < 0.35]
    side = round(SIZE * rng.uniform(0.2, 0.8 if flaws else 0.42))
    small: Floats = np.array(
        [cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA) for each in speaker.frames],
        np.float32,
    )
    for flaw in flaws:
        small = flaw(small, rng)
    way = int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
    drawn = np.array([cv2.resize(each, (SIZE, SIZE), interpolation=way) for each in small])
    rows = np.arange(len(drawn))
    return _blended(replace(speaker, frames=drawn), speaker, rows, _part(rng, 0, 0.6), rng, 0.3)


# In the order of the head network's outputs.
COMPOSITES: dict[str, Callable[[Footage, Footage, Rng], Footage]] = {
    "mouth on a photo": partial(_on_photo, (0, 0.5)),
    "face on a photo": partial(_on_photo, (0.5, 1)),
    "mouth on a video": _on_video,
    "redrawn mouth": _redrawn,
}
