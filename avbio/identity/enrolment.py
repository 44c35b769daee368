"""Check a person's files, and turn them into what the gallery keeps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from avbio.core.errors import EnrolmentError
from avbio.identity.embedders import TRAITS
from avbio.identity.expert import Experts, newest, of_traits
from avbio.identity.material import Looks, Material, Speech
from avbio.identity.result import REASONS
from avbio.identity.sameness import Vectors, check_alike, check_match, check_one_person, summed
from avbio.identity.samples import Probe, Sample

_LEAST_SPEECH_SECONDS = 1.25
_FULL_WEIGHT_SECONDS = 10  # a longer recording is still one room and one microphone
_NOT_EXPECTED = ("no_picture", "no_sound", "not_a_video")  # a file need not hold every trait


def _weight(material: Material) -> float:
    if isinstance(material, Speech):
        return math.sqrt(min(material.seconds, _FULL_WEIGHT_SECONDS))
    return math.sqrt(max(len(material.portraits), 1))


@dataclass(frozen=True, eq=False)
class EnrolledFile:
    """What is kept of one file. A vector's length is its weight."""

    name: str
    vectors: Vectors
    speech_seconds: float
    fingerprint: bytes | None
    is_live: bool = False

    @classmethod
    def of(cls, sample: Sample, experts: Experts, threads: int | None = 1) -> "EnrolledFile":
        """Raises EnrolmentError if the file will not do."""
        _check_usable(sample)
        if isinstance(looks := sample.material.get("face"), Looks):
            sure = replace(looks, doubtless=True)
            sample = replace(sample, material=sample.material | {"face": sure})
        probe = Probe.of(sample, experts, threads)
        if probe.misses:
            raise _unusable(sample, min(probe.misses.values()))
        for expert in newest(experts).values():
            if expert.trait in sample.material:
                check_one_person(
                    expert, sample.material[expert.trait], sample.name, bool(sample.liveness)
                )
        fingerprint = sample.soundprint.fingerprint() if sample.soundprint else None
        vectors = _weighted(sample, probe, experts)
        return cls(sample.name, vectors, sample.speech_seconds, fingerprint, bool(sample.liveness))


def _weighted(sample: Sample, probe: Probe, experts: Experts) -> Vectors:
    return {n: v * _weight(sample.material[experts[n].trait]) for n, v in probe.vectors.items()}


def first_templates(sample: Sample, experts: Experts, threads: int | None) -> Vectors:
    """From an accepted login, for those experts that find enough in it."""
    is_short = sample.speech_seconds < _LEAST_SPEECH_SECONDS
    able = of_traits(experts, ["face"] if is_short else TRAITS)
    return _weighted(sample, Probe.of(sample, able, threads), able)


def _unusable(sample: Sample, reason: str) -> EnrolmentError:
    return EnrolmentError(f"{sample.name} cannot be enrolled. {REASONS[reason][1]}", reason)


def _check_usable(sample: Sample) -> None:
    liveness = sample.liveness
    if liveness is not None and not liveness:
        is_spoof = liveness.verdict == "spoof" and liveness.reason != "wrong_phrase"
        reason = "spoof" if is_spoof else liveness.reason
        message = f"{sample.name} does not show a live speaker. {liveness.message}"
        raise EnrolmentError(message, reason)
    for reason in sample.lacks.values():
        if reason not in _NOT_EXPECTED:
            raise _unusable(sample, reason)
    if not sample.material:
        raise EnrolmentError(f"{sample.name} has neither picture nor sound", "no_picture")


def combined(files: Sequence[EnrolledFile], earlier: Vectors, experts: Experts) -> Vectors:
    """The sum of what was enrolled before and the new files, if they are enough and alike."""
    numbered = {f"file {n} ({each.name})": each.vectors for n, each in enumerate(files, 1)}
    new = summed(numbered.values())
    latest = newest({number: experts[number] for number in new})
    check_alike(latest, numbered)
    seconds = sum(file.speech_seconds for file in files)
    if set(of_traits(latest, ["voice"])) - set(earlier) and seconds < _LEAST_SPEECH_SECONDS:
        message = f"the files hold {seconds:.1f} s of speech; give ten seconds or more if you can"
        raise EnrolmentError(message, "too_short")
    before = newest({number: experts[number] for number in earlier})
    check_alike(before, {"the new files": new, "what was enrolled before": earlier})
    # A newer expert's first template is made of the new files alone, and takes the old one's place.
    replaced = {number: expert for number, expert in before.items() if number not in latest}
    problem = "the earlier expert cannot match the new {} with what was enrolled before"
    check_match(replaced, earlier, new, f"{problem}; remove the person and enrol them again")
    return summed([earlier, new])
