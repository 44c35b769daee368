"""Stored models and galleries depend on these values. A change to one is a change of format."""

import hashlib

import numpy as np
import pytest

from avbio.features.detail import detail_windows
from avbio.features.encoder_inputs import relative_mel_power, voice_bands
from avbio.features.paper import acoustic_features
from avbio.features.speaker_inputs import Cepstra, speaker_bands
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
