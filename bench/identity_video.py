"""Identity on the webcam clips, and what logins cost in time.

    python bench/identity_video.py ../shared/data/talking/webcam

One end of each clip enrols and the other end is the probe: one sitting, which flatters the rates.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from timing import side_by_side

import avbio
from avbio import metrics
from avbio.features.encoder_inputs import LIP_RATE
from avbio.gallery import logins, register
from avbio.identity.enrolment import EnrolledFile
from avbio.identity.fingerprints import Soundprint
from avbio.media import SAMPLE_RATE, Reader

SECONDS = 6
SAME_VIDEO = "w38"  # as w37


def ends(path, seconds=SECONDS):
    with Reader(path) as reader:
        times, frames = zip(
            *(
                (p.seconds, cv2.resize(p.grey, None, fx=480 / len(p.grey), fy=480 / len(p.grey)))
                for p in reader.pictures()
            ),
            strict=True,
        )
    with Reader(path) as reader:
        samples = reader.sound().samples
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


def print_rates(paths):
    gallery, probes = avbio.Gallery(), {}
    for path in paths:
        first, last = ends(path)
        try:
            gallery.enroll(path.stem, first)
            probes[path.stem] = last
        except avbio.EnrolmentError as error:
            print(f"{path.stem} was not enrolled: {error.reason}")
    rankings = {name: gallery.identify(probe) for name, probe in probes.items()}
    print("\n| Trait | EER | Owner trials | Impostor trials |\n|---|---|---|---|")
    for field in ("voice_score", "face_score"):
        trials = [
            (r.name == name, getattr(r, field))
            for name, ranking in rankings.items()
            for r in ranking
        ]
        own, other = (
            [-np.inf if s is None else s for same, s in trials if same == kind]
            for kind in (True, False)
        )
        rate = 100 * metrics.equal_error_rate(own, other)
        print(f"| {field[:-6]} | {rate:.1f}% | {len(own)} | {len(other)} |")
    reasons = [gallery.verify(name, probe).reason for name, probe in probes.items()]
    print("\nOwners' logins:", {reason: reasons.count(reason) for reason in set(reasons)})
    print(
        "Others accepted by identify:",
        sum(bool(r) and r.name != n for n, each in rankings.items() for r in each),
    )


def crowded(enrolment, size):
    """The owner among random templates, which cost what real ones do."""
    gallery, rng = avbio.Gallery(), np.random.default_rng(0)
    gallery.enroll("owner", enrolment)
    with gallery._store.writing() as rows:
        experts = gallery._experts(rows)
        for number in range(size - 1):
            vectors = {n: rng.normal(size=len(each.centre)) for n, each in experts.items()}
            register.enrol(rows, experts, str(number), [EnrolledFile("", vectors, 9, None)])
    return gallery


def print_times(path, file):
    first, last = ends(path, 5)
    few, many = crowded(first, 10), crowded(first, 10_000)
    with Reader(file) as reader:
        samples = reader.sound().samples
    speaking = avbio.check_liveness(file).evidence.speaking
    with many._store.writing() as rows:
        logins.remember(rows, b"owner", np.random.default_rng(0).bytes(195_000), is_enrolment=False)

    def reuse_check(gallery):
        with gallery._store.reading() as rows:
            return Soundprint(samples, speaking, LIP_RATE).repeats(
                logins.fingerprints(rows, b"owner")
            )

    few.verify("owner", last)
    print("\n| Work | Time | Beside | Ratio |\n|---|---|---|---|")
    for name, ours, theirs in (
        (
            "`identify` among 10,000, beside 10",
            lambda: many.identify(file)[0],
            lambda: few.identify(file)[0],
        ),
        (
            "The reuse check, beside `verify`",
            lambda: reuse_check(few),
            lambda: few.verify("owner", file),
        ),
        (
            "The same with a full store",
            lambda: reuse_check(many),
            lambda: few.verify("owner", file),
        ),
    ):
        a, b, ratio = side_by_side(ours, theirs, 7)
        print(f"| {name} | {1000 * a:.0f} ms | {1000 * b:.0f} ms | {ratio} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("webcam", type=Path)
    parser.add_argument("--time", type=Path, help="instead, time logins with this 5 s cut of w07")
    options = parser.parse_args()
    if options.time:
        print_times(options.webcam / "w07.mp4", options.time)
    else:
        print_rates([path for path in sorted(options.webcam.iterdir()) if path.stem != SAME_VIDEO])
