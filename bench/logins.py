"""Whole logins with default settings on the webcam clips: owners and attacks.

    python bench/logins.py ../shared/data/talking

One end of each clip enrols and the other end logs in. The clips say no digits, so a function stands
in for the recogniser and hears the phrase, except in the rows that say otherwise.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import avbio
from avbio.core.parallel.threads import ordered_map
from avbio.media import SAMPLE_RATE, Reader
from avbio.simulation import acoustics

SECONDS, SIZE = 6, (640, 360)
SAME_VIDEO = "w38"  # as w37


def small(rgb):
    return cv2.resize(rgb, SIZE, interpolation=cv2.INTER_AREA)


def ends(path, seconds=SECONDS):
    with Reader(path, threads=1) as reader:
        shown = [(p.seconds, small(p.colour())) for p in reader.pictures()]
    with Reader(path) as reader:
        samples = reader.sound().samples
    times, frames = zip(*shown, strict=True)
    count = int(np.searchsorted(times, seconds))
    return [
        avbio.Recording(
            frames=frames[first : first + count],
            frame_rate=(len(times) - 1) / times[-1],
            samples=samples[round(times[first] * SAMPLE_RATE) :][: seconds * SAMPLE_RATE],
            sample_rate=SAMPLE_RATE,
        )
        for first in (0, len(times) - count)
    ]


def at_speed(clip, speed):
    samples = acoustics.at_speed(clip.samples, speed).clip(-1, 1)
    return replace(clip, frame_rate=clip.frame_rate * speed, samples=samples)


def spliced(victim, speaker):
    """The second half is the speaker's, with the frames at the victim's rate."""
    count, half = len(victim.frames) // 2, len(victim.samples) // 2
    theirs = (np.arange(count) * speaker.frame_rate / victim.frame_rate).astype(int)
    return replace(
        victim,
        frames=[*victim.frames[:count], *(speaker.frames[at] for at in theirs)],
        samples=np.r_[victim.samples[:half], speaker.samples[:half]],
    )


class Account:
    def __init__(self, enrolment, experts):
        self.said = ""
        self.gallery = avbio.Gallery(experts=experts, recogniser=lambda _: self.said, threads=1)
        self.gallery.enroll("owner", enrolment)

    def log_in(self, clip):
        self.gallery.unlock("owner")
        self.said = self.gallery.challenge("owner")
        return self.gallery.verify("owner", clip).reason


def trials(path, other_path, experts):
    (first, last), other = ends(path), ends(other_path)[1]
    try:
        account = Account(first, experts)
    except avbio.EnrolmentError as error:
        return {"Not enrolled": error.reason}
    backwards = replace(first, frames=first.frames[::-1], samples=first.samples[::-1])
    attacks = {
        "A photo with the owner's voice": replace(last, frames=last.frames[:1] * len(last.frames)),
        "The owner's video, dubbed with their own voice": replace(last, samples=first.samples),
        "A live impostor": other,
        "The enrolment video": first,
        "The same, backwards": backwards,
        "The same, 7.5% faster": at_speed(first, 1.075),
    }
    found = {name: account.log_in(clip) for name, clip in attacks.items()}
    options = {"phrase": "any", "recogniser": lambda _: "any", "threads": 1}
    found["A sign-up with someone else spliced in"] = avbio.check_liveness(
        spliced(last, other), **options
    ).reason
    plain = avbio.Gallery(experts=experts, threads=1)
    plain.enroll("owner", first)
    found["An unseen video of the owner, with no challenge"] = plain.verify("owner", last).reason
    plain.challenge("owner")
    found["The same, with the real recogniser"] = plain.verify("owner", last).reason
    return found | {"The owner": account.log_in(last)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("talking", type=Path)
    parser.add_argument("--experts", default="pretrained")
    options, reasons = parser.parse_args(), defaultdict(Counter)
    paths = [p for p in sorted(options.talking.glob("webcam/*")) if p.stem != SAME_VIDEO]
    pairs = list(zip(paths, np.roll(paths, 1), strict=True))
    for found in ordered_map(lambda pair: trials(*pair, options.experts), pairs, None):
        for name, reason in found.items():
            reasons[name][reason] += 1
    for path in (each for each in options.talking.glob("generated/**/*") if each.is_file()):
        result = avbio.check_liveness(path, phrase=avbio.draw_phrase())
        reasons["A generated video, with the real recogniser"][result.reason] += 1
    print("| Attempt | Passed | Reasons of the others |\n|---|---|---|")
    for name, counts in reasons.items():
        total, passed = counts.total(), counts.pop("match", 0) + counts.pop("in_step", 0)
        others = ", ".join(f"`{reason}` {count}" for reason, count in counts.most_common())
        print(f"| {name} | {passed} of {total} | {others} |")
