"""Each kind of attack that a model can test for, and the features that show it.

A model file names its countermeasures and their features. So either can be added to, but what a
name measures never changes. A name with `*` in it is a product, such as "articulation*slowness".
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from avbio.core.arrays import Floats
from avbio.liveness.measures import Features, Measures

CONDITIONS = ("size", "slowness")  # which any countermeasure may use


@dataclass(frozen=True)
class Countermeasure:
    measure: Callable[[Measures], Features]
    features: tuple[str, ...]
    reason: str  # of a spoof whose likeliest attack this is

    def can_measure(self, features: Iterable[str]) -> bool:
        return {part for name in features for part in name.split("*")} <= {
            *self.features,
            *CONDITIONS,
        }


_PUPPET = (
    "articulation",
    "match_beyond_loudness",
    "lips_explained_by_loudness",
    "shapes_following_loudness",
    "log_shape_variety",
    "log_roughness",
)
_RETAKE = (
    "ample_correlation",
    "quick_match",
    "match_beyond_loudness",
    "mean_cosine",
    "gain_by_drifting",
)
# In the order of the head network's outputs, with their reasons.
_COMPOSITES = {
    "mouth on a photo": "still_head",
    "face on a photo": "still_head",
    "mouth on a video": "foreign_mouth",
    "redrawn mouth": "foreign_mouth",
}
COUNTERMEASURES = {
    "dub": Countermeasure(Measures.dub_features, ("correlation", "coupling"), "mismatch"),
    "timed dub": Countermeasure(Measures.retake_features, _RETAKE, "mismatch"),
    "retake": Countermeasure(Measures.retake_features, _RETAKE, "mismatch"),
    "half dub": Countermeasure(
        Measures.half_dub_features,
        (
            "weakest_match",
            "whole_match",
            "stretch_size",
            "sized_weakest_match",
            "weakest_weighted_match",
            "weakest_slow_match",
        ),
        "partial_match",
    ),
    "puppet": Countermeasure(Measures.puppet_features, _PUPPET, "animated_photo"),
    "half puppet": Countermeasure(
        Measures.half_puppet_features,
        (*_PUPPET, "whole_articulation", "stretch_size", "sized_articulation", "weakest_head"),
        "partial_match",
    ),
    **{
        name: Countermeasure(partial(Measures.head_features, kind=kind), ("head",), reason)
        for kind, (name, reason) in enumerate(_COMPOSITES.items())
    },
}


def measured(
    name: str, measures: Measures, features: Iterable[str], ranges: Floats | None = None
) -> list[float]:
    """Those features of one countermeasure, with each of the CONDITIONS held to its range."""
    conditions = [measures.conditions[each] for each in CONDITIONS]
    if ranges is not None:
        conditions = np.clip(conditions, *ranges).tolist()
    found = COUNTERMEASURES[name].measure(measures) | dict(zip(CONDITIONS, conditions, strict=True))
    return [math.prod(found[part] for part in each.split("*")) for each in features]
