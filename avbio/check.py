"""The public liveness calls."""

import math
import os
from dataclasses import replace
from functools import cache
from numbers import Real
from pathlib import Path

from avbio.capture.observation import observe
from avbio.core.deadlines import deadline
from avbio.core.errors import InputError, UndecidedError
from avbio.core.files import StrPath
from avbio.liveness.learned import LearnedModel
from avbio.liveness.model import DEFAULT_FALSE_ACCEPT_RATE, LivenessModel
from avbio.liveness.phrase import with_phrase
from avbio.liveness.result import LivenessResult, SyncResult, with_damage
from avbio.media import Limits, Source
from avbio.papers.liveness import ClassicModel
from avbio.phrases.listening import Listener, RecogniserChoice
from avbio.stats.calibration import Thresholds, checked_rate
from avbio.stats.fitted import ThresholdsChoice, load_thresholds
from avbio.timeline.offset import synchronise
from avbio.weights.storage import load_one_of

DATA = Path(__file__).parent / "data"
BUNDLED = ("default", "classic")
ModelChoice = StrPath | LivenessModel


@cache
def _bundled(name: str) -> LivenessModel:
    return load_model(DATA / f"liveness-{name}.npz")


def load_model(model: ModelChoice = "default") -> LivenessModel:
    """A liveness model: "default", "classic", or the path of one that was trained."""
    if isinstance(model, LivenessModel):
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError(
            f'model must be "default", "classic", a path or a loaded model; got {model!r}'
        )
    if model in BUNDLED:
        return _bundled(model)
    kinds: tuple[type[LivenessModel], ...] = LearnedModel, ClassicModel
    return load_one_of(model, *kinds)


def load_learned_model(model: ModelChoice, job: str) -> LearnedModel:
    loaded = load_model(model)
    if not isinstance(loaded, LearnedModel):
        raise InputError(f"{job} needs the default model or one trained like it, not a classic one")
    return loaded


def portable(model: ModelChoice) -> ModelChoice:
    """For a worker: a bundled model's name, since it has its own copy, or else the loaded model."""
    return model if model in BUNDLED else load_model(model)


def fitted_thresholds(model: LivenessModel, choice: ThresholdsChoice) -> Thresholds | None:
    if not (given := load_thresholds(choice)).curves:
        return None
    if (fitted := given.of("liveness", model.name)) is None:
        raise InputError("these thresholds were fitted for identity, not for liveness")
    return fitted


def check_liveness(
    recording: Source,
    *,
    audio: Source | None = None,
    phrase: str | None = None,
    recogniser: RecogniserChoice = None,
    model: ModelChoice = "default",
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    thresholds: ThresholdsChoice = None,
    limits: Limits | None = None,
    threads: int | None = None,
    timeout: float | None = None,
) -> LivenessResult:
    """Judge whether a live person is speaking. The result is true only if the verdict is "live".

    recording: a path, bytes, a binary file or a `Recording`.
    audio: a separate soundtrack, which starts when the recording does.
    phrase: words that the speaker must say. It needs the `phrase` extra, or a `recogniser`.
    recogniser: a model's name or folder, or a function from 16 kHz samples to text.
    false_accept_rate: the largest share of dubs that may be called "live".
    thresholds: fitted on your own recordings by `evaluate_liveness`, to replace the model's.
    threads: the most to start, or with 1 none. By default every core is used.
    timeout: seconds after which the call gives up, with DeadlineError.
    """
    loaded, rate = load_model(model), checked_rate(false_accept_rate)
    fitted = fitted_thresholds(loaded, thresholds)
    if phrase is not None:
        load_learned_model(loaded, "checking a phrase")
    listener = None if phrase is None else Listener.of(phrase, recogniser)
    with deadline(timeout):
        seen = observe(recording, audio, limits, threads)
        result = loaded.judge(seen, rate, fitted)
        return result if listener is None else with_phrase(result, seen.sound, listener)


def liveness_score(
    recording: Source,
    *,
    audio: Source | None = None,
    phrase: str | None = None,
    recogniser: RecogniserChoice = None,
    model: ModelChoice = "default",
    limits: Limits | None = None,
    threads: int | None = None,
    timeout: float | None = None,
) -> float:
    """The log-likelihood ratio of a live speaker against an attack: `check_liveness`'s score.

    Raises UndecidedError if the recording cannot be judged.
    """
    result = check_liveness(
        recording,
        audio=audio,
        phrase=phrase,
        recogniser=recogniser,
        model=model,
        limits=limits,
        threads=threads,
        timeout=timeout,
    )
    if result.score is None:
        raise UndecidedError(result.message, result.reason)
    return result.score


def sync_offset(
    recording: Source,
    *,
    audio: Source | None = None,
    max_offset: float = 2.0,
    model: ModelChoice = "default",
    limits: Limits | None = None,
    threads: int | None = None,
    timeout: float | None = None,
) -> SyncResult:
    """Measure how long after the picture the sound comes, searching `max_offset` seconds each
    way."""
    if not isinstance(max_offset, Real) or not 0 < max_offset < math.inf:
        raise InputError(f"max_offset must be a positive number of seconds; got {max_offset!r}")
    loaded = load_learned_model(model, "measuring an offset")
    with deadline(timeout):
        seen = observe(recording, audio, limits, threads)
        result = synchronise(loaded, seen, max_offset)
    return replace(result, message=with_damage(result.message, seen.damage), damage=seen.damage)
