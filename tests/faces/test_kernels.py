"""The core's image routines against OpenCV's, at every instruction-set level."""

import cv2
import numpy as np
import pytest
from clips import demo_frames
from numpy.testing import assert_allclose

from avbio.faces import motion
from avbio.faces.cascade import cascade_path, detect
from avbio.faces.detection import scan
from avbio.faces.pose import Pose, Surroundings

pytestmark = pytest.mark.usefixtures("level")


def grey(index):
    return cv2.cvtColor(demo_frames()[index], cv2.COLOR_RGB2GRAY)


@pytest.mark.parametrize(
    ("index", "step", "smallest"), [(0, 1.2, 20), (40, 1.1, 43), (90, 1.3, 20)]
)
def test_the_cascade_finds_opencvs_faces_with_its_votes(index, step, smallest):
    image = np.ascontiguousarray(grey(index)[: 160 + index // 3, index // 7 :])
    boxes, votes = cv2.CascadeClassifier(cascade_path()).detectMultiScale2(
        image, step, 1, 0, (smallest, smallest), (150, 150)
    )
    expected, found = (
        np.column_stack([votes, boxes]).tolist(),
        detect(image, step, 1, smallest, 150),
    )
    assert len(expected) >= 1
    assert_allclose(sorted(found), sorted(expected), atol=1)


@pytest.mark.parametrize("shape", [(1, 1), (19, 300), (20, 20), (21, 37), (64, 64)])
def test_the_cascade_finds_nothing_in_tiny_or_flat_pictures(shape):
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert detect(noise, 1.2, 1, 20, 999) == detect(0 * noise, 1.2, 0, 20, 999) == []


@pytest.mark.parametrize("seed", range(6))
def test_optical_flow_is_opencvs_and_recovers_a_known_move(seed):
    rng, image = np.random.default_rng(seed), grey(15 * seed)
    pose = scan(image)[0]
    shift, turn = complex(*rng.uniform(-0.06, 0.06, 2)), complex(*rng.uniform(-0.04, 0.04, 2))
    around = Surroundings(image, pose, reach=2)
    before, after = around.patch(pose.moved(shift, turn)), around.patch(pose)
    points = motion._PIXELS.astype("f4")
    theirs = cv2.calcOpticalFlowPyrLK(before, after, points, None, winSize=(16, 16), maxLevel=2)[0]
    assert np.median(np.abs(motion.point_moves(before, after)[0] - (theirs - points))) < 0.15
    darker = cv2.convertScaleAbs(after, alpha=0.7, beta=9)
    assert motion.estimate_move(before, darker) == pytest.approx((shift, turn), abs=0.015)
    assert motion.estimate_move(0 * before, after) is None


@pytest.mark.parametrize("width", [100, 230, 500])
@pytest.mark.parametrize(
    "stored",
    [
        np.array,
        np.asfortranarray,
        lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
        lambda a: a.repeat(3, 1)[:, ::3],
    ],
)
def test_shrinking_takes_block_means_in_any_memory_order(width, stored):
    image = np.random.default_rng(0).integers(256, size=(320, 352), dtype=np.uint8)
    around = Surroundings(stored(image), Pose(176 + 160j, width), reach=9)
    step = 320 // len(around._image)
    assert step > 1
    assert_allclose(
        around._image, image.reshape(-1, step, 352 // step, step).mean((1, 3)), atol=0.5
    )
