"""Stored models and galleries depend on these values. A change to one is a change of format."""

import hashlib
import json
import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from clips import DEMO
from people import EARLY, LATE, photo, video
from stored_probes import outcomes

import avbio
from avbio.features.detail import detail_windows
from avbio.features.encoder_inputs import relative_mel_power, voice_bands
from avbio.features.paper import acoustic_features
from avbio.features.speaker_inputs import Cepstra, speaker_bands
from avbio.identity.face import face_features
from avbio.identity.fingerprints import _directions
from avbio.stats.calibration import Thresholds
from avbio.stats.fitted import FittedThresholds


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


# The limits that docs/formats.md promises. Release 0.1.0 followed faces with other code.
TOLERANCES = {"0.1.0": 1.0, "0.2.0": 0.3}
if cv2.getVersionMajor() < 5 or int(av.__version__.split(".")[0]) < 18:
    TOLERANCES = dict.fromkeys(TOLERANCES, 2.0)
RELEASES = [Path(__file__).parent / "stored" / name for name in TOLERANCES]


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_releases_own_files_give_its_verdicts_and_scores(release, tmp_path, unadapted):
    expected, got = (
        json.loads((release / "expected.json").read_text()),
        outcomes(release, tmp_path, "default-0.2"),
    )
    assert list(got) == list(expected)
    for use, row in expected.items():
        sees_a_face = "voice" not in use.partition(":")[2] and not use.startswith("HMM")
        tolerance = TOLERANCES[release.name] if sees_a_face else 0.01
        assert got[use] == pytest.approx(row, abs=tolerance), use


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_releases_gallery_opens_whole(release, tmp_path, unadapted):
    gallery = avbio.Gallery(shutil.copy(release / "gallery.db", tmp_path), recogniser=str)
    assert [(p.name, p.traits, p.recordings, p.twins) for p in gallery.people()] == [
        ("ana", ("voice", "face"), 1, ("bea",)),
        ("bea", ("voice", "face"), 2, ("ana",)),
        ("cy", ("voice", "face"), 1, (None,)),
    ]
    login = {"require": ("voice", "face", "liveness")}
    assert gallery.verify("ana", video(EARLY), **login).reason == "replay"
    assert gallery.verify("ana", video(LATE), **login)
    assert gallery.verify("cy", video(EARLY), **login).reason == "phrase_expired"
    gallery.enroll("gone", photo(10))
    assert gallery.people()[2].twins == ("gone",)


def test_thresholds_that_were_fitted_with_an_earlier_default_model_select_it(tmp_path, caplog):
    # The digest is the one that release 0.2.0 gave its default model.
    curve = Thresholds(np.array([0.5, 0.01]), np.array([1.0, 3.0]))
    FittedThresholds({("liveness", "e97806cf357cfa65"): curve}).save(
        path := tmp_path / "thresholds.npz"
    )
    expected = avbio.check_liveness(DEMO, model="default-0.2")
    result = avbio.check_liveness(DEMO, thresholds=path)
    assert (result.score, result.threshold) == (expected.score, curve(0.01 / 2))
    assert "run avbio evaluate again" in caplog.text
    assert next(iter(avbio.check_many([DEMO], thresholds=path))).score == expected.score
    avbio.Gallery(thresholds=path)
