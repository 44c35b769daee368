"""The bundled clip's speaker, as people really record themselves, and under harder attacks."""

from functools import cache

import cv2
import numpy as np
import pytest
from clips import FPS, RATE, SPEAKER_LEFT, delayed, demo_frames, demo_samples, recording

import avbio


@cache
def speaker():
    """Grey frames, and the face's left, top and width in each."""
    grey = (cv2.cvtColor(each[:, SPEAKER_LEFT:], cv2.COLOR_RGB2GRAY) for each in demo_frames())
    frames = np.array([cv2.resize(each, None, fx=2, fy=2) for each in grey])
    (face,) = avbio.check_liveness(recording(frames)).faces
    times = np.arange(len(frames)) / FPS
    return frames, np.array([np.interp(times, face.times, side) for side in face.boxes.T[:3]]).T


def cropped(frames, left, top, right, bottom):
    x, y, width = np.median(speaker()[1], axis=0)
    columns, rows = (
        slice(max(int(at + first * width), 0), int(at + last * width))
        for at, first, last in ((x, left, right), (y, top, bottom))
    )
    return frames[:, rows, columns]


def covered(frames):
    frames = frames.copy()
    for frame, (x, y, width) in zip(frames, speaker()[1], strict=True):
        corners = np.array(
            [(x + 0.15 * width, y + 0.62 * width), (x + 0.85 * width, y + 1.1 * width)]
        )
        cv2.rectangle(frame, *corners.astype(int).tolist(), 200, -1)
    return frames


def slowed(frames, rate):
    """A slow camera's frames, repeated to fill the usual rate."""
    return frames[(np.arange(len(frames)) * rate // FPS * FPS / rate).round().astype(int)]


def pasted_into_a_photo(frames):
    (x, y, width), photo = speaker()[1][0], frames[0, :, ::-1].astype("f4")
    x = photo.shape[1] - x - width
    mask = np.zeros(photo.shape, "f4")
    centre, axes = (int(x + width / 2), int(y + 0.8 * width)), (int(0.3 * width), int(0.22 * width))
    mask = cv2.GaussianBlur(cv2.ellipse(mask, centre, axes, 0, 0, 360, 1, -1), (0, 0), 4)
    moves = (np.array([[1, 0, x - left], [0, 1, y - top]]) for left, top, _ in speaker()[1])
    parts = [
        cv2.warpAffine(f, move, photo.shape[::-1]) for f, move in zip(frames, moves, strict=True)
    ]
    noise = np.random.default_rng(0).normal(0, 1.5, frames.shape)
    return (photo + mask * (parts - photo) + noise).clip(0, 255).astype("u1")


HONEST = {
    "on its side": lambda frames: np.rot90(frames, 1, (1, 2)),
    "upside down": lambda frames: frames[:, ::-1, ::-1],
    "filling the frame": lambda frames: cropped(frames, 0, 0.1, 1, 1.1),
    "no forehead": lambda frames: cropped(frames, -0.5, 0.22, 1.5, 2),
    "six frames a second": lambda frames: slowed(frames, 6),
    "dark": lambda frames: frames // 5,
}


def judge(frames, samples=None):
    return avbio.check_liveness(recording(frames, samples))


@pytest.mark.parametrize("condition", HONEST)
def test_a_poor_selfie_is_live_and_its_dub_and_its_composite_are_not(condition):
    frames, remake = speaker()[0], HONEST[condition]
    assert judge(remake(frames))
    assert not judge(remake(frames), np.roll(demo_samples(), 3 * RATE))
    assert not judge(remake(pasted_into_a_photo(frames)))


def test_a_wireless_microphones_delay_is_live():
    late = 0.45 - judge(speaker()[0]).offset
    result = judge(speaker()[0], delayed(demo_samples(), late))
    assert result
    assert result.offset == pytest.approx(0.45, abs=0.02)


def test_a_real_mouth_in_a_photo_is_a_spoof_though_it_is_in_step():
    result = judge(pasted_into_a_photo(speaker()[0]))
    assert (result.verdict, result.reason) == ("spoof", "still_head")
    assert result.offset == pytest.approx(judge(speaker()[0]).offset, abs=0.04)


@pytest.mark.parametrize(
    ("remake", "reasons"),
    [
        (covered, {"mouth_covered"}),
        (lambda frames: frames[:, :, ::3], {"no_face", "unclear_face", "face_hidden"}),
        (lambda frames: cropped(frames, -0.5, -0.5, 1.5, 0.74), {"too_close", "no_face"}),
        (lambda frames: cropped(frames, -1, 1.1, 2, 3), {"no_face", "unclear_face"}),
    ],
    ids=["covered", "squeezed", "mouth out of frame", "no face"],
)
def test_what_hides_the_lips_accuses_no_one(remake, reasons):
    result = judge(remake(speaker()[0]))
    assert (result.verdict, result.score) == ("undecided", None)
    assert result.reason in reasons


def test_a_silent_face_behind_a_covered_one_accuses_no_one():
    frames = speaker()[0]
    poster = cv2.resize(frames[0], None, fx=0.7, fy=0.7)
    wall = np.pad(poster, [(0, frames.shape[1] - len(poster)), (0, 0)], "edge")
    result = judge(np.concatenate([covered(frames), [wall] * len(frames)], axis=2))
    assert (len(result.faces), result.reason) == (2, "mouth_covered")


def test_a_camera_that_is_too_slow_is_named():
    result = avbio.check_liveness(recording(speaker()[0][::4], fps=FPS / 4))
    assert (result.verdict, result.reason) == ("undecided", "slow_camera")
    assert result.quality.frame_rate == pytest.approx(3, abs=0.01)


def test_the_quality_measures_follow_what_was_done_to_the_picture():
    frames = speaker()[0]
    plain = judge(frames).quality
    assert (plain.in_frame, plain.mouth_clear, plain.frame_rate) == (1, 1, FPS)
    assert plain.face_pixels == pytest.approx(np.median(speaker()[1][:, 2]), rel=0.05)
    changed = {name: judge(remake(frames)).quality for name, remake in HONEST.items()}
    assert changed["dark"].light == pytest.approx(plain.light / 5, rel=0.1)
    assert changed["on its side"].roll_degrees == pytest.approx(plain.roll_degrees - 90, abs=5)
    assert changed["six frames a second"].frame_rate == pytest.approx(6, abs=0.01)
    assert changed["no forehead"].in_frame == pytest.approx(0.8, abs=0.11)
    noise = np.random.default_rng(0).normal(0, demo_samples().std() / 6, len(demo_samples()))
    assert judge(frames, demo_samples() + noise).quality.speech_decibels < plain.speech_decibels - 5


@pytest.mark.parametrize("seed", range(8))
def test_no_mix_of_faults_accuses_the_speaker_or_passes_a_dub(seed):
    rng, frames = np.random.default_rng(seed), speaker()[0]
    for name in sorted(
        rng.choice(["no forehead", "six frames a second", "dark"], 2, replace=False)
    ):
        frames = HONEST[name](frames)
    frames = np.rot90(frames, rng.integers(4), (1, 2))
    frames = (frames + rng.normal(0, rng.uniform(0, 2), frames.shape)).clip(0, 255).astype("u1")
    samples = delayed(demo_samples(), rng.uniform(0, 0.35))
    assert judge(frames, samples).verdict != "spoof"
    assert not judge(frames, np.roll(samples, int(rng.uniform(2.5, 5) * RATE)))
