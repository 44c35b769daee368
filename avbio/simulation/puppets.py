"""A wide family of photos animated by speech, for the model to learn to refuse.

Coordinates are in face widths from the middle of the lips. An effect takes an image and two
drives from 0 to 1, which follow the sound, and returns the changed image.
"""

from collections.abc import Callable

import numpy as np

from avbio.core.arrays import Floats, Image, moving_average
from avbio.core.opencv import cv2
from avbio.features.encoder_inputs import MEL_RATE, relative_mel_power
from avbio.media import Sound
from avbio.simulation.filming import FACE_PIXELS, SIZE, Footage, drift

Rng = np.random.Generator
Effect = Callable[[Image, float, float], Image]
_ROWS, _COLUMNS = np.indices((SIZE, SIZE), np.float32)
_FRAME_RATE = 30


def _step(values: Floats) -> Floats:
    rising: Floats = 0.5 + 0.5 * np.tanh(values)
    return rising


def _moved(image: Image, dx: Floats | float, dy: Floats | float) -> Image:
    columns, rows = _COLUMNS - dx * FACE_PIXELS, _ROWS - dy * FACE_PIXELS
    return cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _bump(x: Floats, y: Floats, width: float, height: float) -> Floats:
    bump: Floats = np.exp(-((x / width) ** 2) - (y / height) ** 2)
    return bump


def _whole_head(x: Floats, y: Floats, rng: Rng) -> Effect:
    sway, nod, zoom, roll, stretch = (rng.normal(0, 0.05, 5) * (rng.random(5) < 0.5)).tolist()
    dx, dy = sway + zoom * x - roll * y, nod + (zoom + 2 * stretch) * y + roll * x
    return lambda image, loud, _: _moved(image, loud * dx, loud * dy)


def _light(x: Floats, y: Floats, rng: Rng) -> Effect:
    size = float(rng.choice([0.1, 0.2, 0.5, 9]))
    gain = rng.uniform(-0.6, 0.4) * _bump(x, y, size, size * rng.uniform(0.4, 1))
    return lambda image, loud, _: image * (1 + loud * gain)


def _jaw(x: Floats, y: Floats, rng: Rng) -> Effect:
    below = _step(y * rng.uniform(8, 80)) - float(rng.choice([0, 0, 0.3, 0.5]))
    dy = (
        rng.uniform(0.02, 0.13)
        * below
        * _bump(x, y, rng.uniform(0.12, 0.5), rng.uniform(0.12, 0.7))
    )
    return lambda image, loud, _: _moved(image, 0, loud * dy)


def _lips(x: Floats, y: Floats, rng: Rng) -> Effect:
    near = _bump(x, y, rng.uniform(0.15, 0.35), rng.uniform(0.08, 0.25))
    dx, dy = rng.uniform(-0.45, 0.45) * x * near, rng.uniform(0, 0.9) * y * near
    return lambda image, loud, other: _moved(image, other * dx, loud * dy)


def _rubber(x: Floats, y: Floats, rng: Rng) -> Effect:
    knots, near = int(rng.integers(5, 14)), _bump(x, y, 0.45, 0.4) * rng.uniform(0.01, 0.04)
    a, b, c, d = (
        near
        * cv2.resize(
            rng.standard_normal((knots, knots), np.float32),
            (SIZE, SIZE),
            interpolation=cv2.INTER_CUBIC,
        )
        for _ in range(4)
    )
    return lambda image, loud, other: _moved(image, loud * a + other * b, loud * c + other * d)


def _cut_out(x: Floats, y: Floats, rng: Rng) -> Effect:
    """A piece below the lips slides down, like a ventriloquist's dummy's."""
    piece = (np.abs(x) < rng.uniform(0.12, 0.5)) & (y > 0) & (y < rng.uniform(0.15, 0.6))
    drop, dark = rng.uniform(0.03, 0.13), rng.uniform(0, 60)

    def effect(image: Image, loud: float, _: float) -> Image:
        gap = (0.5 + (drop * loud - y) * FACE_PIXELS).clip(0, 1)
        return np.where(piece, _moved(image, 0, drop * loud) * (1 - gap) + dark * gap, image)

    return effect


def _painted_mouth(x: Floats, y: Floats, rng: Rng) -> Effect:
    """A dark opening, perhaps with teeth and a tongue, that may push the lips apart."""
    width, height, soft = rng.uniform(0.09, 0.2), rng.uniform(0.02, 0.07), rng.uniform(0.003, 0.015)
    widen, sinks, pushes = rng.uniform(-0.4, 0.4), rng.uniform(0, 1), rng.random() < 0.65
    dark = rng.uniform(5, 70)
    teeth, tongue = (rng.uniform(30, 170, 2) * (rng.random(2) < 0.5)).tolist()
    reach, side = np.exp(-((y / rng.uniform(0.15, 0.5)) ** 2)), np.tanh(y * 150)

    def effect(image: Image, loud: float, other: float) -> Image:
        across = x[:1] / (width * (1 + widen * other))
        half = height * loud * np.sqrt(np.maximum(1 - across**2, 0))
        if pushes:
            image = _moved(image, 0, height * loud * np.exp(-(across**2)) * (side + sinks) * reach)
        down = y - sinks * half
        inside = _step((half - np.abs(down)) / soft) * np.minimum(half / soft, 1)
        paint = (
            dark
            + teeth * _step((0.018 - half - down) / soft)
            + 0.4 * tongue * _step((down - half / 2) / soft)
        )
        painted: Image = image + inside * (paint - image)
        return painted

    return effect


