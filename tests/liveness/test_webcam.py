import numpy as np
import pytest
from clips import shared

import avbio
from avbio.capture.observation import Observation
from avbio.capture.observer import observe
from avbio.media import Sound


@pytest.mark.parametrize("name", ["w01", "w07", "w13", "w19", "w25"])
def test_a_real_webcam_clip_is_live_and_its_dub_is_not(name):
    seen, model = observe(shared(f"talking/webcam/{name}.mp4")), avbio.load_model()
    assert model.judge(seen)
    dub = Sound(np.roll(seen.sound.samples, len(seen.sound.samples) // 2))
    assert model.judge(Observation(seen.tracks, dub)).verdict == "spoof"
