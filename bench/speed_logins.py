"""What a login and its parts cost, beside a liveness check of the same clip, on every core."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from speed_jobs import ffmpeg, row

import avbio
from avbio.capture.observer import observe
from avbio.gallery import register, reuse
from avbio.identity.enrolment import EnrolledFile
from avbio.phrases import listening


def crowded(path, enrolment, size, stored_bytes=0):
    """The owner among random templates and fingerprints, which cost what real ones do."""
    gallery, rng = avbio.Gallery(path), np.random.default_rng(0)
    gallery.enroll("owner", enrolment)
    with gallery._store.writing() as rows:
        experts = gallery._context.experts(rows)
        for number in range(size - 1):
            vectors = {n: rng.normal(size=len(each.centre)) for n, each in experts.items()}
            register.enrol(rows, experts, str(number), [EnrolledFile("", vectors, 9, None)])
        reuse.remember(rows, b"owner", rng.bytes(stored_bytes), is_enrolment=False)
    return gallery


def log_in(gallery, clip):
    gallery.challenge("owner")
    result = gallery.verify("owner", clip)
    assert result, result
    with gallery._store.writing() as rows:  # so that the clip is new again
        rows.delete_fingerprint(rows.fingerprints(b"owner")[-1].number)


def main(data):
    """The clip says no digits, so the recogniser does all its work and is then overruled."""
    spot = listening.spot_digits
    listening.spot_digits = lambda heard, digits: spot(heard, digits) and (0, 0, len(heard) - 1)
    print("| Work | Time | Beside | Target, at most | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = "-i", data / "talking/webcam/w07.mp4", "-vf", "scale=-2:480"
        first, clip = (
            ffmpeg(*source, "-ss", start, "-t", 6, folder / f"{start}.mp4") for start in (8, 0)
        )
        check, few = partial(avbio.check_liveness, clip), crowded(folder / "few", first, 10)
        many = crowded(folder / "many", first, 10_000, 195_000)
        for work, target, call in (
            ("A whole login, 480p, 6 s", 2, partial(log_in, few, clip)),
            ("The same among 10,000, with a full reuse store", "-", partial(log_in, many, clip)),
            ("`check_phrase` on that clip", "-", partial(avbio.check_phrase, clip, "73094182")),
        ):
            row(work, "`check_liveness`", target, call, check)
        samples = observe(clip).sound.samples
        find = listening.listen_for("73094182", None).find
        row("The phrase within a login", "`check_liveness`", 0.1, partial(find, samples), check)
        calls = (partial(gallery.identify, clip) for gallery in (many, few))
        row("`identify` among 10,000", "Among 10", "-", *calls)
    listening.spot_digits = spot
