"""Calibrate an embedding function, the caller's or avbio's own, on a set of people."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from avbio.core.arrays import Floats, unit_rows
from avbio.core.errors import AvbioError, InputError
from avbio.core.files import StrPath
from avbio.core.folders import files_by_person
from avbio.core.parallel.executors import Executor, on_threads
from avbio.core.progress import Progress, no_progress, reported
from avbio.identity.embedders import TRAITS, Embed, Trait, embeddings, pooled
from avbio.identity.expert import Expert, Templates
from avbio.identity.samples import observe_traits, take_sample
from avbio.stats.calibration import FEW_PEOPLE_MARGIN, Calibration, Thresholds

logger = logging.getLogger(__name__)

_LEAST_PEOPLE = 8
_ENROLLED_FILES = (1, 2, 5)
_ENROLMENTS = 4  # of each size, for each person
# Enrolment is refused this far below the score that 1 in 200 pairs of one person's files falls
# under.
_UNLIKE_SHARE, _UNLIKE_MARGIN = 0.005, 2.0


def _read_parts(trait: Trait, path: Path) -> list[Any] | str:
    """What an expert embeds, or why there is nothing."""
    try:
        sample = take_sample(observe_traits(path, [trait], threads=1), [trait])
    except AvbioError as error:
        return str(error)
    return sample.plain_parts(trait)


def read_people(
    folder: StrPath,
    trait: Trait,
    threads: int | None = None,
    progress: Progress = no_progress,
    executor: Executor | None = None,
) -> dict[str, list[list[Any]]]:
    """Each person's files, as the parts that an expert embeds. Others are named in a warning."""
    entries, people = files_by_person(Path(folder).absolute()), defaultdict(list)
    paths = [path for _, path in entries]
    outcomes = on_threads(partial(_read_parts, trait), paths, threads, executor)
    for parts, (person, path) in zip(
        reported(outcomes, len(paths), f"Reading {trait}s", progress), entries, strict=True
    ):
        if isinstance(parts, str):
            logger.warning("skipped %s: %s", path, parts)
        else:
            people[person].append(parts)
    return dict(people)


def require_people(people: Sequence[Sequence[object]]) -> list[int]:
    """Those with two files or more, whom trials can be made of."""
    several = [index for index, files in enumerate(people) if len(files) > 1]
    if len(several) < _LEAST_PEOPLE:
        raise InputError(
            f"calibration needs {_LEAST_PEOPLE} people with two files or more; found {len(several)}"
        )
    return several


@dataclass(frozen=True)
class Similarities:
    """By condition, and by whether more than one file was enrolled."""

    genuine: dict[tuple[int, bool], list[Floats]]
    impostor: dict[tuple[int, bool], list[Floats]]


def trial_similarities(
    people: Sequence[Floats], cohort: Floats, rng: np.random.Generator
) -> Similarities:
    """`people` are (conditions, files, D) vectors. They enrol in the first, and probe in each."""
    genuine, impostor = defaultdict(list), defaultdict(list)
    owners = np.repeat(np.arange(len(people)), [each.shape[1] for each in people])
    probes = [Templates.of(vectors, cohort) for vectors in np.concatenate(people, axis=1)]
    for person, own in enumerate(people):
        for size in (
            sorted({min(size, own.shape[1] - 1) for size in _ENROLLED_FILES} - {0}) * _ENROLMENTS
        ):
            enrolled = rng.permutation(own.shape[1])[:size]
            template = Templates.of(own[0, enrolled].sum(axis=0, keepdims=True), cohort)
            for condition, heard in enumerate(probes):
                scores = heard.similarities(template)
                genuine[condition, size > 1].append(np.delete(scores[owners == person], enrolled))
                impostor[condition, size > 1].append(scores[owners != person])
    return Similarities(genuine, impostor)


def calibrated(
    trait: Trait,
    name: str | None,
    embed: Embed,
    centre: Floats,
    cohort: Floats,
    trials: Sequence[Similarities],
) -> Expert:
    # Each training of avbio's own expert gets its own name, so that no gallery mixes two.
    name = name or f"avbio-{hashlib.sha256(cohort.tobytes()).hexdigest()[:8]}"
    groups = sorted({key for each in trials for key in each.genuine})
    genuine, impostor = (
        [
            np.concatenate([part for each in kind for part in each.get(key, [])])[:, None]
            for key in groups
        ]
        for kind in ([each.genuine for each in trials], [each.impostor for each in trials])
    )
    calibration = Calibration.fit(np.vstack(genuine), np.vstack(impostor), ridge=1e-4)
    thresholds = Thresholds.fit(*map(calibration, impostor), margin=FEW_PEOPLE_MARGIN)
    lowest = min(float(np.quantile(calibration(genuine[0]), _UNLIKE_SHARE)), 0) - _UNLIKE_MARGIN
    stored = cohort.astype(np.float16).astype(np.float32)  # as its file will hold it
    return Expert(trait, name, embed, centre, stored, calibration, thresholds, lowest, lowest)


def calibrate_expert(
    trait: Trait,
    embed: Embed,
    folder: StrPath,
    *,
    name: str,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Expert:
    """Make a voice or face expert of your own embedding function.

    embed: takes float32 mono samples at 16 kHz, or a 160x160 grey portrait whose upright face is
        the middle 100 pixels, and returns a vector. Like vectors must mean the same person.
    folder: a sub-folder for each of at least 8 people with two files or more. People with one
        file only help to normalise scores. None of them should be people whom you will enrol.
    name: for the function and its version. Galleries remember it.
    """
    if trait not in TRAITS or not callable(embed) or not isinstance(name, str) or not name:
        raise InputError('calibrate_expert needs "voice" or "face", a function, and a name')
    files = list(read_people(folder, trait, progress=progress).values())
    several = require_people(files)
    size = embeddings(embed, files[0][0][:1]).shape[1]
    raw = [
        [embeddings(embed, parts, size) for parts in own]
        for own in reported(files, len(files), "Embedding", progress)
    ]
    centre = np.mean([np.vstack(own).mean(axis=0) for own in raw], axis=0)
    people = [np.array([[pooled(each - centre) for each in own]]) for own in raw]
    cohort = unit_rows(np.array([own[0].mean(axis=0) for own in people]))
    rng = np.random.default_rng(seed)
    # Each half is tried against a cohort without it, as new people will be.
    halves = several[::2], several[1::2]
    trials = [
        trial_similarities([people[i] for i in half], np.delete(cohort, half, axis=0), rng)
        for half in halves
    ]
    return calibrated(trait, name, embed, centre, cohort, trials)
