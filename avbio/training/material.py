"""Everything that is made from the clips once, before the encoders are trained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from avbio.core.arrays import Floats, Image, moving_average
from avbio.core.parallel.threads import ordered_map
from avbio.core.progress import Progress, reported
from avbio.faces import FaceTrack
from avbio.faces.pose import Pose, Surroundings
from avbio.features.activity import speech_probability
from avbio.features.encoder_inputs import relative_mel_power, voice_bands
from avbio.media import SAMPLE_RATE, Reader
from avbio.simulation import acoustics
from avbio.simulation.filming import FACE_PIXELS, SIZE, Footage, filmed
from avbio.simulation.puppets import puppet
from avbio.simulation.staging import nodding
from avbio.training.corpus import Clip, by_speaker

_SOUND_TAKES = 10
_PUPPET_SECONDS, _PUPPET_SHARE = 2.0, 0.7  # the share is of the takes' length
_NODDING_SHARE = 0.35
_SYLLABLE_FRAMES = 15  # gaps shorter than this are inside speech


@dataclass(frozen=True, eq=False)
class Material:
    clip: Clip
    powers: list[Floats]  # relative mel power: the clip's own sound first, then degraded takes
    speech: Floats  # at MEL_RATE, from 0 to 1
    takes: list[FaceTrack]  # the clip, filmed again
    puppets: list[FaceTrack]  # animated stills, on the clip's clock


def shares(clips: Sequence[Clip]) -> Floats:
    """Each clip's share of training. A speaker's grows with the square root of their footage."""
    totals = {name: sum(clip.seconds for clip in own) for name, own in by_speaker(clips).items()}
    weights = np.array([clip.seconds / totals[clip.speaker] ** 0.55 for clip in clips])
    normalised: Floats = weights / weights.sum()
    return normalised


def close_up(clip: Clip) -> Footage:
    """The clip's face, by a camera that follows it only loosely."""
    times, own = clip.track.times, clip.track.boxes
    faces = np.c_[own[:, :2] + own[:, 2:] / 2, own[:, 2]]
    cameras = moving_average(faces, 31)
    frames: list[Image] = []
    with Reader(clip.path, threads=1) as reader:
        for picture in reader.pictures():
            if len(frames) < len(times) and picture.seconds >= times[len(frames)]:
                x, y, width = cameras[len(frames)]
                pose = Pose(complex(x, y), width)
                frames.append(
                    Surroundings(picture.grey, pose, FACE_PIXELS).patch(pose, (SIZE, SIZE))
                )
    steady = Footage.centred(times, np.array(frames))
    return replace(steady, faces=steady.faces + (faces - cameras) * FACE_PIXELS / cameras[:, 2:])


def _filmed(footage: Footage, rng: np.random.Generator, nodding_share: float) -> FaceTrack | None:
    track = filmed(nodding(footage, rng) if rng.random() < nodding_share else footage, rng)
    return track and replace(track, portraits=())


def prepare(
    clips: Sequence[Clip], filmed_seconds: float, seed: int, threads: int | None, progress: Progress
) -> list[Material]:
    """About `filmed_seconds` of takes over all the clips, and puppets in proportion."""
    budgets = filmed_seconds * shares(clips)

    def material(index: int) -> Material:
        clip, rng = clips[index], np.random.default_rng([seed, index])
        sounds = [acoustics.degraded(clip.sound.samples, rng) for _ in range(_SOUND_TAKES)]
        power, *degraded = map(relative_mel_power, [clip.sound.samples, *sounds])
        speech = np.minimum(2 * moving_average(speech_probability(power), _SYLLABLE_FRAMES), 1)
        footage, seconds = cache(partial(close_up, clip)), min(clip.seconds, _PUPPET_SECONDS)

        def count(share: float, each: float) -> range:
            return range(int(share * budgets[index] / each + rng.random()))

        takes = [_filmed(footage(), rng, _NODDING_SHARE) for _ in count(1, clip.seconds)]
        puppets = []
        for _ in count(_PUPPET_SHARE, _PUPPET_SECONDS):
            start = clip.span[0] + rng.random() * (clip.seconds - seconds)
            made = puppet(footage(), clip.sound, start, seconds, rng)
            puppets.append(_filmed(made, rng, _NODDING_SHARE / 3))
        return Material(
            clip, [power, *degraded], speech, list(filter(None, takes)), list(filter(None, puppets))
        )

    made = ordered_map(material, range(len(clips)), threads)
    return list(reported(made, len(clips), "Making takes and puppets", progress))


def not_speech(count: int, rng: np.random.Generator) -> list[Floats]:
    """Encoder input for `count` stretches of music or noise."""
    sources = (acoustics.music, acoustics.music, acoustics.noise)
    sounds = (sources[index % 3](3 * SAMPLE_RATE, rng) for index in range(count))
    heard = (acoustics.degraded(sound, rng) if rng.random() < 0.6 else sound for sound in sounds)
    return [voice_bands(relative_mel_power(sound)) for sound in heard]
