"""The twins paper's system: three voice features, three face features, and their fusion."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from avbio.core.arrays import Floats, Image, finite_array, rectangular
from avbio.core.errors import InputError, NotFittedError, UndecidedError, UnknownPersonError
from avbio.faces.portraits import registered
from avbio.features.texture import gabor_magnitudes, lbp_histograms
from avbio.features.voice import speech_features
from avbio.identity.result import REASONS
from avbio.identity.samples import observe_traits, take_sample
from avbio.media import Reader, Source, some_sources
from avbio.stats import GaussianMixture
from avbio.stats.discriminant import discriminant_axes

Files = Source | Iterable[Source]

VOICE_COMPONENTS = {"pitch": 4, "lpc": 4, "mfcc": 5}
FACE_FEATURES: dict[str, Callable[[Image], Floats]] = {
    "eigenface": lambda image: image.ravel().astype(np.float32),
    "lbp": lambda image: lbp_histograms(image).ravel(),
    "gabor": lambda image: gabor_magnitudes(image, stride=8).ravel(),
}
PAPER_FACE_WEIGHT = 0.415
_LEAST_FRAMES = 10
_PRINCIPAL_AXES = 100
_WITHIN_RIDGE = 0.05  # few images a person leave the within-person scatter close to singular


def _checked_feature(feature: str, known: Iterable[str]) -> str:
    if feature not in known:
        raise InputError(f"the feature must be one of {', '.join(known)}; got {feature!r}")
    return feature


class PaperVoice:
    """A small mixture for each person over "pitch", "lpc" or "mfcc"."""

    def __init__(self, feature: str = "mfcc") -> None:
        self.feature = _checked_feature(feature, VOICE_COMPONENTS)
        self.mixtures: dict[str, GaussianMixture] = {}

    def features(self, files: Files) -> Floats:
        """(frames, D) of the speech in all the files."""
        parts = []
        for source in some_sources(files):
            with Reader(source) as reader:
                parts.append(speech_features(reader.sound().samples, self.feature))
        if sum(map(len, parts)) < _LEAST_FRAMES:
            raise UndecidedError(REASONS["no_speech"][1], "no_speech")
        return np.concatenate(parts)

    def enroll(self, name: str, files: Files) -> None:
        mixture = GaussianMixture(VOICE_COMPONENTS[self.feature], variance_floor=1e-3)
        self.mixtures[name] = mixture.fit(self.features(files))

    def log_likelihoods(self, probe: Source) -> dict[str, float]:
        """The probe's log-likelihood a frame under each person."""
        frames = self.features(probe)
        return {name: each.score(frames) / len(frames) for name, each in self.mixtures.items()}

    def score(self, name: str, probe: Source, twin: str) -> float:
        """The log of the paper's equation 3, a frame: the claimed person against their twin."""
        _require(self.mixtures, name, twin)
        frames = self.features(probe)
        return (self.mixtures[name].score(frames) - self.mixtures[twin].score(frames)) / len(frames)


class PaperFace:
    """Euclidean distance over "eigenface", "lbp" or "gabor", after PCA, and LDA for Gabor."""

    def __init__(self, feature: str = "gabor") -> None:
        self.feature = _checked_feature(feature, FACE_FEATURES)
        self.templates: dict[str, Floats] = {}
        self._projection: tuple[Floats, Floats] | None = None

    def features(self, files: Files) -> Floats:
        """A row for each photo, and for each of several frames of a video."""
        rows = []
        for source in some_sources(files):
            sample = take_sample(observe_traits(source, ["face"]), ["face"])
            if isinstance(parts := sample.plain_parts("face"), str):
                raise UndecidedError(f"{sample.name}: {REASONS[parts][1]}", parts)
            rows += [FACE_FEATURES[self.feature](registered(each)) for each in parts]
        return np.array(rows)

    def fit(self, people: Sequence[Files]) -> "PaperFace":
        """Learn the projection from several files of each of some other people."""
        groups = [self.features(files) for files in people]
        if len(groups) < 2 or min(map(len, groups)) < 2:
            raise InputError("fitting needs two people or more, each with two images or more")
        mean = np.vstack(groups).mean(axis=0)
        axes = np.linalg.svd(np.vstack(groups) - mean, full_matrices=False)[2][:_PRINCIPAL_AXES].T
        if self.feature == "gabor":
            axes = (
                axes
                @ discriminant_axes([(group - mean) @ axes for group in groups], _WITHIN_RIDGE)[0]
            )
        self._projection, self.templates = (mean, axes), {}
        return self

    def _projected(self, files: Files) -> Floats:
        if self._projection is None:
            raise NotFittedError("call fit with some other people's photos first")
        mean, axes = self._projection
        projected: Floats = (self.features(files).mean(axis=0) - mean) @ axes
        return projected

    def enroll(self, name: str, files: Files) -> None:
        self.templates[name] = self._projected(files)

    def distances(self, probe: Source) -> dict[str, float]:
        point = self._projected(probe)
        return {name: float(np.linalg.norm(point - each)) for name, each in self.templates.items()}

    def score(self, name: str, probe: Source) -> float:
        """Minus the distance, so that higher is more alike."""
        _require(self.templates, name)
        return -self.distances(probe)[name]


def _require(enrolled: Mapping[str, object], *names: str) -> None:
    for name in names:
        if name not in enrolled:
            raise UnknownPersonError(f"nobody named {name!r} is enrolled")


class WeightedSum:
    """The paper's fusion, after each score is standardised on other people's trials."""

    def __init__(
        self,
        face_scores: ArrayLike,
        voice_scores: ArrayLike,
        face_weight: float = PAPER_FACE_WEIGHT,
    ) -> None:
        if not 0 <= face_weight <= 1:
            raise InputError(f"face_weight must be from 0 to 1; got {face_weight!r}")
        self.face_weight = face_weight
        self._scales = [
            (scores.mean(), scores.std() + 1e-12)
            for scores in (
                finite_array(face_scores, "face_scores", (None,)),
                finite_array(voice_scores, "voice_scores", (None,)),
            )
        ]

    def __call__(self, face_score: ArrayLike, voice_score: ArrayLike) -> Floats:
        face, voice = (
            (rectangular(score, "a score") - mean) / spread
            for score, (mean, spread) in zip((face_score, voice_score), self._scales, strict=True)
        )
        fused: Floats = self.face_weight * face + (1 - self.face_weight) * voice
        return fused
