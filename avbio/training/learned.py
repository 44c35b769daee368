"""The recipe for the default model.

It is two sets of networks side by side. Each leaves out another quarter of the speakers, whose
trials then fit the fusion and the thresholds.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from avbio.capture.observation import Observation
from avbio.core.errors import InputError
from avbio.core.parallel.threads import ordered_map
from avbio.core.progress import Progress, reported
from avbio.liveness.coupling import Coupling
from avbio.liveness.encoders import Encoders
from avbio.liveness.learned import LearnedModel
from avbio.liveness.loading import load_learned_model
from avbio.timeline.offset import synchronise
from avbio.training.calibration import Measurements, calibrate, measure_trials, pooled
from avbio.training.corpus import FOLDS, Clip, folds
from avbio.training.encoders import train_encoders
from avbio.training.fitting import OnStep, one_thread_each, train_together
from avbio.training.head_material import Film, make_films
from avbio.training.heads import train_inspector
from avbio.training.material import Material, prepare
from avbio.training.members import Member, export
from avbio.training.trials import embedded

_STEPS, _FINE_TUNING_STEPS = 16_000, 1000
_MEMBERS, _ZEROING_CLIPS = 2, 160
_HEAD_STEPS_SHARE = 0.35
_FILMED_SECONDS_PER_STEP, _LEAST_FILMED_SECONDS = 0.3125, 30
_FILMS_PER_STEP, _LEAST_FILMS = 0.75, 24
_ROUNDS_PER_STEP, _LEAST_ROUNDS = 0.05, 20


def train_learned(
    clips: Sequence[Clip],
    base: LearnedModel | None,
    steps: int | None,
    seed: int,
    threads: int | None,
    progress: Progress,
) -> LearnedModel:
    steps = steps or (_FINE_TUNING_STEPS if base else _STEPS)
    filmed_seconds = max(steps * _FILMED_SECONDS_PER_STEP, _LEAST_FILMED_SECONDS)
    materials = prepare(clips, filmed_seconds, seed, threads, progress)
    groups = groups_of(materials)
    if not all(any(material.puppets for material in group) for group in groups):
        raise InputError("the faces in these clips are too small or too unclear to train on")
    films = make_films(
        materials, max(round(steps * _FILMS_PER_STEP), _LEAST_FILMS), seed, threads, progress
    )
    with one_thread_each():
        members = [Member(seed + n, base.encoders if base else None, n) for n in range(len(groups))]
        jobs = [
            partial(train_member, member, group, films, steps, seed + number)
            for number, (member, group) in enumerate(zip(members, groups, strict=True))
        ]
        total = len(jobs) * (steps + math.ceil(_HEAD_STEPS_SHARE * steps))
        found = train_together(jobs, total, "Training the networks", threads, progress)
        offsets = {clip: late for each in found for clip, late in each.items()}
        return fit_verdict(members, materials, films, offsets, steps, seed, threads, progress)


def splits(clips: Sequence[Clip]) -> list[tuple[list[Clip], list[Clip]]]:
    """The clips that each member is trained on, and those that it leaves out."""
    return folds(clips, FOLDS)[:_MEMBERS]


def groups_of(materials: Sequence[Material]) -> list[list[Material]]:
    """What each member is trained on."""
    of_clip = {each.clip: each for each in materials}
    return [[of_clip[clip] for clip in training] for training, _ in splits([*of_clip])]


def train_member(
    member: Member,
    materials: Sequence[Material],
    films: Sequence[Film],
    steps: int,
    seed: int,
    on_step: OnStep,
) -> dict[Clip, float]:
    """In place. Returns the seconds by which each clip's sound is late."""
    speakers = {each.clip.speaker for each in materials}
    seen = [film for film in films if film.speaker in speakers]
    train_inspector(member, seen, math.ceil(_HEAD_STEPS_SHARE * steps), seed, on_step)
    late = train_encoders(member, materials, steps, seed, on_step)
    return dict(zip((each.clip for each in materials), late.tolist(), strict=True))


def fit_verdict(
    members: Sequence[Member],
    materials: Sequence[Material],
    films: Sequence[Film],
    offsets: Mapping[Clip, float],
    steps: int,
    seed: int,
    threads: int | None,
    progress: Progress,
) -> LearnedModel:
    """Everything after the networks."""
    rounds, groups = max(round(steps * _ROUNDS_PER_STEP), _LEAST_ROUNDS), groups_of(materials)
    alone = [export([member]) for member in members]

    def stage(number: int) -> Measurements:
        rng, seen = np.random.default_rng([seed, number]), set(groups[number])
        coupling = fit_coupling(alone[number], groups[number], offsets, rng)
        held_out = [each for each in materials if each not in seen]
        late = [offsets[each.clip] for each in held_out]
        return measure_trials(alone[number], coupling, held_out, late, films, rounds, rng)

    stages = ordered_map(stage, range(len(members)), threads)
    parts = list(reported(stages, len(members), "Calibrating", progress))
    measurements = {
        group: pooled([each[group] for each in parts if group in each])
        for group in sorted({group for each in parts for group in each})
    }
    encoders = export(members)
    coupling = fit_coupling(encoders, materials, offsets, np.random.default_rng(seed))
    model = LearnedModel(encoders, coupling, *calibrate(measurements))
    return with_zero_of(load_learned_model(), model, [each.clip for each in materials])


def with_zero_of(
    reference: LearnedModel, model: LearnedModel, clips: Sequence[Clip]
) -> LearnedModel:
    """Training takes the clips' median offset for zero, and they may all be out of step."""
    differences = []
    for clip in clips[:: math.ceil(len(clips) / _ZEROING_CLIPS)]:
        seen = Observation([clip.track], clip.sound)
        true, own = (synchronise(each, seen, 0.5).offset for each in (reference, model))
        if true is not None and own is not None:
            differences.append(true - own)
    lead = float(np.median(differences or [0]))
    return replace(model, encoders=replace(model.encoders, lead_seconds=lead))


def fit_coupling(
    encoders: Encoders,
    materials: Sequence[Material],
    offsets: Mapping[Clip, float],
    rng: np.random.Generator,
) -> Coupling:
    pairings = [
        embedded(
            replace(encoders, head_network=None),
            take,
            material.powers[rng.integers(len(material.powers))],
            offsets[material.clip],
        )
        for material in materials
        for take in material.takes[:3]
    ]
    return Coupling.fit(pairings, int(rng.integers(1 << 31)), threads=1)
