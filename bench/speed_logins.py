"""What a login and its parts cost, beside a liveness check of the same clip, on every core."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from speed_jobs import ffmpeg, row
from speed_sessions import hearing_any_phrase

import avbio
from avbio.gallery import reuse, templates
from avbio.gallery.store import tables


def crowded(path, enrolment, size, stored_bytes=0):
    """The owner among random templates and fingerprints, which cost what real ones do."""
    gallery, rng = avbio.Gallery(path), np.random.default_rng(0)
    gallery.enroll("owner", enrolment)
    with gallery._store.writing() as rows:
        experts = gallery._context.experts(rows)
        # Each template comes back after so many people, which saves making them all.
        blobs = {
            n: [templates.packed(e, rng.normal(size=len(e.centre))) for _ in range(min(size, 5000))]
            for n, e in experts.items()
        }
        for first in range(2, size + 1, 20_000):
            places = {b"%d" % n: n for n in range(first, min(first + 20_000, size + 1))}
            people = [{"name": key, "recordings": 1, "place": n} for key, n in places.items()]
            rows.connection.execute(tables.people.insert(), people)
            for n, own in blobs.items():
                made = [
                    {"name": k, "expert": n, "numbers": own[p % len(own)]}
                    for k, p in places.items()
                ]
                rows.connection.execute(tables.templates.insert(), made)
        reuse.remember(rows, b"owner", rng.bytes(stored_bytes), is_enrolment=False)
    return gallery


def two_takes(data, folder):
    source = "-i", data / "talking/webcam/w07.mp4", "-vf", "scale=-2:480"
    return [ffmpeg(*source, "-ss", start, "-t", 6, folder / f"{start}.mp4") for start in (8, 0)]


def log_in(gallery, clip):
    gallery.challenge("owner")
    result = gallery.verify("owner", clip)
    assert result, result
    with gallery._store.writing() as rows:  # so that the clip is new again
        rows.delete_fingerprint(rows.fingerprints(b"owner")[-1].number)


def main(data):
    print("| Work | Time | Beside | Target, at most | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name, hearing_any_phrase():
        first, clip = two_takes(data, folder := Path(name))
        check, few = partial(avbio.check_liveness, clip), crowded(folder / "few", first, 10)
        many = crowded(folder / "many", first, 10_000, 195_000)
        for work, target, call in (
            ("A whole login, 480p, 6 s", "-", partial(log_in, few, clip)),
            ("The same among 10,000, with a full reuse store", 1.6, partial(log_in, many, clip)),
            ("`check_phrase` on that clip", "-", partial(avbio.check_phrase, clip, "73094182")),
        ):
            row(work, "`check_liveness`", target, call, check)
