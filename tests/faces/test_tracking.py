import cv2
import numpy as np
import pytest
from clips import SPEAKER_LEFT, demo_frames

import avbio
from avbio.faces import track_faces, tracking
from avbio.faces.finding import ThoroughFinder
from avbio.faces.glimpses import MOST_GLIMPSES
from avbio.faces.repeats import fresh_frames
from avbio.media import Picture


def portrait():
    return cv2.resize(
        cv2.cvtColor(demo_frames()[30, :140, SPEAKER_LEFT:], cv2.COLOR_RGB2GRAY), None, fx=2, fy=2
    )


def placed(x=0, y=0, degrees=0, scale=1):
    matrix = cv2.getRotationMatrix2D((140, 120), degrees, scale) + np.array(
        [[0, 0, 120 + x], [0, 0, 40 + y]]
    )
    return cv2.warpAffine(portrait(), matrix, (640, 360), borderValue=128)


def track(images, **limits):
    return track_faces(
        (Picture(i / 25, image) for i, image in enumerate(images)), avbio.Limits(**limits)
    )


def test_both_faces_of_the_bundled_clip_are_followed_throughout():
    tracks = track(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in demo_frames())
    assert sorted(bool(t.boxes[:, 0].mean() > SPEAKER_LEFT) for t in tracks) == [False, True]
    assert min(len(t.times) for t in tracks) > 0.9 * len(demo_frames())


def test_a_false_find_on_the_collar_gives_way_to_the_face(monkeypatch):
    settle = ThoroughFinder.settle
    pose, _ = ThoroughFinder().settle(placed(), tracking.scan(placed())[0])
    finds = [(pose.moved(0.45j, -0.6), 6)]
    monkeypatch.setattr(
        ThoroughFinder, "settle", lambda *seen: finds.pop() if finds else settle(*seen)
    )
    (face,) = track([placed()] * 75)
    assert face.times[0] < 1
    assert face.boxes[-1, 2] == pytest.approx(pose.width, rel=0.15)


def test_the_crop_holds_steady_while_the_face_moves():
    wave = np.sin(np.arange(75) / 4)
    (face,) = track(placed(30 * w, 15 * w, 10 * w, 1 + 0.08 * w) for w in wave)
    assert len(face.times) == 75
    assert np.corrcoef(face.boxes[:, 0], wave)[0, 1] > 0.98
    assert np.abs(np.diff(face.crops.astype(int), axis=0)).mean() < 2


def test_one_track_spans_a_cut_and_a_hand_over_the_face():
    hidden = placed(150)
    hidden[:, 280:] = 90
    (face,) = track([placed(-60)] * 30 + [placed(150)] * 30 + [hidden] * 20 + [placed(150)] * 30)
    assert face.visible(np.array([0.5, 1.3, 2.8, 3.6])).tolist() == [True, True, False, True]
    assert face.boxes[-1, 0] - face.boxes[0, 0] == pytest.approx(210, abs=12)


@pytest.mark.parametrize(
    "image", [placed(degrees=28), placed(scale=0.4), placed() // 5], ids=["tilted", "small", "dark"]
)
def test_awkward_faces_are_found(image):
    assert len(track([image] * 40)[0].times) > 28


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_face_on_its_side_is_found_and_stood_upright(turns):
    (upright,), (turned,) = (track([np.rot90(placed(), each)] * 30) for each in (0, turns))
    assert len(turned.times) == 30
    expected = upright.portraits[-1].pose.axis / 1j**turns
    assert abs(turned.portraits[-1].pose.axis / expected - 1) < 0.12


@pytest.mark.parametrize("seed", range(6))
def test_a_face_that_the_frame_cuts_is_found_where_the_whole_one_is(seed):
    whole = cv2.resize(placed(), None, fx=2, fy=2)
    left, top, width, _ = track([whole] * 30)[0].boxes[-1].tolist()
    margins = np.random.default_rng(seed).uniform((0, 0.1, 0.88, 0.95), (0.12, 0.27, 1.2, 1.2))
    x, y, right, bottom = (margins * width + (left, top, left, top)).astype(int)
    (cut,) = track([whole[y:bottom, x:right]] * 30)
    assert len(cut.times) == 30
    assert cut.boxes[-1] == pytest.approx((left - x, top - y, width, width), abs=0.12 * width)


def test_a_long_recording_keeps_few_glimpses_from_all_of_it():
    image = cv2.resize(placed(), None, fx=0.5, fy=0.5)
    (face,) = track_faces(Picture(index / 5, image) for index in range(500))
    starts = [each.seconds for each in face.glimpses]
    assert len(starts) == MOST_GLIMPSES
    assert np.diff([0, *starts, 100]).max() < 2


@pytest.mark.parametrize("shape", [(240, 320), (1, 1), (3, 4000)])
def test_noise_has_no_face(shape):
    assert track(np.random.default_rng(0).integers(256, size=(15, *shape), dtype=np.uint8)) == []


def test_too_many_faces_are_refused():
    with pytest.raises(avbio.LimitError, match="max_faces"):
        track([np.hstack([portrait()] * 3)], max_faces=2)


def test_repeated_frames_are_told_from_new_ones_and_from_a_face_that_holds_still():
    images = np.random.default_rng(0).integers(256, size=(9, 8, 8), dtype=np.uint8)
    counts = [1, 2, 4, 1, 3, 9, 1, 2, 1]
    firsts = np.cumsum([0, *counts[:-1]])
    kept = fresh_frames(np.arange(sum(counts)) / 30, images.repeat(counts, axis=0), 0.18)
    held = set(kept) - set(firsts)
    assert set(firsts) <= set(kept)
    assert held < set(range(12, 20))
    assert np.diff(kept).max() / 30 < 0.18
    assert fresh_frames(np.zeros(1), images[:1], 0.18).tolist() == [0]
