"""What a release makes of the files in tests/stored. It uses only names that every release has."""

import shutil
from pathlib import Path

import cv2
import numpy as np
from clips import RATE, demo_samples
from people import EARLY, LATE, photo, video, voice

import avbio

STREAMS = [np.sin(np.arange(300)[:, None] / [9, 4]), np.cos(np.arange(300)[:, None] / [9])]


def thumbnail(portrait):
    """A caller's own face embedding."""
    small = cv2.resize(portrait[30:130, 30:130], (8, 8), interpolation=cv2.INTER_AREA).ravel()
    return (small - small.mean()) / small.std()


def enrol(gallery):
    gallery.enroll("ana", video(EARLY), twin="bea")
    gallery.enroll("bea", [voice(EARLY, 1.4), photo(10, listener=True)])


def _liveness(**options):
    # Releases of FFmpeg differ in where they end the sound, so the last moments are left out.
    clips = {"genuine": video((0, 8)), "dub": video((0, 8), samples=demo_samples()[8 * RATE :: -1])}
    results = {name: avbio.check_liveness(clip, **options) for name, clip in clips.items()}
    return {name: [r.verdict, r.reason, r.threshold, r.score] for name, r in results.items()}


def _identity(gallery):
    results = {
        "own voice": gallery.verify("ana", voice(LATE), require="voice"),
        "other voice": gallery.verify("ana", voice(LATE, 1.4), require="voice"),
        "own photo": gallery.verify("bea", photo(54, listener=True), require="face"),
        "other photo": gallery.verify("bea", photo(70), require="face"),
        "video": gallery.identify(video(LATE))[0],
    }
    return {name: [r.verdict, r.reason, r.voice_score, r.face_score] for name, r in results.items()}


def outcomes(folder, scratch, bundled="default"):
    """Each use of each file, as its verdict and reason and then its numbers. `bundled` names the
    default model of the release that wrote them."""
    folder, path = Path(folder), shutil.copy(Path(folder) / "gallery.db", scratch)
    own = avbio.Gallery(face=avbio.Expert.load(folder / "own-face.expert", thumbnail))
    own.enroll("ana", photo(10))
    same = own.verify("ana", photo(70), require="face")
    found = {
        "learned model": _liveness(model=folder / "learned.npz"),
        "classic model": _liveness(model=folder / "classic.npz"),
        "bundled model": _liveness(model=bundled),
        "bundled classic model": _liveness(model="classic"),
        "gallery": _identity(avbio.Gallery(path)),
        "own expert": {"own photo": [same.verdict, same.reason, same.face_score]},
        "HMM": {"arrays": ["", "", avbio.CoupledHMM.load(folder / "hmm.npz").score(STREAMS)]},
    }
    if (folder / "liveness-thresholds.npz").exists():
        found["liveness thresholds"] = _liveness(
            model=folder / "learned.npz", thresholds=folder / "liveness-thresholds.npz"
        )
        fitted = avbio.Gallery(path, thresholds=folder / "voice-thresholds.npz")
        found["voice thresholds"] = _identity(fitted)
    return {f"{file}: {use}": row for file, uses in found.items() for use, row in uses.items()}