_EFFECTS = (_whole_head, _light, _jaw, _lips, _rubber, _cut_out, _painted_mouth)
_EFFECT_ODDS = np.array([2, 1.5, 3, 2, 1.5, 1.5, 4])
PHOTO_ATTACKS: dict[str, list[Callable[[Floats, Floats, Rng], Effect]]] = {
    "still photo": [],
    "moving photo": [_whole_head, _light],
    "warped photo": [_jaw, _lips],
    "painted photo": [_painted_mouth],
}


def _drive(level: Floats, rng: Rng) -> Floats:
    """A level at MEL_RATE, smoothed and shaped as an animator might, from 0 to 1."""
    level = moving_average(level, int(rng.choice([3, 3, 5, 9, 15]))) ** rng.choice(
        [0.2, 0.35, 0.5, 0.5, 1]
    )
    low, high = np.quantile(level, [0.03, 0.95])
    drive: Floats = ((level - low) / (high - low + 1e-9)).clip(0, 1)
    steps = rng.choice([1, 2, 1000], p=[0.1, 0.05, 0.85])
    return np.round(drive * int(steps)) / int(steps)


def _flip_book(footage: Footage, ranks: Floats, loud: Floats, rng: Rng) -> list[Image]:
    """A few real frames, from quiet to loud, that are switched or faded between."""
    pages = np.argsort(ranks)[
        (np.linspace(0.05, 0.95, rng.choice([2, 2, 3, 4])) * len(ranks)).astype(int)
    ]
    photos = footage.frames[pages].astype(np.float32)
    if rng.random() < 0.6:  # only the mouth is swapped
        mouth = _bump(_COLUMNS - SIZE / 2, _ROWS - SIZE / 2 - 0.3 * FACE_PIXELS, 38, 28)
        photos = photos[0] + np.minimum(2 * mouth, 1) * (photos - photos[0])
    position = loud * (len(pages) - 1)
    position = position.round() if rng.random() < 0.4 else position
    weights = np.maximum(1 - np.abs(position[:, None] - np.arange(len(pages))), 0).astype(
        np.float32
    )
    return list(np.einsum("tp,pyx->tyx", weights, photos))


def _lip_line(photo: Image, rng: Rng) -> float:
    """The row between the lips, as an attacker might find it or guess it."""
    first = SIZE // 2 + round(0.2 * FACE_PIXELS)
    if rng.random() < 0.35:
        return first + rng.uniform(0.03, 0.14) * FACE_PIXELS
    band = photo[first : first + FACE_PIXELS // 5, SIZE // 2 - 15 : SIZE // 2 + 15]
    return first + float(band.mean(axis=1).argmin())


def _grid(photo: Image, rng: Rng) -> tuple[Floats, Floats]:
    x = (_COLUMNS - SIZE / 2) / FACE_PIXELS + rng.normal(0, 0.015)
    return x, (_ROWS - _lip_line(photo, rng)) / FACE_PIXELS


def _animated(images: list[Image], effects: list[Effect], loud: Floats, other: Floats) -> Image:
    frames = []
    for image, *drives in zip(images, loud.tolist(), other.tolist(), strict=True):
        image = image.astype(np.float32)
        for effect in effects:
            image = effect(image, *drives)
        frames.append(image.clip(0, 255).astype(np.uint8))
    return np.array(frames)


def puppet(footage: Footage, sound: Sound, start: float, seconds: float, rng: Rng) -> Footage:
    """Stills from the footage, animated by that stretch of its sound."""
    times = np.arange(start, start + seconds, 1 / _FRAME_RATE)
    power = relative_mel_power(sound.samples)
    mel_times, split = np.arange(len(power)) / MEL_RATE, int(rng.integers(8, 28))
    total, high = power.sum(axis=1), power[:, split:].sum(axis=1)
    loud, other = (
        np.interp(times, mel_times, _drive(level, rng))
        for level in (
            (total, total, power[:, 5:25].sum(axis=1))[rng.integers(3)],
            (total, high, high / (total + 1e-3))[rng.integers(3)],
        )
    )
    if rng.random() < 0.1:
        other = 0.5 + 0.3 * drift(times, rng, 5)
    kind = rng.choice(["photo", "flip book", "slides"], p=[0.8, 0.15, 0.05])
    count = rng.choice([0, 0, 1])
    if kind == "flip book":
        images = _flip_book(footage, np.interp(footage.times, mel_times, total), loud, rng)
    elif kind == "slides":
        slides = ((times - start) / rng.uniform(0.25, 1.2)).astype(int)
        images = list(
            footage.frames[rng.integers(len(footage.frames), size=slides[-1] + 1)[slides]]
        )
    else:
        images = [rng.choice(footage.frames)] * len(times)
        count = rng.choice(4, p=[0.08, 0.47, 0.3, 0.15])
    x, y = _grid(images[0], rng)
    chosen = rng.choice(len(_EFFECTS), count, replace=False, p=_EFFECT_ODDS / _EFFECT_ODDS.sum())
    effects = [_EFFECTS[index](x, y, rng) for index in sorted(chosen, reverse=True)]
    return Footage.centred(times, _animated(images, effects, loud, other))


def photo_attack(kind: str, photo: Image, sound: Sound, seconds: float, rng: Rng) -> Footage:
    """A (SIZE, SIZE) photo, animated in one of the PHOTO_ATTACKS ways by the sound's start."""
    times, power = np.arange(0, seconds, 1 / _FRAME_RATE), relative_mel_power(sound.samples)
    loud = np.interp(times, np.arange(len(power)) / MEL_RATE, _drive(power.sum(axis=1), rng))
    effects = [effect(*_grid(photo, rng), rng) for effect in PHOTO_ATTACKS[kind]]
    return Footage.centred(times, _animated([photo] * len(times), effects, loud, loud))
