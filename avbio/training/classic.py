"""The recipe for the paper's model. It needs no PyTorch."""

from collections.abc import Iterator, Sequence

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.parallel.executors import Executor
from avbio.core.progress import Progress, no_progress, reported
from avbio.features.activity import activity_states
from avbio.features.dynamics import standardised
from avbio.features.paper import acoustic_features
from avbio.papers.liveness import ClassicModel, HypothesisTests, paired_features
from avbio.stats import CoInertia, CoupledHMM, IndependentHMM
from avbio.stats.calibration import Calibration, Thresholds
from avbio.training.corpus import Clip, balanced, folds

Features = Sequence[Floats]  # acoustic, visual

_DIMENSIONS, _STATES, _COMPONENTS, _ITERATIONS = 8, (5, 5), 8, 20
SECONDS_PER_SPEAKER = 100  # more of one speaker would make the model theirs
_FOLDS = 3
_DUBS_PER_CLIP = 8


def clip_features(clip: Clip) -> Features:
    return paired_features(acoustic_features(clip.sound.samples), clip.track)[1:]


def fit_tests(
    features: Sequence[Features],
    seed: int = 0,
    threads: int | None = None,
    executor: Executor | None = None,
) -> HypothesisTests:
    normalised = [[standardised(stream) for stream in pair] for pair in features]
    coinertia = CoInertia(_DIMENSIONS).fit(*map(np.concatenate, zip(*normalised, strict=True)))
    recordings = [coinertia.transform(*pair) for pair in normalised]
    states = [
        np.stack([activity_states(stream[:, 0]) for stream in one], axis=1) for one in recordings
    ]
    coupled = CoupledHMM(_STATES, _COMPONENTS, n_iterations=_ITERATIONS, seed=seed)
    independent = IndependentHMM(_STATES, _COMPONENTS, n_iterations=_ITERATIONS, seed=seed)
    for model in (coupled, independent):
        model.fit(recordings, states, threads=threads, executor=executor)
    return HypothesisTests(coinertia, coupled, independent)


def joined_scores(tests: HypothesisTests, pairs: Sequence[Features]) -> Floats:
    """The four tests' scores for (acoustic, visual) pairs, each cut to its shorter stream, end
    to end."""
    parts = [
        tests.project(acoustic[: len(visual)], visual[: len(acoustic)])
        for acoustic, visual in pairs
    ]
    scores: Floats = tests.frame_ratios([np.concatenate(s) for s in zip(*parts, strict=True)]).mean(
        axis=1
    )
    return scores


def _dubs(
    clip: Clip, pool: Sequence[Clip], features: dict[Clip, Features], rng: np.random.Generator
) -> Iterator[Features]:
    """The clip's picture with its speaker's other clips' sound, or else its own sound rotated."""
    others = [other for other in pool if other.speaker == clip.speaker and other is not clip]
    acoustic, visual = features[clip]
    for other in rng.permutation(len(others))[:_DUBS_PER_CLIP]:
        yield features[others[other]][0], visual
    for share in np.linspace(0.25, 0.75, max(_DUBS_PER_CLIP - len(others), 0)):
        yield np.roll(acoustic, round(share * len(acoustic)), axis=0), visual


def train_classic(
    clips: Sequence[Clip],
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = no_progress,
    executor: Executor | None = None,
) -> ClassicModel:
    """Fit on all the clips, and calibrate on speakers that were left out in turn."""
    rng = np.random.default_rng(seed)
    clips = balanced(clips, SECONDS_PER_SPEAKER, rng)
    features = {clip: clip_features(clip) for clip in clips}
    splits = [*folds(clips, _FOLDS), (list(clips), [])]
    genuine, dubbed = [], []
    for training, held_out in reported(splits, len(splits), "Baum-Welch", progress):
        tests = fit_tests([features[clip] for clip in training], seed, threads, executor)
        for clip in held_out:
            genuine.append(joined_scores(tests, [features[clip]]))
            dubbed += [joined_scores(tests, [dub]) for dub in _dubs(clip, held_out, features, rng)]
    columns = list(
        zip(np.transpose(genuine)[..., None], np.transpose(dubbed)[..., None], strict=True)
    )
    calibrations = [Calibration.fit(*column) for column in columns]
    thresholds = [
        Thresholds.fit(fit(column[1])) for fit, column in zip(calibrations, columns, strict=True)
    ]
    return ClassicModel(tests, calibrations, thresholds)
