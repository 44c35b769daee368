"""What every liveness model shares: from each face's finding to one result."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field

from avbio.capture.observation import Observation
from avbio.capture.quality import Quality
from avbio.core.arrays import Flags
from avbio.core.forks import cached_property
from avbio.faces import FaceTrack
from avbio.liveness.preview import preview_of
from avbio.liveness.result import (
    REASONS,
    SPOOF_SCORE,
    Evidence,
    Face,
    LivenessResult,
    describe_offset,
)
from avbio.media.damage import with_damage
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, Thresholds, checked_rate
from avbio.weights.storage import Storable

# A fifth of the speech may lack the face; the rest of this is the time taken to find it again.
_MOST_HIDDEN_SHARE = 0.27
# With several faces, the recording is judged by the one that comes first here.
_PRECEDENCE = ("in_step", "out_of_step", "partial_match")


@dataclass(frozen=True, eq=False)
class Finding:
    """What a model makes of one face."""

    reason: str
    score: float | None = None
    offset: float | None = None
    evidence: Evidence = field(default_factory=Evidence)
    quality: Quality | None = None


def face_shortfall(speaking: Flags, visible: Flags) -> str | None:
    hidden = (speaking & ~visible).sum() > _MOST_HIDDEN_SHARE * speaking.sum()
    return "face_hidden" if hidden else None


class LivenessModel(Storable):
    """Judges observed recordings. It never changes once built, so threads can share it."""

    @property
    @abstractmethod
    def own_thresholds(self) -> Thresholds: ...

    @property
    def is_thorough(self) -> bool:
        """Whether it was calibrated on the tracks of a thorough `Tracker`, and needs them."""
        return False

    def threshold(self, false_accept_rate: float) -> float:
        """The least score for "live" that accepts no more than this share of dubs."""
        return self.own_thresholds(false_accept_rate)

    @abstractmethod
    def examine(self, observation: Observation, threshold: float) -> list[Finding]:
        """A finding for each of the observation's tracks, of which there is at least one."""

    @cached_property
    def name(self) -> str:
        return self.digest()

    def judge(
        self,
        observation: Observation,
        false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
        fitted: Thresholds | None = None,
    ) -> LivenessResult:
        tracks = observation.tracks
        # Each face that stays long enough to pass is one more chance for a dub to do so.
        longest = max((len(track.times) for track in tracks), default=0)
        chances = sum(len(track.times) >= (1 - _MOST_HIDDEN_SHARE) * longest for track in tracks)
        rate = checked_rate(false_accept_rate) * observation.rate_share / max(chances, 1)
        threshold = (fitted or self.threshold)(rate)
        findings = self.examine(observation, threshold) if tracks else []
        best = _deciding(findings, tracks)
        verdict, message = REASONS[best.reason]
        faces = [Face(f.score, t.times, t.boxes) for f, t in zip(findings, tracks, strict=True)]
        return LivenessResult(
            verdict=verdict,
            score=None if verdict == "undecided" else best.score,
            threshold=threshold,
            offset=best.offset,
            reason=best.reason,
            message=with_damage(
                message.format(lag=describe_offset(best.offset or 0)), observation.damage
            ),
            damage=observation.damage,
            quality=best.quality,
            speaker=findings.index(best) if best.reason in _PRECEDENCE else None,
            faces=tuple(faces),
            evidence=best.evidence,
            preview=preview_of(tracks[findings.index(best)] if tracks else None, observation.sound),
        )


def _deciding(findings: list[Finding], tracks: list[FaceTrack]) -> Finding:
    best = max(findings, key=_rank, default=Finding("no_face"))
    if best.quality and best.reason not in _PRECEDENCE and _rank(best)[1] < SPOOF_SCORE:
        # No face speaks, and one in the background says nothing of the person in front.
        return findings[max(range(len(tracks)), key=lambda each: tracks[each].boxes[:, 2].sum())]
    return best


def _rank(finding: Finding) -> tuple[int, float]:
    place = _PRECEDENCE.index(finding.reason) if finding.reason in _PRECEDENCE else len(_PRECEDENCE)
    return -place, -math.inf if finding.score is None else finding.score
