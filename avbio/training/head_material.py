"""Short films of whole heads and of composites, as the maps that the head network is fed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.parallel.threads import ordered_map
from avbio.core.progress import Progress, reported
from avbio.faces.head_maps import head_maps
from avbio.features.encoder_inputs import MEL_RATE
from avbio.simulation.composites import COMPOSITES
from avbio.simulation.filming import Footage, filmed
from avbio.simulation.staging import in_a_room, nodding
from avbio.training.corpus import FOLDS, folds
from avbio.training.material import Material, close_up, shares

WHOLE = "whole head"
KINDS = (WHOLE, *COMPOSITES)
_KIND_SHARES = (0.36, 0.16, 0.16, 0.18, 0.14)
_FILM_SECONDS = 1.9
# Glimpses need only a few frames a second, and a film costs in proportion to its frames.
_SOURCE_RATE = 12
_MOST_SOURCE_SECONDS = 12
_LEAST_SPEECH, _LEAST_SIZE = 0.4, 120


@dataclass(frozen=True, eq=False)
class Film:
    speaker: str  # whose mouth it shows
    kind: str
    maps: Floats  # of each glimpse during speech


def _spoken(material: Material, start: float, end: float) -> float:
    times = np.arange(len(material.speech)) / MEL_RATE
    return float(np.interp(np.linspace(start, end), times, material.speech).mean())


def _source(material: Material) -> Footage:
    first, footage = material.clip.span[0], close_up(material.clip)
    every = max(round(1 / _SOURCE_RATE / np.median(np.diff(footage.times))), 1)
    return footage.between(first, first + _MOST_SOURCE_SECONDS, every)


def _film(
    kind: str, material: Material, own: Footage, other: Footage, rng: np.random.Generator
) -> Film | None:
    room = max(own.times[-1] - own.times[0] - _FILM_SECONDS, 0)
    starts = own.times[0] + room * rng.random(2)
    start = max(starts, key=lambda each: _spoken(material, each, each + _FILM_SECONDS))
    footage = own.between(start, start + _FILM_SECONDS, int(rng.choice([1, 2, 2])))
    unrest = float(rng.choice([0, 0.5, 1, 2]))
    if kind != WHOLE:
        is_pasted = kind != "redrawn mouth"
        if is_pasted and rng.random() < 0.5:
            footage = nodding(footage, rng)
        footage = COMPOSITES[kind](footage, other if rng.random() < 0.8 else own, rng)
        if kind.endswith("photo") and rng.random() < 0.93:
            unrest = 0
    for _ in range(rng.poisson(unrest)):
        footage = nodding(footage, rng)
    track = filmed(
        in_a_room(footage, unrest, rng) if rng.random() < 0.7 else footage, rng, _LEAST_SIZE
    )
    maps = [
        head_maps(each.views)
        for each in (track.glimpses if track else ())
        if _spoken(material, each.seconds, each.end_seconds) > _LEAST_SPEECH
    ]
    return Film(material.clip.speaker, kind, np.array(maps, np.float16)) if maps else None


def make_films(
    materials: Sequence[Material], count: int, seed: int, threads: int | None, progress: Progress
) -> list[Film]:
    """Both faces of a composite are of one fold, so that those left out are never seen."""
    of_clip = {each.clip: each for each in materials}
    odds = dict(zip(of_clip, shares([*of_clip]), strict=True))
    films: list[Film] = []
    for fold, (_, clips) in enumerate(folds([*of_clip], FOLDS)):
        rng, own = np.random.default_rng([seed, fold]), np.array([odds[clip] for clip in clips])
        pairs = rng.choice(len(clips), (round(count * own.sum()), 2), p=own / own.sum())
        used = [of_clip[clips[each]] for each in np.unique(pairs)]
        sources = dict(zip(used, ordered_map(_source, used, threads), strict=True))
        jobs = [
            partial(_film, KINDS[kind], first, sources[first], sources[second], generator)
            for (first, second), kind, generator in zip(
                ([of_clip[clips[each]] for each in pair] for pair in pairs),
                rng.choice(len(KINDS), len(pairs), p=_KIND_SHARES),
                rng.spawn(len(pairs)),
                strict=True,
            )
        ]
        made = ordered_map(lambda job: job(), jobs, threads)
        films += filter(
            None, reported(made, len(jobs), f"Making composites ({fold + 1})", progress)
        )
    return films
