"""What verify and identify return, and every reason that they can give."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, overload

from avbio.core.plain import PlainData
from avbio.liveness.result import REASONS as LIVENESS_REASONS
from avbio.liveness.result import WRONG_PHRASE_SCORE, LivenessResult
from avbio.media.damage import with_damage

Verdict = Literal["accept", "reject", "undecided"]

REASONS: dict[str, tuple[Verdict, str]] = {
    "match": ("accept", "It is this person."),
    "wrong_voice": ("reject", "The voice does not match."),
    "wrong_face": ("reject", "The face does not match."),
    "weak_match": ("reject", "The match is too weak to single out one of so many people."),
    "twin": ("reject", "The recording is more like this person's twin."),
    "spoof": ("reject", "It is not a live speaker."),
    "replay": ("reject", "This recording has been used before. Make a new one."),
    "wrong_phrase": ("reject", LIVENESS_REASONS["wrong_phrase"][1]),
    "phrase_expired": ("reject", "The phrase has expired. Ask for a new one."),
    "phrase_spent": ("reject", "The phrase has been used. Ask for a new one."),
    "no_challenge": ("reject", "A login needs a phrase to read. Ask for one."),
    "locked": ("reject", "There have been too many failed logins."),
    "unknown_person": ("reject", "Nobody of that name is enrolled."),
    "twin_unclear": ("undecided", "The recording cannot be told from this person's twin."),
    "not_enrolled": (
        "undecided",
        "This person was not enrolled with every trait that is required.",
    ),
    "no_picture": ("undecided", "The recording has no picture."),
    "no_sound": ("undecided", "The recording has no sound."),
    "not_a_video": ("undecided", "A photo cannot show that someone is live."),
    "several_faces": ("undecided", "There are several faces, and no one of them is the speaker."),
    **{
        name: ("undecided", text)
        for name, (verdict, text) in LIVENESS_REASONS.items()
        if verdict == "undecided"
    },
}


@dataclass(frozen=True, eq=False)
class IdentityResult(PlainData):
    """True only if the verdict is "accept"."""

    name: str
    verdict: Verdict
    score: float | None  # log-likelihood ratio over all required traits; None when undecided
    reason: str  # a key of REASONS
    message: str
    voice_score: float | None
    face_score: float | None
    liveness: LivenessResult | None = field(repr=False)
    damage: str | None = None
    # What each score needed. For one that passed, it includes the rise for the gallery's people.
    voice_threshold: float | None = None
    face_threshold: float | None = None
    retry_in: float | None = None  # seconds until a lock ends

    def __bool__(self) -> bool:
        return self.verdict == "accept"

    def refused(self, reason: str) -> "IdentityResult":
        """Rejected for a reason that no score shows. If it had none, it gets a wrong phrase's."""
        verdict, text = REASONS[reason]
        message, score = with_damage(text, self.damage), self.score
        score = WRONG_PHRASE_SCORE if score is None else score
        return replace(self, verdict=verdict, score=score, reason=reason, message=message)


def locked_out(name: str, seconds: float) -> IdentityResult:
    verdict, text = REASONS["locked"]
    wait = (
        f"{math.ceil(seconds)} seconds" if seconds <= 90 else f"{math.ceil(seconds / 60)} minutes"
    )
    message, score = f"{text} Try again in {wait}.", WRONG_PHRASE_SCORE
    return IdentityResult(
        name, verdict, score, "locked", message, None, None, None, retry_in=seconds
    )


class Ranking(Sequence[IdentityResult]):
    """A result for each person, best first. True only if the best one is accepted."""

    def __init__(self, count: int, result_at: Callable[[int], IdentityResult]) -> None:
        # Results are built when they are read: most callers want one of many thousands.
        self._places, self._result_at = range(count), result_at

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, index: int) -> IdentityResult: ...

    @overload
    def __getitem__(self, index: slice) -> list[IdentityResult]: ...

    def __getitem__(self, index: int | slice) -> IdentityResult | list[IdentityResult]:
        if isinstance(index, slice):
            return [self._result_at(place) for place in self._places[index]]
        return self._result_at(self._places[index])

    def __bool__(self) -> bool:
        return len(self) > 0 and bool(self[0])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __reduce__(self) -> tuple[object, ...]:
        return Ranking, (len(self), self[:].__getitem__)

    def __repr__(self) -> str:
        return f"<Ranking of {len(self)}: {self[:3]}>"
