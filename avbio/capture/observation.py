"""Everything that is kept from one pass over a recording."""

from dataclasses import dataclass

from avbio.core.arrays import Floats
from avbio.core.forks import cached_property
from avbio.faces import FaceTrack
from avbio.features.encoder_inputs import relative_mel_power
from avbio.media import Picture, Sound


@dataclass(frozen=True, eq=False)
class Observation:
    tracks: list[FaceTrack]
    sound: Sound  # empty if there is none
    damage: str | None = None
    threads: int | None = 1  # that judging it may use
    name: str = "the recording"  # for messages
    has_picture: bool = True
    photo: Picture | None = None  # a still picture is kept whole, in place of tracks
    rate_share: float = 1  # of the false-accept rate, where it is one of several looks at a stream

    @property
    def has_sound(self) -> bool:
        return len(self.sound.samples) > 0

    @cached_property
    def mel_power(self) -> Floats:
        """What the voice encoder and the speech detector are fed."""
        return relative_mel_power(self.sound.samples)
