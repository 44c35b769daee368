"""What a liveness check returns, and every reason that it can give."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from avbio.capture.quality import Quality
from avbio.core.arrays import Flags, Floats, moving_average
from avbio.core.errors import InputError
from avbio.core.extras import require_extra
from avbio.core.files import StrPath
from avbio.core.plain import PlainData
from avbio.features.activity import is_speech
from avbio.reporting.preview import Grounds, Preview

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Verdict = Literal["live", "spoof", "undecided"]

_LEAST_MATCH = 0.5
# A recording made beforehand all but never has the phrase, and a live speaker misses it about
# once in twenty. That ratio replaces the score, so that no threshold on it can pass a replay.
WRONG_PHRASE_SCORE = math.log(0.05)

# A score below this is evidence of an attack. It is under zero because the evidence against close
# attacks is marked down. A poor recording needs the second.
SPOOF_SCORE, POOR_SPOOF_SCORE = -2.0, -6.0

REASONS: dict[str, tuple[Verdict, str]] = {
    "in_step": ("live", "The lips and the voice belong together."),
    "mismatch": ("spoof", "The lips do not match the voice."),
    "partial_match": ("spoof", "The lips match only part of the speech."),
    "still_face": ("spoof", "The mouth holds still while speech is heard."),
    "animated_photo": ("spoof", "The mouth does not move as a real one does."),
    "still_head": ("spoof", "The mouth speaks, but the head around it does not move as one does."),
    "foreign_mouth": ("spoof", "The mouth does not belong to the face."),
    "wrong_phrase": ("spoof", "The speaker did not say the words that were asked for."),
    "no_face": ("undecided", "No face was found. Face the camera in good light."),
    "face_hidden": ("undecided", "The face was out of sight for too much of the speech."),
    "no_speech": ("undecided", "No speech was heard."),
    "too_short": ("undecided", "There is too little speech. Speak for three seconds or more."),
    "weak_evidence": ("undecided", "That was not enough to tell. Speak for longer, and clearly."),
    "too_dark": ("undecided", "The face is too dark. Add more light."),
    "slow_camera": (
        "undecided",
        "The camera gives few frames. Add more light, and speak for longer.",
    ),
    "too_close": ("undecided", "The picture cuts the face. Move back, and keep it in the middle."),
    "too_far": ("undecided", "The face is too small. Move closer."),
    "mouth_covered": ("undecided", "The lips cannot be seen. Uncover your mouth."),
    "turned_away": ("undecided", "The head is turned away. Face the camera."),
    "not_upright": ("undecided", "The picture lies on its side. Hold the phone upright."),
    "unclear_face": (
        "undecided",
        "The face is distorted or unclear. Hold the phone upright, and face it in good light.",
    ),
    "unsteady": ("undecided", "The picture jumps too much. Hold the camera still."),
    "noisy": ("undecided", "There is too much noise. Find a quieter place, or speak up."),
    "too_long": ("undecided", "The answer is too long. Say just the words that were asked for."),
    "broken_take": ("undecided", "The phrase was not said in one unbroken take by one person."),
    "loop": ("undecided", "The recording is a short piece that repeats itself."),
    "out_of_step": ("undecided", "The lips match the voice, but the sound is {lag}."),
}
# Where the curves alone would suggest another verdict, the picture adds a sentence.
_PICTURE_NOTES = {
    "animated_photo": "A photo that is moved by the sound can still be in step with it.",
    "partial_match": "One stretch matches too little, or does not look like a real mouth.",
    "still_head": "A real mouth that is pasted into a photo is in step with the sound.",
    "foreign_mouth": "A pasted or generated mouth can be in step with the sound.",
    "out_of_step": "That is further than devices put it.",
}


def describe_offset(seconds: float) -> str:
    return f"{abs(seconds) * 1000:.0f} ms {'early' if seconds < 0 else 'late'}"


def _no_values() -> Floats:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Face(PlainData):
    """One tracked face. `score` is None if it could not be judged."""

    score: float | None
    times: Floats = field(repr=False)  # (n,) seconds at which it was seen
    boxes: Floats = field(repr=False)  # (n, 4) left, top, width, height, in upright pixels


@dataclass(frozen=True, eq=False)
class Evidence(PlainData):
    """How well the judged face matches the sound: over time, and at other offsets."""

    times: Floats = field(default_factory=_no_values)
    # Over the second around each time. Chance gives 0, give or take 1.3.
    match: Floats = field(default_factory=_no_values)
    speech: Floats = field(default_factory=_no_values)  # at each time, from 0 to 1
    in_sight: Floats = field(default_factory=_no_values)  # at each time, 0 or 1
    offsets: Floats = field(default_factory=_no_values)
    offset_match: Floats = field(default_factory=_no_values)  # standardised as `match` is
    usual_offsets: Floats = field(default_factory=_no_values)  # the earliest and latest that pass

    @property
    def speaking(self) -> Flags:
        return is_speech(self.speech)

    @property
    def unmatched(self) -> Flags:
        """The times, with a frame each side, of speech that is not this face's."""
        doubtful = self.speaking & ((self.match < _LEAST_MATCH) | (self.in_sight == 0))
        return moving_average(doubtful, 3) > 1e-6


@dataclass(frozen=True, eq=False)
class LivenessResult(PlainData):
    """True only if the verdict is "live"."""

    verdict: Verdict
    score: float | None  # log-likelihood ratio; None when undecided
    threshold: float
    offset: float | None  # seconds that the sound comes after the picture; None without a match
    reason: str  # a key of REASONS
    message: str
    speaker: int | None  # the face in `faces` that matches the voice
    faces: tuple[Face, ...] = field(repr=False)
    evidence: Evidence = field(repr=False)
    phrase_span: tuple[float, float] | None = None  # seconds between which the phrase was heard
    damage: str | None = None  # a key of DAMAGE, if only part of the file could be read
    quality: Quality | None = None  # of the face that was judged
    # Of a session: the seconds between which it was judged. The other times count from the first.
    span: tuple[float, float] | None = None
    preview: Preview | None = field(default=None, repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.verdict == "live"

    @property
    def best_score(self) -> float | None:
        """The score, also where it was too weak both to pass and to show an attack."""
        scores = [face.score for face in self.faces if face.score is not None]
        is_weak = self.verdict == "undecided" and scores and max(scores) < self.threshold
        return max(scores) if is_weak and self.reason != "out_of_step" else self.score

    def plot(self, path: StrPath | None = None, *, title: str = "") -> "Figure":
        """One picture of the verdict and its grounds, saved to `path` if that is given. It needs
        the `plot` extra."""
        require_extra("plot", "matplotlib")
        from avbio.reporting.explanation import explanation
        from avbio.reporting.figures import save

        if self.preview is None:
            raise InputError("this result keeps nothing of its recording to draw")
        figure = explanation(self._grounds(), self.preview, title)
        if path is not None:
            save(figure, path)
        return figure

    def _grounds(self) -> Grounds:
        return Grounds(
            verdict=self.verdict,
            message=f"{self.message} {_PICTURE_NOTES.get(self.reason, '')}",
            score=self.best_score,
            threshold=self.threshold,
            faces=len(self.faces),
            times=self.evidence.times,
            match=self.evidence.match,
            speaking=self.evidence.speaking,
            in_sight=self.evidence.in_sight > 0,
            offsets=self.evidence.offsets,
            offset_match=self.evidence.offset_match,
            usual_offsets=self.evidence.usual_offsets,
            offset=self.offset,
            offset_in_words=describe_offset(self.offset or 0),
        )
