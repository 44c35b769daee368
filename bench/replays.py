"""How often the reuse check catches a replay, and how often it mistakes a fresh take for one.

    python bench/replays.py ../shared/data/talking

The check hears only the sound, so rescaling the picture changes nothing and is not tried.
"""

import argparse
import io
import subprocess
from collections import defaultdict
from pathlib import Path

import av
import numpy as np

from avbio.capture.speech import speech_and_music
from avbio.features.encoder_inputs import VOICE_RATE, relative_mel_power
from avbio.identity.fingerprints import Soundprint
from avbio.media import SAMPLE_RATE, Reader
from avbio.simulation import acoustics


def read(source):
    with Reader(source) as reader:
        return reader.sound().samples


def soundprint(samples):
    return Soundprint(samples, speech_and_music(relative_mel_power(samples))[0], VOICE_RATE)


def encoded(samples, codec, bit_rate):
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as container:
        stream = container.add_stream(codec, SAMPLE_RATE, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(samples[None].astype("f4"), "flt", "mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        container.mux(stream.encode(frame) + stream.encode())
    return read(file.getvalue())


def trimmed(samples, rng):
    """A third of a long clip, or a short one less up to 0.5 s at each end."""
    if len(samples) > 9 * SAMPLE_RATE:
        return samples[rng.integers(len(samples) // 2) :][: len(samples) // 3]
    return samples[rng.integers(SAMPLE_RATE // 2) : -rng.integers(1, SAMPLE_RATE // 2)]


def at_tempo(samples, tempo):
    raw = "-f", "f32le", "-ar", str(SAMPLE_RATE)
    command = "ffmpeg", "-v", "error", *raw, "-i", "-", "-af", f"atempo={tempo}", *raw, "-"
    return np.frombuffer(subprocess.check_output(command, input=samples.tobytes()), "f4")


REPLAYS = {
    "AAC at 24 kbit/s": lambda x, rng: encoded(x, "aac", 24_000),
    "Opus at 12 kbit/s": lambda x, rng: encoded(x, "libopus", 12_000),
    "Trimmed, then AAC": lambda x, rng: encoded(trimmed(x, rng), "aac", 32_000),
    "Louder until it clips": lambda x, rng: np.clip(2 * x / np.abs(x).max(), -1, 1),
    "Backwards": lambda x, rng: x[::-1],
    "Up to 20% faster or slower": lambda x, rng: acoustics.at_speed(x, rng.uniform(0.8, 1.2)),
    "The same at its own pitch": lambda x, rng: at_tempo(x, rng.uniform(0.8, 1.2)),
    "In noise 10 dB down": lambda x, rng: acoustics.mixed(x, acoustics.noise(len(x), rng), 10),
    "Through a simulated room": lambda x, rng: acoustics.mixed(
        acoustics.band_limited(acoustics.reverberated(x, rng), rng),
        acoustics.noise(len(x), rng),
        20,
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("talking", type=Path)
    talking, rng, caught = parser.parse_args().talking, np.random.default_rng(0), defaultdict(list)
    paths = sorted([*talking.glob("webcam/*"), *talking.glob("open/javanese/*/*")])
    prints = {}
    for path in paths:
        samples = read(path)
        prints[path] = soundprint(samples)
        for name, replay in REPLAYS.items():
            caught[name, "webcam" in path.parts].append(
                soundprint(replay(samples, rng)).repeats(prints[path].fingerprint())
            )
    for path in paths:
        # A Javanese clip is named speaker-sentence-emotion; the store holds all the speaker's
        # others.
        others = b"".join(
            prints[p].fingerprint() for p in paths if p.parent == path.parent and p != path
        )
        caught["Another recording", "webcam" in path.parts].append(prints[path].repeats(others))
    print("| Called a replay | Webcam, 15 s | Javanese, 2 to 4 s |\n|---|---|---|")
    for name in dict.fromkeys(name for name, _ in caught):
        cells = (
            f"{sum(caught[name, kind])} of {len(caught[name, kind])}" for kind in (True, False)
        )
        print(f"| {name} | {' | '.join(cells)} |")
