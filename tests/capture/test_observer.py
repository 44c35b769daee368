import numpy as np
import pytest
from clips import DEMO, SPEAKER_LEFT, demo_frames
from numpy.testing import assert_array_equal

import avbio
from avbio.capture.observer import Observer, observe, observe_any
from avbio.media import Picture, Reader


def test_taking_an_observation_changes_neither_earlier_nor_later_ones():
    observer, model, taken = Observer(), avbio.load_model(), []
    with Reader(DEMO) as reader:
        for number, part in enumerate(reader.parts()):
            observer.add(part)
            if number % 7 == 0:
                seen = observer.observation()
                taken.append((seen, seen.sound.samples.sum(), [t.crops.sum() for t in seen.tracks]))
    assert model.judge(observer.observation()) == avbio.check_liveness(DEMO)
    for seen, sound, crops in taken:
        assert (seen.sound.samples.sum(), [t.crops.sum() for t in seen.tracks]) == (sound, crops)


def test_an_observer_with_nothing_yet_gives_an_empty_observation():
    seen = Observer().observation()
    assert (seen.tracks, seen.has_sound, seen.has_picture) == ([], False, False)


def test_colour_is_converted_only_for_those_who_ask(monkeypatch):
    plain = observe(DEMO)
    coloured = observe_any(DEMO, colour=True)
    for first, second in zip(plain.tracks, coloured.tracks, strict=True):
        assert_array_equal(first.crops, second.crops)
    speaker = next(track for track in coloured.tracks if track.boxes[0, 0] > SPEAKER_LEFT)
    crop, (left, top, width, _) = speaker.portraits[0].colour, speaker.boxes[0].astype(int)
    x, y = int(crop.pose.centre.real), int(crop.pose.centre.imag)
    expected = demo_frames()[0, top + width // 2 :, left + width // 2 :][:9, :9].mean(axis=(0, 1))
    assert crop.rgb[y:, x:][:9, :9].mean(axis=(0, 1)) == pytest.approx(expected, abs=8)
    assert np.ptp(expected) > 20
    monkeypatch.setattr(Picture, "colour", None)
    assert avbio.check_liveness(DEMO)


def test_a_long_recording_keeps_only_a_few_colour_crops():
    frames = np.concatenate([demo_frames()[:12]] * 30)
    seen = observe_any(avbio.Recording(frames=frames, frame_rate=12), colour=True)
    crops = {id(each.colour): each.colour for track in seen.tracks for each in track.portraits}
    assert len(crops) <= 32
    assert np.ptp([crop.seconds for crop in crops.values()]) > 24
