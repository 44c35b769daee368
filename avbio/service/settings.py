"""What a server is told when it starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from avbio.core.errors import InputError
from avbio.core.progress import Progress, no_progress
from avbio.gallery.gallery import Gallery
from avbio.identity.expert import ExpertSet
from avbio.liveness.loading import ModelChoice
from avbio.media import Limits
from avbio.phrases.choices import RecogniserChoice
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, checked_rate
from avbio.stats.fitted import ThresholdsChoice

# A minute of 4K from a phone is within these.
UPLOAD_LIMITS = Limits(max_seconds=120, max_frame_rate=250, max_pixel_rate=3840 * 2160 * 60)
_LEAST_KEY_CHARACTERS = 16


@dataclass(frozen=True)
class Judging:
    """What a worker needs. It holds no key."""

    gallery: str | None = field(default=None, repr=False)  # None for one that is thrown away
    experts: ExpertSet | None = None
    model: ModelChoice = "default"
    thresholds: ThresholdsChoice = None
    recogniser: RecogniserChoice = None
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE
    limits: Limits = UPLOAD_LIMITS
    timeout: float = 30
    memory_megabytes: int = 3000

    def __post_init__(self) -> None:
        checked_rate(self.false_accept_rate)

    def of_models(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("model", "recogniser", "limits")}

    def opened(self, progress: Progress = no_progress) -> Gallery:
        gallery = Gallery(
            self.gallery,
            experts=self.experts,
            thresholds=self.thresholds,
            threads=1,
            progress=progress,
            **self.of_models(),
        )
        gallery.prepare()
        return gallery


@dataclass(frozen=True)
class Settings:
    key: str = field(repr=False)
    judging: Judging = field(default_factory=Judging)
    origins: Sequence[str] = ()
    workers: int = 1  # for uploads, and as many again for streams
    upload_megabytes: float = 200
    demo: bool = False

    def __post_init__(self) -> None:
        if len(self.key) < _LEAST_KEY_CHARACTERS or not self.key.isascii():
            raise InputError(f"the key needs {_LEAST_KEY_CHARACTERS} ASCII characters or more")
