"""Check a person's files, and turn them into what the gallery keeps."""

from collections.abc import Iterable, Mapping, Sequence
from typing import cast

import numpy as np

from avbio.arrays import Floats
from avbio.errors import EnrolmentError, InputError
from avbio.identity.capture import Capture
from avbio.identity.expert import Expert, Trait
from avbio.identity.result import REASONS
from avbio.media import Source

_LEAST_SPEECH_SECONDS = 1.25
_FULL_WEIGHT_SECONDS = 10  # a longer recording is still one room and one microphone
_NOT_EXPECTED = ("no_picture", "no_sound", "not_a_video")  # a file need not hold every trait


def listed(files: Source | Iterable[Source], may_be_empty: bool = False) -> list[Source]:
    many = (
        isinstance(files, Iterable)
        and not isinstance(files, str | bytes | bytearray | memoryview)
        and not hasattr(files, "read")
    )
    sources = list(cast(Iterable[Source], files)) if many else [cast(Source, files)]
    if not sources and not may_be_empty:
        raise InputError("at least one file is needed")
    return sources


def checked(capture: Capture) -> Capture:
    liveness = capture.liveness
    if liveness is not None and not liveness:
        reason = "spoof" if liveness.verdict == "spoof" else liveness.reason
        raise EnrolmentError(
            f"{capture.name} does not show a live speaker. {liveness.message}", reason
        )
    for reason in capture.lacks.values():
        if reason not in _NOT_EXPECTED:
            raise EnrolmentError(f"{capture.name} cannot be enrolled. {REASONS[reason][1]}", reason)
    if not capture.parts:
        raise EnrolmentError(f"{capture.name} has neither picture nor sound", "no_picture")
    return capture


def check_enough_speech(captures: Sequence[Capture]) -> None:
    seconds = sum(capture.speech_seconds for capture in captures)
    if 0 < seconds < _LEAST_SPEECH_SECONDS:
        message = f"the files hold {seconds:.1f} s of speech; give ten seconds or more if you can"
        raise EnrolmentError(message, "too_short")


def weighted_vectors(
    captures: Sequence[Capture], experts: Mapping[Trait, Expert]
) -> dict[Trait, dict[str, Floats]]:
    """For each trait, each file's vector under a label for messages. Its length is its weight."""
    vectors: dict[Trait, dict[str, Floats]] = {trait: {} for trait in experts}
    for number, capture in enumerate(captures, 1):
        for trait, expert in experts.items():
            if trait in capture.parts:
                amount = (
                    min(capture.speech_seconds, _FULL_WEIGHT_SECONDS)
                    if trait == "voice"
                    else len(capture.parts[trait])
                )
                vectors[trait][f"file {number} ({capture.name})"] = (
                    expert.vector(capture.parts[trait]) * amount**0.5
                )
    return vectors


def check_one_person(expert: Expert, vectors: Mapping[str, Floats]) -> None:
    """Merge the most alike groups of files in turn. It fails if even those are plainly unlike."""
    groups: dict[tuple[str, ...], Floats] = {(label,): vector for label, vector in vectors.items()}
    while len(groups) > 1:
        labels, templates = list(groups), expert.templates(np.array(list(groups.values())))
        scores = np.array(
            [expert.scores(templates, templates[i : i + 1]) for i in range(len(labels))]
        )
        np.fill_diagonal(scores, -np.inf)
        first, second = (labels[i] for i in np.unravel_index(scores.argmax(), scores.shape))
        if scores.max() < expert.lowest_genuine:
            raise EnrolmentError(
                f"the {expert.trait} in {', '.join(first)} is plainly not the one in "
                + ", ".join(second),
                "different_people",
            )
        groups[first + second] = groups.pop(first) + groups.pop(second)
