import numpy as np
import pytest
from clips import RATE, demo_samples
from people import EARLY, LATE, voice

import avbio
from avbio.identity.material import Speech
from avbio.simulation import music


def tune(seed):
    return 0.05 * music.piece(8 * RATE, demo_samples(), np.random.default_rng([7, seed]))


@pytest.mark.parametrize("seed", range(8))
def test_music_before_speech_is_left_out_and_the_speech_is_kept(seed):
    alone, held = Speech.of(demo_samples()), Speech.of(np.r_[tune(seed), demo_samples()])
    assert not alone.music.any()
    assert held.speaking[: 8 * held.rate].sum() / held.rate < 0.5
    assert held.seconds == pytest.approx(alone.seconds, abs=1)


def test_the_same_hold_music_does_not_make_two_people_one():
    def call(span, speed=1.0):
        return avbio.Recording(samples=np.r_[tune(0), voice(span, speed).samples], sample_rate=RATE)

    assert avbio.compare(call(EARLY), call(LATE))
    assert avbio.compare(call(EARLY), call(LATE, 1.3)).reason == "wrong_voice"
    only_music = avbio.Recording(samples=tune(0), sample_rate=RATE)
    assert avbio.compare(only_music, only_music).reason == "no_speech"
