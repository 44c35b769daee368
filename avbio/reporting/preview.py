"""What a picture of a liveness result is drawn from."""

from dataclasses import dataclass

from avbio.core.arrays import Flags, Floats, Image


@dataclass(frozen=True, eq=False)
class Preview:
    """The little that a result keeps of its recording."""

    seconds: float  # the recording's length
    mouths: list[Image | None]  # at even times; None where the face was out of sight
    outline: Floats  # the sound's peak level over even stretches; too coarse to hold words


@dataclass(frozen=True, eq=False)
class Grounds:
    """A verdict, and the evidence for it."""

    verdict: str
    message: str
    score: float | None
    threshold: float
    faces: int
    times: Floats
    match: Floats  # at each of `times`, as are the next two
    speaking: Flags
    in_sight: Flags
    offsets: Floats
    offset_match: Floats
    usual_offsets: Floats  # the most that a device puts the sound out of step
    offset: float | None
    offset_in_words: str
