"""The public liveness calls, which take the learned model or the paper's."""

from functools import partial

from avbio.capture.observer import observe
from avbio.core.deadlines import deadline
from avbio.core.errors import UndecidedError
from avbio.liveness.learned import LearnedModel
from avbio.liveness.loading import (
    BUNDLED,
    ModelChoice,
    as_fitted,
    fitted_thresholds,
    load_learned_model,
    load_liveness_model,
)
from avbio.liveness.model import LivenessModel
from avbio.liveness.result import LivenessResult
from avbio.media import Limits, Source
from avbio.papers.liveness import ClassicModel
from avbio.phrases.choices import RecogniserChoice
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, checked_rate
from avbio.stats.fitted import ThresholdsChoice, load_thresholds


def load_model(model: ModelChoice = "default") -> LivenessModel:
    """A liveness model: "default", "classic", or the path of one that was trained."""
    return load_liveness_model(model, LearnedModel, ClassicModel)


def portable(model: ModelChoice) -> ModelChoice:
    """For a worker: a bundled model's name, since it has its own copy, or else the loaded model."""
    return model if model in BUNDLED else load_model(model)


def check_liveness(
    recording: Source,
    *,
    audio: Source | None = None,
    phrase: str | None = None,
    language: str | None = None,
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
    phrase: what the speaker must say, in one take. See `check_phrase` for it, `language` and
        `recogniser`.
    false_accept_rate: the largest share of dubs that may be called "live".
    thresholds: fitted on your own recordings by `evaluate_liveness`, to replace the model's.
    threads: the most to start, or with 1 none. By default every core is used.
    timeout: seconds after which the call gives up, with DeadlineError.
    """
    given = load_thresholds(thresholds)
    loaded, rate = load_model(as_fitted(model, given)), checked_rate(false_accept_rate)
    fitted = fitted_thresholds(loaded, given)
    look = partial(observe, recording, audio, limits, threads, thorough=loaded.is_thorough)
    if phrase is None:
        with deadline(timeout):
            return loaded.judge(look(), rate, fitted)
    # A plain check starts sooner without these.
    from avbio.identity.answers import with_phrase
    from avbio.phrases.listening import listen_for

    load_learned_model(loaded, "checking a phrase")
    find = listen_for(phrase, recogniser, language).find
    with deadline(timeout):
        seen = look()
        return with_phrase(loaded.judge(seen, rate, fitted), seen, find)


def liveness_score(
    recording: Source,
    *,
    audio: Source | None = None,
    phrase: str | None = None,
    language: str | None = None,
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
        language=language,
        recogniser=recogniser,
        model=model,
        limits=limits,
        threads=threads,
        timeout=timeout,
    )
    if result.score is None:
        raise UndecidedError(result.message, result.reason)
    return result.score
