"""Check a person's files, and turn them into what the gallery keeps."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.errors import EnrolmentError, InputError
from avbio.identity.capture import Capture
from avbio.identity.expert import TRAITS, Expert, Trait
from avbio.identity.result import REASONS
from avbio.media import Source, sources_in

Vectors = dict[Trait, Floats]

# One trait can fail on a bad day. Both together at this score are 20 to 1 for two people.
_LOWEST_OF_BOTH = -3.0
_LEAST_SPEECH_SECONDS = 1.25
_FULL_WEIGHT_SECONDS = 10  # a longer recording is still one room and one microphone
_NOT_EXPECTED = ("no_picture", "no_sound", "not_a_video")  # a file need not hold every trait


def listed(files: Source | Iterable[Source], may_be_empty: bool = False) -> list[Source]:
    sources = sources_in(files)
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
) -> dict[str, Vectors]:
    """Each file's vectors, under a label for messages. A vector's length is its weight."""
    files = {}
    for number, capture in enumerate(captures, 1):
        portraits = capture.parts.get("face", [])
        if len(portraits) > 1:
            third = -(-len(portraits) // 3)
            ends = {
                f"the {end} of {capture.name}": some
                for end, some in (("start", portraits[:third]), ("end", portraits[-third:]))
            }
            check_alike(
                experts,
                {label: {"face": experts["face"].vector(some)} for label, some in ends.items()},
            )
        amounts = {
            "voice": min(capture.speech_seconds, _FULL_WEIGHT_SECONDS),
            "face": len(portraits),
        }
        files[f"file {number} ({capture.name})"] = {
            trait: expert.vector(capture.parts[trait]) * amounts[trait] ** 0.5
            for trait, expert in experts.items()
            if trait in capture.parts
        }
    return files


def summed(files: Iterable[Vectors]) -> Vectors:
    totals: Vectors = {}
    for vectors in files:
        totals |= {trait: totals.get(trait, 0) + vector for trait, vector in vectors.items()}
    return totals


def check_alike(experts: Mapping[Trait, Expert], files: Mapping[str, Vectors]) -> None:
    """By each trait alone, and by both for the files that have both."""
    floors: dict[tuple[Trait, ...], float] = {
        (trait,): each.lowest_genuine for trait, each in experts.items()
    }
    for traits, floor in (floors | {TRAITS: _LOWEST_OF_BOTH}).items():
        groups = {label: own for label, own in files.items() if all(t in own for t in traits)}
        # Merge the most alike groups in turn. It fails if even those are plainly unlike.
        while len(groups) > 1:
            scores = sum(
                _all_pairs(experts[t], [own[t] for own in groups.values()]) for t in traits
            )
            first, second = (list(groups)[i] for i in divmod(int(np.argmax(scores)), len(groups)))
            if np.max(scores) < floor:
                message = f"{first} and {second} plainly differ in {' and '.join(traits)}"
                raise EnrolmentError(message, "different_people")
            groups[f"{first}, {second}"] = summed([groups.pop(first), groups.pop(second)])


def _all_pairs(expert: Expert, vectors: Sequence[Floats]) -> Floats:
    templates = expert.templates(np.array(vectors))
    scores = np.array([expert.scores(templates, templates[i : i + 1]) for i in range(len(vectors))])
    np.fill_diagonal(scores, -np.inf)
    return scores
