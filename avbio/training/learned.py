"""The recipe for the default model.

The encoders that ship see every clip. Shorter trainings that each leave speakers out supply the
trials on which the fusion and the thresholds are fitted.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.errors import InputError
from avbio.core.parallel.threads import ordered_map
from avbio.core.progress import Progress, reported
from avbio.liveness.countermeasures import COUNTERMEASURES, measured
from avbio.liveness.coupling import Coupling
from avbio.liveness.encoders import Encoders
from avbio.liveness.fusion import Fusion
from avbio.liveness.learned import NORMAL_LAGS, LearnedModel, measure, shortfall
from avbio.stats.calibration import FEW_PEOPLE_MARGIN, Calibration, Thresholds
from avbio.training.corpus import Clip, folds
from avbio.training.encoders import Networks, train_networks
from avbio.training.fitting import one_thread_each, train_together
from avbio.training.material import Material, prepare
from avbio.training.trials import Trials, embedded

_STEPS, _FINE_TUNING_STEPS = 7500, 600
_FOLDS = 3  # together they take as many steps as the final training, so two cores end together
_FILMED_SECONDS_PER_STEP, _LEAST_FILMED_SECONDS = 0.5, 40
TRIAL_SECONDS = (1.5, 3, 6, 10)
_ROUNDS_PER_STEP, _LEAST_ROUNDS = 0.07, 30
# The mixture of attacks that the score is against. A larger share refuses more of that attack,
# and more live speakers with it.
_PRIORS = {"dub": 0.87, "half dub": 0.04, "puppet": 0.06, "half puppet": 0.03}
ATTACKS = tuple(_PRIORS)
_RIDGE = 2e-3

# For each clip length and kind of trial: (trials, n) measurements against each attack.
Measurements = dict[tuple[float, str], dict[str, Floats]]


@dataclass(frozen=True)
class Fold:
    encoders: Encoders
    coupling: Coupling
    held_out: list[Material]


@dataclass(frozen=True)
class Training:
    model: LearnedModel
    folds: list[Fold]
    measurements: Measurements


def train_learned(
    clips: Sequence[Clip],
    base: LearnedModel | None,
    steps: int | None,
    seed: int,
    threads: int | None,
    progress: Progress,
) -> Training:
    steps = steps or (_FINE_TUNING_STEPS if base else _STEPS)
    filmed_seconds = max(steps * _FILMED_SECONDS_PER_STEP, _LEAST_FILMED_SECONDS)
    materials = {
        each.clip: each for each in prepare(clips, filmed_seconds, seed, threads, progress)
    }
    splits = [clips, *(training for training, _ in folds(clips, _FOLDS))]
    groups = [[materials[clip] for clip in training] for training in splits]
    if not all(any(material.puppets for material in group) for group in groups):
        raise InputError("the faces in these clips are too small or too unclear to train on")
    with one_thread_each():
        encoders, late = _train_all(groups, base, steps, seed, threads, progress)
        return fit_verdict(
            encoders,
            groups,
            dict(zip(clips, late.tolist(), strict=True)),
            steps,
            seed,
            threads,
            progress,
        )


def fit_verdict(
    encoders: Sequence[Encoders],
    groups: Sequence[Sequence[Material]],
    offsets: Mapping[Clip, float],
    steps: int,
    seed: int,
    threads: int | None,
    progress: Progress,
) -> Training:
    """Everything after the encoders. The first group is all the material, and the rest are
    folds."""
    rounds = max(round(steps * _ROUNDS_PER_STEP), _LEAST_ROUNDS)

    def stage(index: int) -> tuple[Fold, Measurements]:
        rng, seen = np.random.default_rng([seed, index]), set(groups[index])
        coupling = _fit_coupling(encoders[index], groups[index], offsets, rng)
        fold = Fold(encoders[index], coupling, [each for each in groups[0] if each not in seen])
        return fold, measure_trials(fold, offsets, rounds, rng)

    stages = ordered_map(stage, range(len(groups)), threads)
    (final, _), *rest = reported(stages, len(groups), "Calibrating", progress)
    measurements = pooled([trials for _, trials in rest])
    model = LearnedModel(final.encoders, final.coupling, *calibrate(measurements))
    return Training(model, [fold for fold, _ in rest], measurements)


def _train_all(
    groups: Sequence[Sequence[Material]],
    base: LearnedModel | None,
    steps: int,
    seed: int,
    threads: int | None,
    progress: Progress,
) -> tuple[list[Encoders], Floats]:
    """Encoders for each group, and the first group's offsets."""
    networks = [
        Networks(seed + index, base.encoders if base else None) for index in range(len(groups))
    ]
    lengths = [steps] + [-(-steps // _FOLDS)] * (len(groups) - 1)
    jobs = [
        partial(train_networks, networks[index], group, lengths[index], seed + index)
        for index, group in enumerate(groups)
    ]
    offsets = train_together(jobs, sum(lengths), "Training the encoders", threads, progress)
    return [each.export() for each in networks], offsets[0]


def _fit_coupling(
    encoders: Encoders,
    materials: Sequence[Material],
    offsets: Mapping[Clip, float],
    rng: np.random.Generator,
) -> Coupling:
    pairings = [
        embedded(
            encoders,
            take,
            material.powers[rng.integers(len(material.powers))],
            offsets[material.clip],
        )
        for material in materials
        for take in material.takes
    ]
    return Coupling.fit(pairings, int(rng.integers(1 << 31)), threads=1)


def measure_trials(
    fold: Fold, offsets: Mapping[Clip, float], rounds: int, rng: np.random.Generator
) -> Measurements:
    """Trials that would be "undecided" are left out: they have no score to calibrate."""
    filmed = [material for material in fold.held_out if material.takes or material.puppets]
    trials = Trials(fold.encoders, filmed, [offsets[material.clip] for material in filmed], rng)
    rows = defaultdict(list)
    for seconds in TRIAL_SECONDS:
        for kind, pairing in trials.draw(seconds, rounds):
            if not shortfall(pairing) and (
                measures := measure(fold.coupling, pairing, NORMAL_LAGS, pairing.curve(NORMAL_LAGS))
            ):
                rows[float(seconds), kind].append([measured(name, measures) for name in ATTACKS])
    return {
        key: dict(zip(ATTACKS, map(np.array, zip(*found, strict=True)), strict=True))
        for key, found in rows.items()
    }


def pooled(parts: Sequence[Measurements]) -> Measurements:
    return {
        key: {
            name: np.vstack([each[key][name] for each in parts if key in each]) for name in ATTACKS
        }
        for key in sorted({key for each in parts for key in each})
    }


def calibrate(measurements: Measurements) -> tuple[Fusion, Thresholds]:
    def gathered(kind: str, against: str) -> Floats:
        found = [rows[against] for (_, each), rows in measurements.items() if each == kind]
        if not found:
            raise InputError(
                f'the clips hold too little speech to calibrate on: no "{kind}" trial was judged'
            )
        return np.vstack(found)

    calibrations = {
        "dub": Calibration.fit(gathered("genuine", "dub"), gathered("dub", "dub"), _RIDGE / 20)
    }
    for name in ATTACKS[1:]:
        # Only attacks that get past the first test need another, so those are the ones to fit on.
        classes = []
        for kind in ("genuine", name):
            in_step = calibrations["dub"](gathered(kind, "dub"))
            classes.append(
                gathered(kind, name)[in_step >= min(0, float(np.quantile(in_step, 0.8)))]
            )
        calibrations[name] = Calibration.fit(classes[0], classes[1], _RIDGE)
    features = {name: COUNTERMEASURES[name].features for name in ATTACKS}
    fusion = Fusion(features, calibrations, np.array([_PRIORS[name] for name in ATTACKS]))
    dubs = [
        fusion.combine(fusion.margins(rows))
        for (_, kind), rows in measurements.items()
        if kind == "dub"
    ]
    return fusion, Thresholds.fit(*dubs, margin=FEW_PEOPLE_MARGIN)
