"""The learned model that a caller's `model=` names."""

import logging
import os
from functools import cache

from avbio.core.errors import InputError
from avbio.core.files import StrPath
from avbio.liveness.learned import LearnedModel
from avbio.liveness.model import LivenessModel
from avbio.stats.calibration import Thresholds
from avbio.stats.fitted import FittedThresholds
from avbio.weights.bundled import DATA
from avbio.weights.storage import OtherKindError, load_one_of

logger = logging.getLogger(__name__)

_EARLIER = "default-0.2"
BUNDLED = ("default", "classic", _EARLIER)
ModelChoice = StrPath | LivenessModel


@cache
def _bundled(name: str, kind: type[LivenessModel]) -> LivenessModel:
    return kind.load(DATA / f"liveness-{name}.npz")


def load_liveness_model(model: ModelChoice, *kinds: type[LivenessModel]) -> LivenessModel:
    """`kinds` are the classes of the first of BUNDLED, or of the first two."""
    if isinstance(model, LivenessModel):
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError(
            f'model must be "default", "classic", a path or a loaded model; got {model!r}'
        )
    if model in BUNDLED:
        return _bundled(model, dict(zip(BUNDLED, kinds, strict=False)).get(model, LearnedModel))
    return load_one_of(model, *kinds)


def load_learned_model(model: ModelChoice = "default", job: str = "this") -> LearnedModel:
    try:
        if isinstance(loaded := load_liveness_model(model, LearnedModel), LearnedModel):
            return loaded
    except OtherKindError as error:
        if not error.kind.endswith("-liveness"):
            raise
    raise InputError(f"{job} needs the default model or one trained like it, not a classic one")


def as_fitted(model: ModelChoice, thresholds: FittedThresholds) -> ModelChoice:
    """Stored thresholds hold only for the default model of the release that fitted them."""
    names = {name for trait, name in thresholds.curves if trait == "liveness"}
    if model != "default" or not names or load_learned_model().name in names:
        return model
    if load_learned_model(_EARLIER).name not in names:
        return model
    logger.warning(
        "these thresholds select the model of release 0.2.0, which lets a pasted mouth pass; "
        "run avbio evaluate again"
    )
    return _EARLIER


def fitted_thresholds(model: LivenessModel, given: FittedThresholds) -> Thresholds | None:
    if not given.curves:
        return None
    if (fitted := given.of("liveness", model.name)) is None:
        raise InputError("these thresholds were fitted for identity, not for liveness")
    return fitted
