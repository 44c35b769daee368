"""What a recording holds of one trait, before any expert has prepared it."""

from collections.abc import Sequence
from dataclasses import dataclass

from avbio.capture.speech import speech_and_music
from avbio.core.arrays import Flags, Floats, Image, Integers, moving_average
from avbio.faces.portraits import find_portraits
from avbio.faces.tracks import Portrait
from avbio.features.activity import near_speech
from avbio.features.encoder_inputs import VOICE_RATE, relative_mel_power
from avbio.media import SAMPLE_RATE, Picture

_MOST_SPEECH_SECONDS = 120  # more tells no more about a voice
_EDGE_SECONDS = 0.16  # the detector clips the weak sounds at the ends of words


@dataclass(frozen=True, eq=False)
class Speech:
    samples: Floats
    speaking: Flags
    music: Flags
    rate: int  # of the flags

    @classmethod
    def of(cls, samples: Floats, power: Floats | None = None) -> "Speech":
        """`power` is their `relative_mel_power`, if that is at hand."""
        power = relative_mel_power(samples) if power is None else power
        return cls(samples, *speech_and_music(power), VOICE_RATE)

    @property
    def seconds(self) -> float:
        return float(self.speaking.sum() / self.rate)

    def only(self, steps: Flags) -> "Speech":
        """Those steps, end to end."""
        kept = steps.repeat(SAMPLE_RATE // self.rate)[: len(self.samples)]
        samples = self.samples[: len(kept)][kept]
        return Speech(samples, self.speaking[steps], self.music[steps], self.rate)

    def _start_of(self, steps: Flags) -> Floats:
        is_early = self.speaking.cumsum() < _MOST_SPEECH_SECONDS * self.rate
        return self.only(steps & is_early & ~self.music).samples

    def plain_parts(self) -> list[Floats]:
        """With its short pauses. Long ones would be taken for the speech's own level."""
        return [self._start_of(near_speech(self.speaking, self.rate))]

    def without_pauses(self) -> Floats:
        width = 2 * round(_EDGE_SECONDS * self.rate) + 1
        return self._start_of(moving_average(self.speaking, width) > 1e-6)

    def piece_numbers(self, count: int) -> Integers:
        """For each step, which of `count` equal amounts of speech it lies in."""
        numbers: Integers = (self.speaking.cumsum() * count - 1).clip(0) // self.speaking.sum()
        return numbers


@dataclass(frozen=True, eq=False)
class Looks:
    """A photo, or else one face's portraits at evenly chosen moments of a video."""

    photo: Picture | None = None
    portraits: Sequence[Portrait] = ()
    doubtless: bool = False  # for an enrolment, what only might be a face does not count

    def plain_parts(self) -> list[Image] | str:
        """Grey portraits, or the reason that there are none."""
        if self.photo is None:
            return [each.image for each in self.portraits]
        found = find_portraits(self.photo.grey, self.doubtless)
        return found if len(found) == 1 else "several_faces" if found else "no_face"


Material = Speech | Looks
