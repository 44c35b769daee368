"""Each kind of attack that a model can test for, and the features that show it.

A model file names its countermeasures and their features. So either can be added to, but what a
name measures never changes.
"""

from collections.abc import Callable
from dataclasses import dataclass

from avbio.liveness.measures import Features, Measures


@dataclass(frozen=True)
class Countermeasure:
    measure: Callable[[Measures], Features]
    features: tuple[str, ...]
    reason: str  # of a spoof whose likeliest attack this is


_PUPPET = (
    "articulation",
    "match_beyond_loudness",
    "lips_explained_by_loudness",
    "shapes_following_loudness",
    "log_shape_variety",
    "log_roughness",
)
COUNTERMEASURES = {
    "dub": Countermeasure(Measures.dub_features, ("correlation", "coupling"), "mismatch"),
    "half dub": Countermeasure(
        Measures.half_dub_features,
        ("weakest_match", "whole_match", "stretch_size", "sized_weakest_match"),
        "partial_match",
    ),
    "puppet": Countermeasure(Measures.puppet_features, _PUPPET, "animated_photo"),
    "half puppet": Countermeasure(
        Measures.half_puppet_features,
        (*_PUPPET, "whole_articulation", "stretch_size", "sized_articulation"),
        "partial_match",
    ),
}


def measured(name: str, measures: Measures, features: tuple[str, ...] | None = None) -> list[float]:
    """The named features of one countermeasure, or by default all of them."""
    found = COUNTERMEASURES[name].measure(measures)
    return [found[feature] for feature in features or COUNTERMEASURES[name].features]
