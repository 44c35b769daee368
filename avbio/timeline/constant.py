"""The one offset that suits a whole recording best, and how sure that is."""

import math
from dataclasses import dataclass, replace

import numpy as np

from avbio.core.arrays import Floats, Integers
from avbio.liveness.learned import LearnedModel, measure
from avbio.liveness.synchrony import peak_seconds
from avbio.timeline.survey import Sighting, Survey

_SAME_PEAK_STEPS = 4
_MEASURED_SIGHTINGS = 3  # the best ones, since the calibrated test takes time


@dataclass(frozen=True, eq=False)
class Constant:
    offset: float
    is_clear: bool
    confidence: float
    speaker: int
    curve: Floats


def best_constant(model: LearnedModel, survey: Survey, lags: Integers) -> Constant | None:
    """None if hardly any speech meets a face."""
    curves: dict[Sighting, Floats] = {}
    for each in survey.sightings:
        pairing, shift = survey.pairing(each, lags)
        curves[each] = pairing.curve(lags + shift)
    agreed = int(np.sum([np.square(each.clip(0)) for each in curves.values()], axis=0).argmax())
    is_one_scene = len({each.scene for each in curves}) == 1
    near = np.abs(lags - lags[agreed]) <= (np.inf if is_one_scene else _SAME_PEAK_STEPS)
    ranked, found = sorted(curves, key=lambda each: -curves[each][near].max()), []
    for each in ranked:
        pairing, shift = survey.pairing(each, lags)
        if measures := measure(model.coupling, pairing, lags[near] + shift, curves[each][near]):
            found.append((model.in_step_ratio(measures, len(lags) * len(curves)), each, measures))
        if len(found) == _MEASURED_SIGHTINGS:
            break
    if not found:
        return None
    ratio, best, measures = max(found, key=lambda each: each[0])
    # Each scene counts by its best face, and by how well that matches.
    leaders = {each.scene: each for each in [*ranked[::-1], best]}.values()
    weights = np.array([max(curves[each][near].max(), 1e-3) for each in leaders])
    curve = np.einsum("s,sl->l", weights / np.linalg.norm(weights), [curves[e] for e in leaders])
    peak = int(curve.argmax())
    better = replace(measures, correlation=measures.correlation + 1)
    slope = model.in_step_ratio(better, 1) - model.in_step_ratio(measures, 1)
    odds = np.exp(slope * (curve - curve.max()))
    alone = odds[np.abs(lags - lags[peak]) <= _SAME_PEAK_STEPS].sum() / odds.sum()
    # A peak on the edge may be the flank of one beyond it.
    is_clear = ratio >= model.clear_ratio and 0 < peak < len(lags) - 1
    confidence = min(float(alone), 1) * (1 + math.tanh(ratio / 2)) / 2
    return Constant(peak_seconds(lags, curve, peak), is_clear, confidence, best.place, curve)
