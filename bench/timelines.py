"""Offsets that change and speaker turns, on harder cases and more clips than the yardstick's.

    python bench/timelines.py ../shared/data/talking/webcam

Each clip gives 12 s, brought into step by its own offset.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from scipy import signal

import avbio
from avbio.core.progress import no_progress
from avbio.media import SAMPLE_RATE as RATE
from avbio.media import Reader
from avbio.timeline.floor import speaking_chances
from avbio.timeline.people import likeness_of
from avbio.timeline.speakers import turns_in
from avbio.timeline.surveying import read_survey

FPS, SECONDS, SIZE, JOINED = 25, 12, (480, 270), 6
TICKS = np.arange(SECONDS * FPS) / FPS


def levelled(path):
    with Reader(path) as reader:
        shown = [
            (p.seconds, cv2.resize(p.grey, SIZE, None, 0, 0, cv2.INTER_AREA))
            for p in reader.pictures()
        ]
    with Reader(path) as reader:
        first = round((1 + (avbio.sync_offset(path).offset or 0)) * RATE)
        sound = reader.sound().samples[first : first + SECONDS * RATE]
    times = np.array([seconds for seconds, _ in shown])
    frames = [shown[np.abs(times - 1 - tick).argmin()][1] for tick in TICKS]
    return np.array(frames), 0.05 * sound / sound.std()


def recording(frames, samples):
    return avbio.Recording(frames=frames, frame_rate=FPS, samples=samples, sample_rate=RATE)


def stepped(samples, steps):
    """With its true offset at any time."""
    for seconds, change in sorted(steps.items(), reverse=True):
        at, count = round(seconds * RATE), round(abs(change) * RATE)
        later = np.r_[np.zeros(count), samples[at:]] if change > 0 else samples[at + count :]
        samples = np.r_[samples[:at], later]
    return (
        samples,
        lambda times: sum((times >= t) * change for t, change in steps.items()) + 0 * times,
    )


def faults(frames, samples):
    """A name, the frames, the samples, the true offsets, and the true count of pieces."""
    hidden, drifting = frames.copy(), signal.resample_poly(samples, 25, 24)
    hidden[: 20 * FPS] = hidden[35 * FPS : 55 * FPS] = 128
    yield "None", frames, *stepped(samples, {}), 1
    yield "A step of 120 ms, within a shot", frames, *stepped(samples, {30: 0.12}), 2
    yield "Three steps", frames, *stepped(samples, {17: 0.3, 40: -0.7, 53: 1.5}), 4
    yield "A drift of 0.2%", frames, signal.resample_poly(samples, 501, 500), lambda t: t / 500, 1
    yield "A drift of -2.5%", frames, signal.resample_poly(samples, 39, 40), lambda t: -t / 40, 1
    yield "25 against 24, with no face for 40 s", hidden, drifting, lambda t: t / 24, 1
    both = stepped(drifting, {31 * 25 / 24: 0.5})[0]
    yield "25 against 24, and a step", frames, both, lambda t: t / 24 + 0.5 * (t >= 31), 2


def offsets(clips):
    rows = defaultdict(list)
    for first in range(0, len(clips) - JOINED + 1, JOINED):
        frames, samples = map(np.concatenate, zip(*clips[first : first + JOINED], strict=True))
        times = np.arange(0, JOINED * SECONDS, 0.1)
        for name, shown, heard, truth, count in faults(frames, samples):
            result, found = avbio.sync_offset(recording(shown, heard)), np.full(len(times), np.inf)
            for each in result.pieces:
                found[times >= each.start] = (
                    each.offset + each.drift * (times - each.start)[times >= each.start]
                )
            share = np.mean(np.abs(found - truth(times)) <= 0.04)
            rows[name].append((len(result.pieces) == count, share, bool(result.unmatched)))
        dub = avbio.sync_offset(recording(frames, np.roll(samples, SECONDS * RATE)))
        rows["A dub, which has no pieces"].append((not dub.pieces, np.nan, False))
    print("| Fault | Right count of pieces | Time within 40 ms | With an unmatched part |")
    print("|---" * 4 + "|")
    for name, found in rows.items():
        counts, shares, unmatched = np.transpose(found)
        right = f"{counts.sum():.0f} of {len(found)}"
        print(f"| {name} | {right} | {shares.mean():.1%} | {unmatched.sum():.0f} |")


def each_alone(ratios):
    return np.vstack([speaking_chances(each[None]) for each in ratios])


def unsmoothed(ratios):
    return 0.5 + 0.5 * np.tanh(ratios / 2)


def conversation(clips, faces, length):
    """All faces talk, and one voice is heard at a time. Voices beyond the faces are off screen."""
    frames = np.concatenate([frames for frames, _ in clips[:faces]], axis=2)
    owners = (np.arange(SECONDS * RATE) / RATE // length % len(clips)).astype(int)
    samples = np.choose(owners, [samples for _, samples in clips])
    return recording(frames, samples), np.minimum(owners[:: RATE // FPS], faces)


def turns(clips):
    print(
        "\n| Voices | Faces | Turn | Coupled | Each face alone | Not smoothed |\n"
        + "|---" * 6
        + "|"
    )
    for voices, faces, length in ((2, 2, 3), (2, 2, 1), (4, 4, 1.5), (2, 1, 3), (3, 2, 2)):
        right = defaultdict(list)
        for first in range(0, len(clips) - voices + 1, voices):
            shown, truth = conversation(clips[first : first + voices], faces, length)
            survey = read_survey(
                avbio.load_model(), shown, None, None, None, no_progress, likeness_of
            )
            for method in (speaking_chances, each_alone, unsmoothed):
                for turn in turns_in(survey, 2, method):
                    place = (
                        faces if turn.box is None else (turn.box[0] + turn.box[2] / 2) // SIZE[0]
                    )
                    right[method] += list(
                        truth[(turn.start <= TICKS) & (turn.end > TICKS)] == place
                    )
        shares = " | ".join(f"{np.mean(each):.1%}" for each in right.values())
        print(f"| {voices} | {faces} | {length} s | {shares} |", flush=True)


def returns(clips):
    """Three people take 4 s each, three times over, and come back mirrored or moved aside."""
    pairs = defaultdict(list)
    for first in range(0, len(clips) - 2, 3):
        frames, samples = [], []
        for visit, (shown, heard) in (
            (v, clip) for v in range(3) for clip in clips[first : first + 3]
        ):
            own = shown[4 * FPS * visit :][: 4 * FPS]
            frames.append([own, own[..., ::-1], np.roll(own, 60, axis=2)][visit])
            samples.append(heard[4 * RATE * visit :][: 4 * RATE])
        found = avbio.speaker_turns(recording(np.concatenate(frames), np.concatenate(samples)))
        labels = []
        for start in range(0, 36, 4):
            best = max(found, key=lambda t, s=start: min(t.end, s + 4) - max(t.start, s))
            labels.append(best.speaker)
        for a, b in zip(*np.triu_indices(9, 1), strict=True):
            if labels[a] and labels[b]:
                pairs[a % 3 == b % 3].append(labels[a] == labels[b])
    same, other = (f"{sum(pairs[each])} of {len(pairs[each])}" for each in (True, False))
    print(f"\nPairs of visits with one number: {same} by one person, {other} by two.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    material = [levelled(path) for path in sorted(parser.parse_args().folder.iterdir())[:36]]
    for table in (offsets, turns, returns):
        table(material)
