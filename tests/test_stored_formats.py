"""Stored models and galleries depend on these values. A change to one is a change of format."""

import hashlib
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from clips import DEMO
from people import EARLY, LATE, video

import avbio
from avbio.features.detail import detail_windows
from avbio.features.encoder_inputs import relative_mel_power, voice_bands
from avbio.features.paper import acoustic_features
from avbio.features.speaker_inputs import Cepstra, speaker_bands
from avbio.identity.expert import bundled_bytes
from avbio.identity.face import face_features
from avbio.identity.fingerprints import _directions


def fixed_bytes(count):
    return np.frombuffer(hashlib.shake_128(b"test").digest(count), np.uint8)


def summary(values):
    return float(values.ravel() @ (fixed_bytes(values.size) / 127.5 - 1))


SOUND = ((fixed_bytes(32_000) / 127.5 - 1) * (1.1 + np.sin(np.arange(32_000) / 700))).astype("f4")
FEATURES = {
    "paper": (lambda: acoustic_features(SOUND), 111.2),
    "encoder": (lambda: voice_bands(relative_mel_power(SOUND)), 37.046),
    "speaker": (lambda: Cepstra(20, 20, True)(speaker_bands(SOUND)), 64.227),
    "face": (lambda: face_features(fixed_bytes(160 * 160).reshape(160, 160)), 0.48114),
    "fingerprint detail": (lambda: detail_windows(voice_bands(relative_mel_power(SOUND))), 48.984),
    "fingerprint directions": (_directions, 13.443),
}


@pytest.mark.parametrize("name", FEATURES)
def test_features_keep_the_values_of_format_1(name):
    compute, expected = FEATURES[name]
    assert summary(compute()) == pytest.approx(expected, rel=2e-3)


def test_model_files_of_format_1_keep_their_scores():
    """If a bundled model is ever trained again, the present one moves to tests/stored."""
    assert avbio.liveness_score(DEMO) == pytest.approx(9.7, abs=0.7)
    assert avbio.liveness_score(DEMO, model="classic") == pytest.approx(0.18, abs=0.15)


def test_a_gallery_of_format_1_opens_whole(tmp_path):
    path = shutil.copy(Path(__file__).parent / "stored/gallery-1.db", tmp_path)
    with closing(sqlite3.connect(path)) as connection, connection:
        # The sample is stored without its experts, which are the bundled files.
        for trait, digest in connection.execute("SELECT trait, digest FROM experts").fetchall():
            assert hashlib.sha256(bundled_bytes(trait)).digest() == digest
            query = "UPDATE experts SET model = ? WHERE trait = ?"
            connection.execute(query, [bundled_bytes(trait), trait])
    gallery = avbio.Gallery(path)
    assert [(p.name, p.traits, p.recordings, p.twins) for p in gallery.people()] == [
        ("ana", ("voice", "face"), 1, ("bea",)),
        ("bea", ("voice", "face"), 2, ("ana",)),
    ]
    assert gallery.verify("ana", video(EARLY)).reason == "replay"
    result = gallery.verify("ana", video(LATE))
    assert result
    assert (result.voice_score, result.face_score) == pytest.approx((7.8, 7.0), abs=1)
