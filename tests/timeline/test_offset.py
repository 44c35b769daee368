import numpy as np
import pytest
from clips import DEMO, RATE, delayed, demo_samples, recording, shared

import avbio


def shifted(seconds, **options):
    sound = avbio.Recording(samples=delayed(demo_samples(), seconds), sample_rate=RATE)
    return avbio.sync_offset(DEMO, audio=sound, **options)


@pytest.mark.parametrize("seconds", [-1.5, -0.413, 0.011, 0.77])
def test_a_known_shift_is_recovered_finer_than_a_frame(seconds):
    result = shifted(seconds)
    assert result.offset - shifted(0).offset == pytest.approx(seconds, abs=0.01)
    assert result.confidence > 0.9


def test_a_shift_beyond_the_search_is_no_match_until_the_search_is_widened():
    narrow = shifted(3)
    assert (bool(narrow), narrow.offset, narrow.reason) == (False, None, "mismatch")
    assert narrow.confidence < 0.5
    assert shifted(3, max_offset=1e9).offset - shifted(0).offset == pytest.approx(3, abs=0.02)


def test_silence_has_no_offset():
    assert avbio.sync_offset(recording(samples=np.zeros(RATE))).reason == "no_speech"


def test_the_original_grid_files_have_no_offset():
    offsets = [
        avbio.sync_offset(path).offset for path in shared("talking/open/grid").glob("*/*.mpg")
    ]
    assert len(offsets) == 4
    assert abs(np.mean(offsets)) < 0.01
