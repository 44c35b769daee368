"""Audio-visual biometrics: is a live person speaking, and who is it?"""

import importlib
import logging
from typing import TYPE_CHECKING

from avbio.core.errors import (
    AvbioError,
    ConvergenceWarning,
    DeadlineError,
    EnrolmentError,
    FileAccessError,
    InputError,
    InstallationError,
    LimitError,
    MediaError,
    MissingFileError,
    NotFittedError,
    StoredFileError,
    UndecidedError,
    UnknownPersonError,
    WorkerError,
)

if TYPE_CHECKING:
    from avbio import metrics
    from avbio._native import simd_level
    from avbio.batches.checking import check_many
    from avbio.batches.result import Checked
    from avbio.check import check_liveness, liveness_score, load_model
    from avbio.evaluation.api import evaluate_identity, evaluate_liveness
    from avbio.evaluation.result import Evaluation
    from avbio.gallery.gallery import Gallery
    from avbio.identity.answers import PhraseResult, check_phrase
    from avbio.identity.comparison import compare
    from avbio.identity.expert import Expert
    from avbio.identity.result import IdentityResult
    from avbio.liveness.model import LivenessModel
    from avbio.liveness.result import LivenessResult
    from avbio.media import Limits, Recording
    from avbio.papers.liveness import ClassicModel
    from avbio.papers.twins import PaperFace, PaperVoice, WeightedSum
    from avbio.phrases.digits import DigitRecogniser
    from avbio.phrases.drawing import draw_phrase
    from avbio.stats import CoInertia, CoupledHMM, GaussianMixture, IndependentHMM
    from avbio.stats.fitted import FittedThresholds
    from avbio.streaming.session import LivenessSession
    from avbio.timeline.offset import sync_offset
    from avbio.timeline.repair import write_synced
    from avbio.timeline.result import SyncResult
    from avbio.timeline.speakers import speaker_turns
    from avbio.training.api import train_digits, train_expert, train_liveness
    from avbio.training.experts import calibrate_expert
    from avbio.weights.catalogue import download_models

__version__ = "0.3.0"
__all__ = [
    "AvbioError",
    "Checked",
    "ClassicModel",
    "CoInertia",
    "ConvergenceWarning",
    "CoupledHMM",
    "DeadlineError",
    "DigitRecogniser",
    "EnrolmentError",
    "Evaluation",
    "Expert",
    "FileAccessError",
    "FittedThresholds",
    "Gallery",
    "GaussianMixture",
    "IdentityResult",
    "IndependentHMM",
    "InputError",
    "InstallationError",
    "LimitError",
    "Limits",
    "LivenessModel",
    "LivenessResult",
    "LivenessSession",
    "MediaError",
    "MissingFileError",
    "NotFittedError",
    "PaperFace",
    "PaperVoice",
    "PhraseResult",
    "Recording",
    "StoredFileError",
    "SyncResult",
    "UndecidedError",
    "UnknownPersonError",
    "WeightedSum",
    "WorkerError",
    "calibrate_expert",
    "check_liveness",
    "check_many",
    "check_phrase",
    "compare",
    "download_models",
    "draw_phrase",
    "evaluate_identity",
    "evaluate_liveness",
    "liveness_score",
    "load_model",
    "metrics",
    "simd_level",
    "speaker_turns",
    "sync_offset",
    "train_digits",
    "train_expert",
    "train_liveness",
    "write_synced",
]

# Each is imported when it is first used, so that a command starts with only what it needs.
_HOMES = {
    "_native": ["simd_level"],
    "batches.checking": ["check_many"],
    "batches.result": ["Checked"],
    "evaluation.api": ["evaluate_identity", "evaluate_liveness"],
    "evaluation.result": ["Evaluation"],
    "identity.comparison": ["compare"],
    "weights.catalogue": ["download_models"],
    "identity.expert": ["Expert"],
    "gallery.gallery": ["Gallery"],
    "papers.twins": ["PaperFace", "PaperVoice", "WeightedSum"],
    "identity.result": ["IdentityResult"],
    "check": ["check_liveness", "liveness_score", "load_model"],
    "papers.liveness": ["ClassicModel"],
    "liveness.model": ["LivenessModel"],
    "liveness.result": ["LivenessResult"],
    "media": ["Limits", "Recording"],
    "stats": ["CoInertia", "CoupledHMM", "GaussianMixture", "IndependentHMM"],
    "stats.fitted": ["FittedThresholds"],
    "phrases.drawing": ["draw_phrase"],
    "phrases.digits": ["DigitRecogniser"],
    "identity.answers": ["PhraseResult", "check_phrase"],
    "streaming.session": ["LivenessSession"],
    "timeline.offset": ["sync_offset"],
    "timeline.repair": ["write_synced"],
    "timeline.speakers": ["speaker_turns"],
    "timeline.result": ["SyncResult"],
    "training.api": ["train_digits", "train_expert", "train_liveness"],
    "training.experts": ["calibrate_expert"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "metrics":
            return importlib.import_module("avbio.metrics")
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"avbio.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'avbio' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


logging.getLogger(__name__).addHandler(logging.NullHandler())
