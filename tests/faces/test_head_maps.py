import cv2
import numpy as np
import pytest

from avbio.faces.head_maps import head_maps

EYES, MOUTH = np.s_[20:30, 16:48], np.s_[42:52, 24:40]


def photo(rng):
    texture = cv2.resize(rng.normal(120, 40, (24, 24)), (128, 128), interpolation=cv2.INTER_CUBIC)
    return texture.clip(0, 255).astype("u1")


def held_by_hand(images, rng):
    corners = np.float32([[0, 0], [127, 0], [0, 127], [127, 127]])
    views = (
        cv2.getPerspectiveTransform(corners, np.float32(rng.normal(corners, 1.2))) for _ in images
    )
    warped = [
        cv2.warpPerspective(i, v, (128, 128), borderMode=1)
        for i, v in zip(images, views, strict=True)
    ]
    return (np.array(warped) * rng.uniform(0.8, 1, (len(images), 1, 1))).astype("u1")


@pytest.mark.parametrize("seed", range(6))
def test_a_photos_tilt_and_light_are_undone_and_a_moving_mouth_is_not(seed):
    rng = np.random.default_rng(seed)
    images = np.array([photo(rng)] * 4)
    for number, image in enumerate(images):
        image[80:108, 44:84] = np.roll(image[80:108, 44:84], 3 * number, axis=0)
    changes = np.exp(head_maps(held_by_hand(images, rng))[0])
    assert changes[EYES].mean() < 1.3
    assert changes[MOUTH].mean() > 6


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_glimpse_has_finite_maps(level):
    assert np.isfinite(head_maps(np.full((4, 128, 128), level, "u1"))).all()
