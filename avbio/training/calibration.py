"""Measure trials of held-out speakers, and fit the fusion and the thresholds to them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.errors import InputError
from avbio.liveness.countermeasures import CONDITIONS, COUNTERMEASURES, measured
from avbio.liveness.coupling import Coupling
from avbio.liveness.encoders import Encoders
from avbio.liveness.fusion import Fusion
from avbio.liveness.learned import USUAL_LAGS, is_glimpsed, measure, shortfall
from avbio.stats.calibration import (
    DEFAULT_FALSE_ACCEPT_RATE,
    FEW_PEOPLE_MARGIN,
    Calibration,
    Thresholds,
)
from avbio.training.head_material import Film
from avbio.training.material import Material
from avbio.training.trials import GENUINE, Trials

TRIAL_SECONDS, TRIAL_FRAME_RATES = (1.5, 3, 6, 10), (25, 9, 5)
_ROUND_SHARES = (0.5, 0.25, 0.25)  # of each frame rate
# The mixture of attacks that the score is against. A larger share refuses more of that attack,
# and more live speakers with it.
_PRIORS = {
    "dub": 0.85,
    "timed dub": 0.02,
    "retake": 0.02,
    "half dub": 0.02,
    "puppet": 0.04,
    "half puppet": 0.015,
    "mouth on a photo": 0.025,
    "face on a photo": 0.006,
    "mouth on a video": 0.002,
    "redrawn mouth": 0.002,
}
ATTACKS = tuple(_PRIORS)
# These come close to a live speaker. Where the speech is short or the camera slow, the evidence
# against them is marked down until no more than this share passes at the default rate.
_CLOSE_ATTACKS, _MOST_PASSING = ("half dub", "half puppet", "retake", "timed dub"), 0.026
_LEAST_THRESHOLD = 1.0  # at the default rate
_MAIN_FEATURES = {"half dub": "weakest_weighted_match"}  # where that is not the first
_RIDGE = 2e-3
_SHIFT_TERMS = (*CONDITIONS, "size*size", "size*slowness")  # every countermeasure's last features


def _features(name: str) -> tuple[str, ...]:
    """Its own, the weight of the main one by the conditions, and the conditions."""
    own = [each for each in COUNTERMEASURES[name].features if "size" not in each]
    main = _MAIN_FEATURES.get(name, own[0])
    return (*own, *(f"{main}*{each}" for each in CONDITIONS), *_SHIFT_TERMS)


FEATURES = {name: _features(name) for name in ATTACKS}


class Group(NamedTuple):
    kind: str
    seconds: float
    frame_rate: float


# For each group of trials: (trials, features) measurements against each attack.
Measurements = dict[Group, dict[str, Floats]]


def measure_trials(
    encoders: Encoders,
    coupling: Coupling,
    materials: Sequence[Material],
    offsets: Sequence[float],
    films: Sequence[Film],
    rounds: int,
    rng: np.random.Generator,
) -> Measurements:
    """Trials that would be "undecided" are left out: they have no score to calibrate."""
    assert encoders.head_network is not None
    rows, heads, speakers = (
        defaultdict(list),
        defaultdict(list),
        {m.clip.speaker for m in materials},
    )
    for film in (each for each in films if each.speaker in speakers):
        heads[film.kind].append(encoders.head_network(film.maps.astype(np.float32)))
    for rate, share in zip(TRIAL_FRAME_RATES, _ROUND_SHARES, strict=True):
        trials = Trials(encoders, materials, offsets, heads, rate, rng)
        for seconds in TRIAL_SECONDS:
            for kind, pairing in trials.draw(seconds, round(share * rounds)):
                if shortfall(pairing):
                    continue
                measures = measure(coupling, pairing, USUAL_LAGS, pairing.curve(USUAL_LAGS))
                if measures and is_glimpsed(measures):
                    found = [measured(name, measures, FEATURES[name]) for name in ATTACKS]
                    rows[Group(kind, seconds, rate)].append(found)
    return {
        group: dict(zip(ATTACKS, map(np.array, zip(*found, strict=True)), strict=True))
        for group, found in rows.items()
    }


def pooled(parts: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
    return {name: np.vstack([each[name] for each in parts]) for name in ATTACKS}


def _of_kind(measurements: Measurements, kind: str) -> list[dict[str, Floats]]:
    return [rows for group, rows in measurements.items() if group.kind == kind]


def _fitted(measurements: Measurements) -> Fusion:
    """An attack without trials, which a small folder may not yield, gets no countermeasure."""
    kinds = {group.kind for group in measurements}
    if missing := {GENUINE, "dub"} - kinds:
        raise InputError(
            f'there is too little speech to calibrate on: no "{min(missing)}" trial was judged'
        )
    trials = {kind: pooled(_of_kind(measurements, kind)) for kind in kinds}
    dub = Calibration.fit(trials[GENUINE]["dub"], trials["dub"]["dub"], _RIDGE / 20)
    calibrations = {"dub": dub}
    for name in (each for each in ATTACKS[1:] if each in kinds):
        # Only attacks that get past the first test need another, so those are the ones to fit on.
        classes = []
        for rows in (trials[GENUINE], trials[name]):
            in_step = dub(rows["dub"])
            classes.append(rows[name][in_step >= min(0, float(np.quantile(in_step, 0.8)))])
        calibrations[name] = Calibration.fit(classes[0], classes[1], _RIDGE)
    priors = np.array([_PRIORS[name] for name in calibrations])
    conditions = trials[GENUINE]["dub"][:, -len(_SHIFT_TERMS) :][:, : len(CONDITIONS)]
    return Fusion(
        {name: FEATURES[name] for name in calibrations},
        calibrations,
        priors / priors.sum(),
        np.array([conditions.min(axis=0), conditions.max(axis=0)]),
    )


def _thresholds(fusion: Fusion, measurements: Measurements) -> Thresholds:
    """They hold for the dubs of each length, and of each frame rate."""
    dubs = defaultdict(list)
    for group, rows in measurements.items():
        if group.kind == "dub":
            scores = fusion.combine(fusion.margins(rows))
            dubs["seconds", group.seconds].append(scores)
            dubs["frame rate", group.frame_rate].append(scores)
    return Thresholds.fit(*map(np.concatenate, dubs.values()), margin=FEW_PEOPLE_MARGIN)


def _marked_down(fusion: Fusion, name: str, measurements: Measurements, threshold: float) -> Fusion:
    """By a smooth function of the conditions, which is fitted to what each group needs."""
    place, conditions, needs, counts = fusion.names.index(name), [], [], []
    for rows in _of_kind(measurements, name):
        margins = fusion.margins(rows)
        others = fusion.combine(np.delete(margins, place, axis=1))
        room = np.log(np.maximum(-np.expm1(np.minimum(threshold - others, 0)), 1e-30))
        needs.append(np.quantile(margins[:, place] - threshold + room, 1 - _MOST_PASSING))
        conditions.append([*rows[name][:, -len(_SHIFT_TERMS) :].mean(axis=0), 1])
        counts.append(len(margins))
    weights = np.sqrt(counts)[:, None]
    shift = np.linalg.lstsq(conditions * weights, np.maximum(needs, 0) * weights[:, 0], 1e-3)[0]
    own = fusion.calibrations[name]
    padded = np.pad(shift[:-1], (len(own.weights) - len(_SHIFT_TERMS), 0))
    lower = Calibration(own.weights - padded, own.bias - float(shift[-1]))
    return replace(fusion, calibrations={**fusion.calibrations, name: lower})


def calibrate(measurements: Measurements) -> tuple[Fusion, Thresholds]:
    fusion = _fitted(measurements)
    plain = fusion.calibrations
    # Each countermeasure stops some of the others' attacks, so all are marked down a second time.
    for name in [each for each in _CLOSE_ATTACKS if each in plain] * 2:
        afresh = replace(fusion, calibrations={**fusion.calibrations, name: plain[name]})
        fusion = _marked_down(afresh, name, measurements, _LEAST_THRESHOLD)
    fitted = _thresholds(fusion, measurements)
    lack = max(_LEAST_THRESHOLD - fitted(DEFAULT_FALSE_ACCEPT_RATE), 0)
    return fusion, Thresholds(fitted.rates, fitted.scores + lack)
