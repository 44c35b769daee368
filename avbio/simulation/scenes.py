"""What surrounds a face or hides it, and how it looks when the head is turned."""

import math
from functools import cache

import numpy as np

from avbio.core.arrays import Floats, Image
from avbio.core.opencv import cv2

Rng = np.random.Generator


def surface(size: int, knots: int, rng: Rng) -> Floats:
    """A smooth random (size, size) surface through standard normal values."""
    points = rng.standard_normal((knots, knots), np.float32)
    return np.asarray(cv2.resize(points, (size, size), interpolation=cv2.INTER_CUBIC))


def face_grid(size: int, face_pixels: float) -> tuple[Floats, Floats]:
    """Each pixel's x and y in face widths from the middle of a square image."""
    y, x = (np.indices((size, size), np.float32) - (size - 1) / 2) / np.float32(face_pixels)
    return x, y


def mixed(under: Floats, over: Image | float, opacity: Image) -> Floats:
    mixture: Floats = under + opacity.clip(0, 1) * (over - under)
    return mixture


def clutter(size: int, rng: Rng) -> Floats:
    """Shelves, cloth, leaves and lettering: shapes of every size that lie over one another."""
    image, kinds = np.full((size, size), rng.integers(256), np.uint8), rng.dirichlet([0.5] * 4)
    for kind in rng.choice(4, int(size * rng.choice([0.1, 0.5, 2])), p=kinds):
        (x, y), shade = rng.integers(size, size=2).tolist(), int(rng.integers(256))
        across, down = (1 + 30 * rng.random(2) ** 3).astype(int).tolist()
        if kind == 0:
            cv2.ellipse(image, (x, y), (across, down), rng.uniform(0, 180), 0, 360, shade, -1)
        elif kind == 1:
            cv2.rectangle(image, (x - across, y - down), (x + across, y + down), shade, -1)
        elif kind == 2:
            end = rng.normal((x, y), 30).astype(int).tolist()
            cv2.line(image, (x, y), end, shade, 1 + down // 8)
        else:
            letters = "".join(map(chr, rng.integers(48, 123, 5)))
            cv2.putText(image, letters, (x, y), 0, 0.3 + down / 30, shade, 1 + across // 12)
    soft = cv2.GaussianBlur(image.astype(np.float32), (0, 0), rng.uniform(0.5, 2))
    grain = surface(size, int(size / rng.uniform(2, 12)), rng) * rng.uniform(0, 25)
    return np.asarray(soft * rng.uniform(0.3, 1) + grain + 30 * surface(size, 5, rng) + 30)


def blob(x: Floats, y: Floats, width: float, height: float, rng: Rng) -> Floats:
    """Below 1 inside an ellipse, a box or an uneven shape that reaches that far from zero."""
    power, unevenness = float(rng.choice([2, 2, 6])), float(rng.choice([0, 0.05, 0.15]))
    distance: Floats = (np.abs(x / width) ** power + np.abs(y / height) ** power) ** (1 / power)
    return distance * (1 + unevenness * surface(len(x), 6, rng))


def cover(x: Floats, y: Floats, skin: float, rng: Rng) -> tuple[Floats, Floats]:
    """A mask, a hand or some object that lies on zero: its opacity, and its picture."""
    turn = complex(np.exp(1j * rng.normal(0, 0.5)))
    along, across = x * turn.real + y * turn.imag, y * turn.real - x * turn.imag
    opacity = 8 - 8 * blob(along, across, rng.uniform(0.2, 0.6), rng.uniform(0.12, 0.35), rng)
    shade = skin * rng.uniform(0.8, 1.2) if rng.random() < 0.4 else rng.uniform(10, 245)
    folds = np.abs(np.sin(across * rng.uniform(15, 45) + surface(len(x), 4, rng))) ** 0.5
    pattern = surface(len(x), int(rng.integers(3, 30)), rng) * rng.choice([0, 0.05, 0.2])
    return opacity.clip(0, 1), shade * (1 + pattern + rng.choice([0, 0.2, 0.5]) * (folds - 0.8))


@cache
def _turning(size: int, face_pixels: float, degrees: int) -> Floats:
    """The column that each pixel shows, for an egg-shaped head with a nose. The mouth stays put."""
    (x, y), angle = face_grid(size, face_pixels), math.radians(degrees)
    egg = np.sqrt(np.maximum(1 - (x / 0.45) ** 2 - (y / 0.85) ** 2, 0))
    depth = 0.45 * egg + 0.1 * np.exp(-((x / 0.07) ** 2) - ((y - 0.1) / 0.11) ** 2) - 0.36
    # The far side folds away behind the near one.
    shown = x * (1 + math.cos(angle)) / 2 + depth * math.sin(angle)
    edges = np.maximum.accumulate(shown, axis=1) + 1e-4 * x
    return np.array([np.interp(x[0], row, np.arange(size)) for row in edges], np.float32)


def turned(image: Image, face_pixels: float, degrees: float) -> Image:
    """A square image with an upright face in its middle, as if that had turned to one side."""
    columns = _turning(len(image), face_pixels, 3 * round(abs(degrees) / 3))
    if degrees < 0:
        columns = len(image) - 1 - columns[:, ::-1]
    rows = np.indices(columns.shape, np.float32)[0]
    return cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
