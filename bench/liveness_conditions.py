"""The default model on whole webcam clips: in hard conditions, under attacks, and out of step.

python bench/liveness_conditions.py ../shared/data/talking
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import avbio
from avbio.capture.observation import Observation
from avbio.core.parallel.threads import ordered_map
from avbio.faces import track_faces
from avbio.media import SAMPLE_RATE, Picture, Reader, Sound
from avbio.media.encoding import compressed
from avbio.simulation import acoustics
from avbio.timeline.offset import synchronise

WINDOW = 6  # seconds
MODEL = avbio.load_model()


def judge(tracks, samples):
    return MODEL.judge(Observation(tracks, Sound(samples.astype("f4"))))


def tracked(images, rate):
    return track_faces(Picture(index / rate, image) for index, image in enumerate(images))


def in_low_light(images, rate, rng):
    """A fifth of the light, with a sensor's noise, through H.264."""
    grain = rng.normal(0, 3, (2 * len(images[0]), images[0].shape[1])).astype("f4")
    dark = [
        image * np.float32(0.2) + grain[rng.integers(len(image)) :][: len(image)]
        for image in images
    ]
    return compressed([image.clip(0, 255).astype("u1") for image in dark], round(rate), 23)


def clip_trials(path):
    """(row, kind, verdict) for one clip, and the error of each recovered shift in seconds."""
    rng, rows = np.random.default_rng(int(path.stem[1:])), []
    with Reader(path, threads=1) as reader:
        pictures = [
            (
                p.seconds,
                cv2.resize(
                    p.grey,
                    (p.grey.shape[1] * 240 // len(p.grey) * 2, 480),
                    interpolation=cv2.INTER_AREA,
                ),
            )
            for p in reader.pictures()
        ]
    with Reader(path) as reader:
        sound = reader.sound().samples
    images, rate = [image for _, image in pictures], (len(pictures) - 1) / pictures[-1][0]
    count, frames = WINDOW * SAMPLE_RATE, round(WINDOW * rate)
    for first in (0, len(images) - frames):
        window = images[first : first + frames]
        own = np.roll(sound, -round(first / rate * SAMPLE_RATE))[:count]
        other, plain = (sound[:count] if first else sound[-count:]), tracked(window, rate)
        conditions = {
            "As recorded": (plain, lambda x: x),
            "Noise 5 dB below the speech": (
                plain,
                lambda x: acoustics.mixed(x, acoustics.noise(len(x), rng), 5),
            ),
            "Music 5 dB below the speech": (
                plain,
                lambda x: acoustics.mixed(x, acoustics.music(len(x), rng), 5),
            ),
            "Low light": (tracked(in_low_light(window, rate, rng), rate), lambda x: x),
            "15 frames a second": (
                tracked(window[:: round(rate / 15)], rate / round(rate / 15)),
                lambda x: x,
            ),
        }
        for name, (tracks, channel) in conditions.items():
            rows += [
                (name, kind, judge(tracks, channel(x)).verdict)
                for kind, x in (("genuine", own), ("dub", other))
            ]
        half = np.r_[own[: count // 2], other[count // 2 :]]
        rows.append(("Half dubbed, 6 s", "attack", judge(plain, half).verdict))
    whole, middle, scrap = tracked(images, rate), len(sound) // 2, round(1.5 * rate)
    hidden = [
        np.full_like(image, 128) if 0.4 <= index / len(images) < 0.6 else image
        for index, image in enumerate(images)
    ]
    slides = [images[index // 20 * 20] for index in range(frames)]
    for name, tracks, samples in (
        ("Whole clip", whole, sound),
        ("Whole clip, face hidden for a fifth", tracked(hidden, rate), sound),
        (
            "Half dubbed, whole clip",
            whole,
            np.r_[sound[:middle], np.roll(sound[middle:][:middle], middle // 2)],
        ),
        (
            "Half photo, whole clip",
            tracked(
                images[: len(images) // 2] + [images[len(images) // 2]] * (len(images) // 2), rate
            ),
            sound,
        ),
        ("Slide show", tracked(slides, rate), sound[:count]),
        (
            "1.5 s on a loop",
            tracked(images[:scrap] * 4, rate),
            np.tile(sound[: round(scrap / rate * SAMPLE_RATE)], 4),
        ),
        ("Music alone", whole, acoustics.music(len(sound), rng)),
        ("Noise alone", whole, acoustics.noise(len(sound), rng)),
    ):
        rows.append((name, "attack", judge(tracks, samples).verdict))
    return rows, shift_errors(Observation(whole, Sound(sound)), rng)


def shift_errors(seen, rng):
    """Clips have offsets of their own, so a shift is measured from the unshifted result."""
    base, errors = synchronise(MODEL, seen, 2).offset, []
    for shift in rng.integers(-SAMPLE_RATE, SAMPLE_RATE, 4):
        moved = np.pad(seen.sound.samples, (max(shift, 0), 0))[max(-shift, 0) :]
        found = synchronise(MODEL, replace(seen, sound=Sound(moved)), 2).offset
        errors.append(np.inf if None in (found, base) else abs(found - base - shift / SAMPLE_RATE))
    return errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("talking", type=Path)
    talking, verdicts, errors = parser.parse_args().talking, defaultdict(list), []
    for rows, clip_errors in ordered_map(clip_trials, sorted((talking / "webcam").iterdir())):
        errors.append(clip_errors)
        for name, kind, verdict in rows:
            verdicts[name, kind].append(verdict)
    print("| Trials | Count | live | spoof | undecided |\n|---|---|---|---|---|")
    for (name, kind), found in verdicts.items():
        counts = " | ".join(str(found.count(verdict)) for verdict in ("live", "spoof", "undecided"))
        print(f"| {name}{'' if kind == 'attack' else f': {kind}'} | {len(found)} | {counts} |")
    worst = np.max(errors, axis=1)
    print(f"\nAll four shifts within 20 ms: {(worst <= 0.02).sum()} of {len(worst)} clips")
    print(f"Median error {1000 * np.median(errors):.1f} ms, largest {1000 * worst.max():.1f} ms")
    for path in sorted(talking.glob("open/grid/*/*.mpg")):
        print(f"Original GRID file {path.name}: {1000 * avbio.sync_offset(path).offset:+.0f} ms")
