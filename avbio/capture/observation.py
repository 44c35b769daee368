"""Everything that is kept from one pass over a recording."""

from dataclasses import dataclass

from avbio.faces import FaceTrack, track_faces
from avbio.media import Limits, Reader, Sound, Source


@dataclass(frozen=True, eq=False)
class Observation:
    tracks: list[FaceTrack]
    sound: Sound
    damage: str | None = None
    threads: int | None = 1  # that judging it may use


def observe(
    source: Source,
    audio: Source | None = None,
    limits: Limits | None = None,
    threads: int | None = None,
) -> Observation:
    with Reader(source, audio, limits, threads) as reader:
        reader.require(picture=True, sound=True)
        return Observation(
            track_faces(reader.pictures(), limits), reader.sound(), reader.damage, threads
        )
