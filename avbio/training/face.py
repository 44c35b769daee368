"""The recipe for the bundled face expert. It needs no PyTorch."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from avbio.core.arrays import Floats, Image, unit_rows
from avbio.core.opencv import cv2
from avbio.core.parallel.threads import ordered_map
from avbio.core.progress import Progress, reported
from avbio.faces.pose import PORTRAIT_PIXELS, warped
from avbio.identity.embedders import pooled
from avbio.identity.expert import Expert
from avbio.identity.face import FaceEmbedder, face_features
from avbio.training.experts import calibrated, require_people, trial_similarities

Files = Sequence[Sequence[Image]]  # one person's; each file is its portraits

_VARIED_PHOTOS, _VARIED_FRAMES = 60, 16  # for each person; a video's frames differ far less
_NUISANCE_AXES = 400
_MOST_FILES = 10
_FOLDS = 4


def varied(portrait: Image, rng: np.random.Generator, movement: float) -> Image:
    """In other light and with other grain, and found `movement` times less exactly than usual."""
    size, middle = (PORTRAIT_PIXELS,) * 2, (PORTRAIT_PIXELS - 1) / 2 * (1 + 1j)
    unit = cmath.exp(movement * complex(*rng.normal(0, 0.04, 2)))
    image = warped(
        portrait, unit, middle * (1 - unit) + movement * complex(*rng.normal(0, 2, 2)), size
    )
    light = cv2.resize(
        np.exp(rng.normal(0, rng.uniform(0, 0.45), (3, 3))), size, interpolation=cv2.INTER_CUBIC
    )
    image = (image / 255) ** np.exp(rng.normal(0, 0.15)) * light * rng.uniform(150, 280)
    grain = cv2.GaussianBlur(rng.normal(0, rng.uniform(0, 8), size), (0, 0), 0.6)
    noisy: Image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.2, 1.3)) + grain
    return noisy.clip(0, 255).astype(np.uint8)


@dataclass(frozen=True)
class _Person:
    examples: Floats  # features of varied portraits
    files: list[list[Floats]]  # as given, then in other light: each file's features
    has_photos: bool


def _person(files: Files, rng: np.random.Generator) -> _Person:
    portraits, has_photos = [each for file in files for each in file], len(files[0]) == 1
    chosen = np.resize(
        rng.permutation(len(portraits)), _VARIED_PHOTOS if has_photos else _VARIED_FRAMES
    )
    few = [file[:: -(-len(file) // 3)] for file in files[:_MOST_FILES]]
    return _Person(
        np.array([face_features(varied(portraits[index], rng, 1)) for index in chosen]),
        [
            [
                np.array([face_features(varied(each, rng, 0) if relit else each) for each in file])
                for file in few
            ]
            for relit in (False, True)
        ],
        has_photos,
    )


def _fit(people: Sequence[_Person]) -> tuple[FaceEmbedder, Floats]:
    """The embedder, and its cohort."""
    means = np.array([person.examples.mean(axis=0) for person in people])
    changes = np.vstack(
        [person.examples - mean for person, mean in zip(people, means, strict=True)]
    )
    variances, axes = (each[..., -_NUISANCE_AXES:] for each in np.linalg.eigh(changes.T @ changes))
    # Whiten the strongest changes within a person, down to the level of the weakest of them.
    floor = max(variances[0], 1e-4 * variances[-1])
    removed = 1 - np.sqrt(floor / np.maximum(variances, floor))
    mean = np.vstack([person.examples for person in people]).mean(axis=0)
    embedder = FaceEmbedder.from_arrays(FaceEmbedder(mean, axes * np.sqrt(removed)).to_arrays())
    return embedder, unit_rows(
        np.array([embedder.of_features(person.examples).mean(axis=0) for person in people])
    )


def train_face(
    people: Sequence[Files], seed: int, threads: int | None, progress: Progress
) -> Expert:
    """Fit on everyone, and calibrate on people who are left out in turn."""
    tried = require_people(people)
    work = ordered_map(
        lambda i: _person(people[i], np.random.default_rng([seed, i])), range(len(people)), threads
    )
    made = list(reported(work, len(people), "Measuring faces", progress))
    # One sitting's videos match too well to calibrate on, so photos are used where there are some.
    with_photos = [index for index in tried if made[index].has_photos]
    tried = with_photos if len(with_photos) >= 2 * _FOLDS else tried
    rng, trials = np.random.default_rng(seed), []
    splits = [held for _ in range(3) for held in np.array_split(rng.permutation(tried), _FOLDS)]
    for held in reported(splits, len(splits), "Calibrating", progress):
        embedder, cohort = _fit([person for index, person in enumerate(made) if index not in held])
        vectors = [
            np.array(
                [
                    [pooled(embedder.of_features(file)) for file in files]
                    for files in made[index].files
                ]
            )
            for index in held
        ]
        trials.append(trial_similarities(vectors, cohort, rng))
    embedder, cohort = _fit(made)
    return calibrated("face", None, embedder, np.zeros_like(embedder.mean), cohort, trials)
