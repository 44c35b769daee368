"""Audio-visual biometrics: is a live person speaking, and who is it?"""

import logging

from avbio._native import simd_level
from avbio.errors import (
    AvbioError,
    ConvergenceWarning,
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
)
from avbio.evaluation import metrics
from avbio.identity.expert import Expert
from avbio.identity.gallery import Gallery
from avbio.identity.paper import PaperFace, PaperVoice, WeightedSum
from avbio.identity.result import IdentityResult
from avbio.liveness.api import check_liveness, liveness_score, load_model, sync_offset
from avbio.liveness.classic import ClassicModel
from avbio.liveness.model import LivenessModel
from avbio.liveness.result import LivenessResult, SyncResult
from avbio.media import Limits, Recording
from avbio.media.retiming import write_synced
from avbio.models import CoInertia, CoupledHMM, GaussianMixture, IndependentHMM
from avbio.phrases.words import draw_phrase
from avbio.training.api import train_expert, train_liveness
from avbio.training.experts import calibrate_expert

__version__ = "0.1.0"
__all__ = [
    "AvbioError",
    "ClassicModel",
    "CoInertia",
    "ConvergenceWarning",
    "CoupledHMM",
    "EnrolmentError",
    "Expert",
    "FileAccessError",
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
    "MediaError",
    "MissingFileError",
    "NotFittedError",
    "PaperFace",
    "PaperVoice",
    "Recording",
    "StoredFileError",
    "SyncResult",
    "UndecidedError",
    "UnknownPersonError",
    "WeightedSum",
    "calibrate_expert",
    "check_liveness",
    "draw_phrase",
    "liveness_score",
    "load_model",
    "metrics",
    "simd_level",
    "sync_offset",
    "train_expert",
    "train_liveness",
    "write_synced",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())
