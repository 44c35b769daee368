"""What a stream costs on one core, and how long its verdict takes after its last chunk."""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from speed_jobs import ffmpeg

import avbio
from avbio.phrases import listening

CHUNK_SECONDS, SECONDS, CLIPS = 0.2, 6, 12
BROWSERS = {
    "WebM": ("webm", "-c:v", "libvpx", "-deadline", "realtime", "-c:a", "libopus", "-live", 1),
    "MP4": ("mp4", "-preset", "veryfast", "-bf", 0, "-movflags", "empty_moov+default_base_moof"),
}


@contextmanager
def hearing_any_phrase():
    """The clips say no digits, so the recogniser does all its work and is then overruled."""
    spot = listening.spot_digits
    listening.spot_digits = lambda heard, digits: spot(heard, digits) and (0, 0, len(heard) - 1)
    try:
        yield
    finally:
        listening.spot_digits = spot


def as_from_browser(source, kind, folder, start=0):
    suffix, *codecs = BROWSERS[kind]
    shape = "-ss", start, "-t", SECONDS, "-vf", "scale=-2:480,crop='min(iw,640)':480,fps=30"
    pieces = ("-frag_duration", 200_000) if kind == "MP4" else ()
    target = folder / f"{source.stem}-{start}.{suffix}"
    return ffmpeg("-i", source, *shape, "-b:v", "1500k", *codecs, *pieces, target).read_bytes()


def streamed(session, data, decide):
    """The core's share while it streams, and the seconds from the last chunk to the verdict."""
    size, started = len(data) * CHUNK_SECONDS / SECONDS, time.perf_counter()
    for count in range(1, round(SECONDS / CHUNK_SECONDS) + 1):
        last = time.perf_counter()
        session.add_bytes(data[round((count - 1) * size) : round(count * size)])
        if session.is_done:
            break
        _ = session.hint, session.progress
    decide(session)
    ended = time.perf_counter()
    return (ended - started) / (count * CHUNK_SECONDS), ended - last


def report(work, runs):
    shares, waits = np.transpose(runs)
    wait = f"{1000 * np.median(waits):.0f} ms | {1000 * waits.max():.0f} ms"
    print(f"| {work} | {1 / shares.mean():.1f} | {wait} |", flush=True)


def main(data):
    print("| Session | Streams a core | Median wait | Longest wait |\n|---|---|---|---|")
    sources, finish = (
        sorted((data / "talking/webcam").iterdir())[3:][:CLIPS],
        avbio.LivenessSession.finish,
    )
    # The whole phrase is waited for, which is the most work.
    listening.Listener.is_complete = lambda *_: False
    with tempfile.TemporaryDirectory() as name, hearing_any_phrase():
        folder = Path(name)
        for kind in BROWSERS:
            clips = [as_from_browser(each, kind, folder) for each in sources]
            streamed(avbio.LivenessSession(phrase="73094182"), clips[0], finish)  # loads the models
            for work, phrase in (("any speech", None), ("a phrase of 6 s", "73094182")):
                runs = [streamed(avbio.LivenessSession(phrase=phrase), c, finish) for c in clips]
                report(f"{kind}, {work}", runs)
        gallery, runs = avbio.Gallery(folder / "people.db", threads=1), []
        for source, clip in zip(sources, clips, strict=True):
            try:
                gallery.enroll(source.stem, as_from_browser(source, "MP4", folder, start=8))
            except avbio.EnrolmentError:
                continue
            session = gallery.session(gallery.challenge(source.stem))
            runs.append(streamed(session, clip, lambda s, n=source.stem: gallery.verify(n, s)))
        report("MP4, a whole login", runs)
