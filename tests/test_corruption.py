"""Seeded truncations and corruptions give a result or an AvbioError, quickly and quietly.

AVBIO_CORRUPTIONS sets how many there are of each of the 16 samples.
"""

import faulthandler
import os
import sqlite3
import zlib
from contextlib import closing, suppress
from functools import cache

import numpy as np
import pytest
from clips import DATA, DEMO, RATE, SPEAKER_LEFT, demo_frames, demo_samples, encode
from people import EARLY, LATE, photo, video, voice

import avbio

CASES = int(os.environ.get("AVBIO_CORRUPTIONS", 4))
HANG_SECONDS = 60


def clip(container, video_codec, audio_codec):
    frames, samples = demo_frames()[48:84, :, SPEAKER_LEFT:], demo_samples()[4 * RATE : 7 * RATE]
    return encode(
        frames, samples, container=container, video_codec=video_codec, audio_codec=audio_codec
    )


@cache
def gallery():
    enrolled = avbio.Gallery()
    enrolled.enroll("ana", video(EARLY))
    return enrolled


def identify(path):
    return gallery().identify(path, require=("voice", "face"))[0]


def use_model(path):
    return avbio.check_liveness(video((4, 7)), model=path)


def use_gallery(path):
    opened = avbio.Gallery(path)
    return (
        opened.people(),
        opened.identify(voice(LATE), require="voice")[:],
        opened.verify("ana", video(LATE)),
        opened.audit(),
    )


SAMPLES = {
    "demo": (DEMO.read_bytes, avbio.check_liveness),
    "mp4": (lambda: clip("mp4", "libx264", "aac"), avbio.sync_offset),
    "matroska": (lambda: clip("matroska", "libx264", "flac"), avbio.check_liveness),
    "webm": (lambda: clip("webm", "libvpx", "libopus"), avbio.check_liveness),
    "mpegts": (lambda: clip("mpegts", "libx264", "aac"), avbio.check_liveness),
    "avi": (lambda: clip("avi", "mpeg4", "pcm_s16le"), avbio.check_liveness),
    "flv": (lambda: clip("flv", "libx264", "aac"), identify),
    "floats": (lambda: clip("mov", "mpeg4", "pcm_f32le"), identify),
    "wav": (lambda: encode(samples=demo_samples(), container="wav"), identify),
    "ogg": (
        lambda: encode(samples=demo_samples(), container="ogg", audio_codec="libopus"),
        identify,
    ),
    "jpeg": (lambda: photo(10, suffix=".jpg"), identify),
    "png": (lambda: photo(10), identify),
    "default model": ((DATA / "liveness-default.npz").read_bytes, use_model),
    "classic model": ((DATA / "liveness-classic.npz").read_bytes, use_model),
    "expert": ((DATA / "face-bundled.npz").read_bytes, avbio.Expert.load),
}


def spoiled(data, rng, places=None):
    """Headers, which are at the ends, get most of the damage."""
    copy, kind = bytearray(data), rng.integers(4)
    for _ in range(rng.choice([1, 3, 30])):
        at = int(rng.beta(0.25, 0.25) * (len(data) - 1) if places is None else rng.choice(places))
        if kind == 0:
            return data[:at]
        size = 1 if kind == 1 else min(int(rng.choice([2, 4, 8, 200])), len(data) - at)
        copy[at : at + size] = (
            rng.bytes(size) if kind < 3 else bytes([rng.choice([0, 127, 255])]) * size
        )
    return copy


def try_all(name, data, use, path, places=None):
    path.write_bytes(data)
    assert use(path) is not None
    for seed in range(CASES):
        path.write_bytes(
            spoiled(data, np.random.default_rng([zlib.crc32(name.encode()), seed]), places)
        )
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=2)
        try:
            with suppress(avbio.AvbioError):
                use(path)
        except Exception as error:
            raise AssertionError(f"{name}, seed {seed}") from error
        finally:
            faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("name", SAMPLES)
def test_a_corrupt_recording_or_model(name, tmp_path, capfd):
    make, use = SAMPLES[name]
    try_all(name, make(), use, tmp_path / "sample")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("place", "value"), [(0, -0.9), (1, 0.002), (1, 0), (9, 40), (9, np.nan)])
def test_a_damaged_template_matches_nobody(tmp_path, place, value):
    people = avbio.Gallery(tmp_path / "people.db")
    people.enroll("ana", voice(EARLY))
    with closing(sqlite3.connect(tmp_path / "people.db")) as connection, connection:
        ((blob,),) = connection.execute("SELECT numbers FROM templates")
        numbers = np.frombuffer(blob, "<f4").copy()
        numbers[place] = value
        connection.execute("UPDATE templates SET numbers = ?", [numbers.tobytes()])
    with pytest.raises(avbio.StoredFileError, match="template"):
        people.verify("ana", voice(LATE, 1.3), require="voice")


def test_a_corrupt_gallery(tmp_path):
    path = tmp_path / "people.db"
    people = avbio.Gallery(path)  # it keeps the experts loaded
    people.enroll("ana", video(EARLY), twin="bea")
    people.enroll("bea", voice(EARLY, 1.3))
    people.challenge("ana")
    data = path.read_bytes()
    # The experts fill the middle of the file, and the tables its ends.
    places = np.flatnonzero(np.frombuffer(data, "u1"))
    try_all("gallery", data, use_gallery, path, np.r_[places[:3000].repeat(8), places[-24_000:]])
