"""Everything that is made from the clips once, before the encoders are trained."""

from collections.abc import Sequence
from dataclasses import dataclass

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
from avbio.training.corpus import Clip, by_speaker

_SOUND_TAKES = 10
_PUPPET_SECONDS = 3.0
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
    times, boxes = clip.track.times, moving_average(clip.track.boxes, 31)
    frames: list[Image] = []
    with Reader(clip.path, threads=1) as reader:
        for picture in reader.pictures():
            if len(frames) < len(times) and picture.seconds >= times[len(frames)]:
                left, top, width, _ = boxes[len(frames)]
                pose = Pose(complex(left + width / 2, top + width / 2), width)
                frames.append(
                    Surroundings(picture.grey, pose, FACE_PIXELS).patch(pose, (SIZE, SIZE))
                )
    return Footage(times, np.array(frames))


def prepare(
    clips: Sequence[Clip], filmed_seconds: float, seed: int, threads: int | None, progress: Progress
) -> list[Material]:
    """About `filmed_seconds` of takes, and as many of puppets, over all the clips."""
    budgets = filmed_seconds * shares(clips)

    def material(index: int) -> Material:
        clip, rng = clips[index], np.random.default_rng([seed, index])
        sounds = [acoustics.degraded(clip.sound.samples, rng) for _ in range(_SOUND_TAKES)]
        power, *degraded = map(relative_mel_power, [clip.sound.samples, *sounds])
        speech = np.minimum(2 * moving_average(speech_probability(power), _SYLLABLE_FRAMES), 1)
        seconds = min(clip.seconds, _PUPPET_SECONDS)
        n_takes, n_puppets = (
            int(budgets[index] / each + rng.random()) for each in (clip.seconds, seconds)
        )
        takes, puppets = [], []
        if n_takes or n_puppets:
            footage = close_up(clip)
            takes = [filmed(footage, rng) for _ in range(n_takes)]
            for start in clip.span[0] + rng.random(n_puppets) * (clip.seconds - seconds):
                puppets.append(filmed(puppet(footage, clip.sound, start, seconds, rng), rng))
        return Material(
            clip, [power, *degraded], speech, list(filter(None, takes)), list(filter(None, puppets))
        )

    made = ordered_map(material, range(len(clips)), threads)
    return list(reported(made, len(clips), "Making takes and attacks", progress))


def not_speech(count: int, rng: np.random.Generator) -> list[Floats]:
    """Encoder input for `count` stretches of music or noise."""
    sources = (acoustics.music, acoustics.music, acoustics.noise)
    sounds = (sources[index % 3](3 * SAMPLE_RATE, rng) for index in range(count))
    heard = (acoustics.degraded(sound, rng) if rng.random() < 0.6 else sound for sound in sounds)
    return [voice_bands(relative_mel_power(sound)) for sound in heard]
