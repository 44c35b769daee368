"""Check a person's files, and turn them into what the gallery keeps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.errors import EnrolmentError
from avbio.identity.embedders import TRAITS, Trait
from avbio.identity.expert import Expert
from avbio.identity.result import REASONS
from avbio.identity.samples import Sample

Vectors = dict[Trait, Floats]

# One trait can fail on a bad day. Both together at this score are 20 to 1 for two people.
_LOWEST_OF_BOTH = -3.0
_LEAST_SPEECH_SECONDS = 1.25
_FULL_WEIGHT_SECONDS = 10  # a longer recording is still one room and one microphone
_NOT_EXPECTED = ("no_picture", "no_sound", "not_a_video")  # a file need not hold every trait


@dataclass(frozen=True, eq=False)
class EnrolledFile:
    """What is kept of one file. A vector's length is its weight."""

    name: str
    vectors: Vectors
    speech_seconds: float
    fingerprint: bytes | None

    @classmethod
    def of(cls, sample: Sample, experts: Mapping[Trait, Expert]) -> "EnrolledFile":
        """Raises EnrolmentError if the file will not do."""
        _check_usable(sample)
        portraits = sample.parts.get("face", [])
        if len(portraits) > 1:
            third = -(-len(portraits) // 3)
            ends = {"start": portraits[:third], "end": portraits[-third:]}
            check_alike(
                experts,
                {
                    f"the {end} of {sample.name}": {"face": experts["face"].vector(some)}
                    for end, some in ends.items()
                },
            )
        amounts = {
            "voice": min(sample.speech_seconds, _FULL_WEIGHT_SECONDS),
            "face": len(portraits),
        }
        vectors = {
            trait: expert.vector(sample.parts[trait]) * amounts[trait] ** 0.5
            for trait, expert in experts.items()
            if trait in sample.parts
        }
        fingerprint = sample.soundprint.fingerprint() if sample.soundprint else None
        return cls(sample.name, vectors, sample.speech_seconds, fingerprint)


def _check_usable(sample: Sample) -> None:
    liveness = sample.liveness
    if liveness is not None and not liveness:
        reason = "spoof" if liveness.verdict == "spoof" else liveness.reason
        message = f"{sample.name} does not show a live speaker. {liveness.message}"
        raise EnrolmentError(message, reason)
    for reason in sample.lacks.values():
        if reason not in _NOT_EXPECTED:
            raise EnrolmentError(f"{sample.name} cannot be enrolled. {REASONS[reason][1]}", reason)
    if not sample.parts:
        raise EnrolmentError(f"{sample.name} has neither picture nor sound", "no_picture")


def combined(
    files: Sequence[EnrolledFile], earlier: Vectors, experts: Mapping[Trait, Expert]
) -> Vectors:
    """The sum of what was enrolled before and the new files, if they are enough and alike."""
    check_alike(experts, {f"file {n} ({f.name})": f.vectors for n, f in enumerate(files, 1)})
    seconds = sum(file.speech_seconds for file in files)
    if "voice" not in earlier and 0 < seconds < _LEAST_SPEECH_SECONDS:
        message = f"the files hold {seconds:.1f} s of speech; give ten seconds or more if you can"
        raise EnrolmentError(message, "too_short")
    new = summed(file.vectors for file in files)
    check_alike(experts, {"the new files": new, "what was enrolled before": earlier})
    return summed([earlier, new])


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
