import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from clips import DEMO, FPS, RATE, SPEAKER_LEFT, delayed, demo_frames, demo_samples, recording

import avbio


@pytest.fixture(scope="module")
def genuine():
    return avbio.check_liveness(DEMO)


def test_the_bundled_clip_is_live_and_the_right_face_speaks(genuine):
    assert genuine
    assert (genuine.verdict, genuine.reason, len(genuine.faces)) == ("live", "in_step", 2)
    assert genuine.faces[genuine.speaker].boxes[:, 0].min() > SPEAKER_LEFT
    assert genuine.faces[1 - genuine.speaker].score < 0 < genuine.threshold < genuine.score
    evidence = genuine.evidence
    assert evidence.offsets[evidence.offset_match.argmax()] == pytest.approx(
        genuine.offset, abs=0.011
    )
    assert np.median(evidence.match[evidence.speech > 0.5]) > 1


def test_every_entry_point_gives_one_answer(genuine):
    assert avbio.liveness_score(DEMO.read_bytes()) == genuine.score
    assert avbio.check_liveness(DEMO, audio=DEMO, threads=1) == genuine
    assert avbio.sync_offset(DEMO).offset == pytest.approx(genuine.offset, abs=1e-4)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(avbio.check_liveness, [DEMO] * 3)) == [genuine] * 3
    in_memory = avbio.check_liveness(recording())
    assert in_memory.offset == pytest.approx(genuine.offset, abs=0.005)
    assert in_memory.score == pytest.approx(genuine.score, abs=0.5)


def test_results_and_models_can_be_stored(genuine, tmp_path):
    assert pickle.loads(pickle.dumps(genuine)) == genuine
    assert json.loads(json.dumps(genuine.to_dict(), allow_nan=False))["verdict"] == "live"
    avbio.load_model().save(tmp_path / "model")
    assert avbio.check_liveness(DEMO, model=tmp_path / "model") == genuine
    assert (
        avbio.check_liveness(DEMO, model=pickle.loads(pickle.dumps(avbio.load_model()))) == genuine
    )


def test_a_stricter_rate_raises_the_threshold_and_accuses_no_one(genuine):
    strict = avbio.check_liveness(DEMO, false_accept_rate=1e-30)
    assert (strict.verdict, strict.score, strict.best_score) == ("undecided", None, genuine.score)
    for rate in (0, 5, float("nan"), "0.01"):
        with pytest.raises(avbio.InputError, match="false_accept_rate"):
            avbio.check_liveness(DEMO, false_accept_rate=rate)


@pytest.mark.parametrize("seconds", [2.7, 4.3, 6])
def test_a_dub_is_a_spoof(seconds):
    result = avbio.check_liveness(recording(samples=np.roll(demo_samples(), round(seconds * RATE))))
    assert not result
    assert (result.verdict, result.speaker, result.offset) == ("spoof", None, None)


@pytest.mark.parametrize(
    ("offset", "verdict"),
    [(-0.23, "live"), (0.45, "live"), (0.65, "undecided"), (-1.2, "undecided")],
)
def test_sound_that_is_far_out_of_step_is_undecided(genuine, offset, verdict):
    result = avbio.check_liveness(
        recording(samples=delayed(demo_samples(), offset - genuine.offset))
    )
    assert result.verdict == verdict
    assert result.offset == pytest.approx(offset, abs=0.02)
    assert verdict == "live" or ("late" if offset > 0 else "early") in result.message


def test_a_still_photo_is_a_spoof():
    result = avbio.check_liveness(recording([demo_frames()[30]] * len(demo_frames())))
    assert (result.verdict, result.reason) == ("spoof", "still_face")


def stretched_by_loudness():
    """The speaker's chin is pulled down in time with the sound."""
    frames, samples = demo_frames(), demo_samples()
    loudness = np.array([part.std() for part in np.array_split(samples, len(frames))])
    face = avbio.check_liveness(DEMO)
    left, top, width, _ = face.faces[face.speaker].boxes[30]
    rows, columns = np.indices(frames[0].shape[:2], dtype="f4")
    pull = np.clip((rows - top) / width * 20 - 15, 0, 1) * (
        np.abs(columns - left - width / 2) < width / 3
    )
    return np.array(
        [
            cv2.remap(frames[30], columns, rows - 4 * level * pull, cv2.INTER_LINEAR)
            for level in loudness / loudness.max()
        ]
    )


@pytest.mark.parametrize("attack", ["puppet", "half puppet", "half photo", "half dub"])
def test_animated_and_spliced_attacks_are_spoofs(attack):
    frames, samples = demo_frames(), demo_samples()
    middle = len(frames) // 2
    if attack == "half dub":
        samples[len(samples) // 2 :] = samples[len(samples) // 2 :][::-1]
    elif attack == "half photo":
        frames[middle:] = frames[middle]
    else:
        first = middle if attack == "half puppet" else 0
        frames[first:] = stretched_by_loudness()[first:]
    assert avbio.check_liveness(recording(frames, samples)).verdict == "spoof"


def test_a_jump_cut_and_a_short_absence_are_fine():
    frames, samples = demo_frames(), demo_samples()
    cut = np.concatenate([frames[: 3 * FPS], np.roll(frames[4 * FPS :], 50, axis=2)])
    assert avbio.check_liveness(recording(cut, np.r_[samples[: 3 * RATE], samples[4 * RATE :]]))
    frames[40:58] = 128
    assert avbio.check_liveness(recording(frames))


def tune(count):
    time = np.arange(count) / RATE
    hertz = 220 * 2 ** (np.random.default_rng(0).integers(12, size=60)[(time * 4).astype(int)] / 12)
    return (
        0.2
        * sum(np.sin(2 * np.pi * hertz * k * time) / k for k in (1, 2, 3, 4))
        * np.exp(-3 * (time * 4 % 1))
    )


def undecidable(case):
    frames, samples = demo_frames(), demo_samples()
    return {
        "silence": lambda: recording(samples=0 * samples),
        "noise": lambda: recording(samples=np.random.default_rng(0).normal(0, 0.1, len(samples))),
        "music": lambda: recording(samples=tune(len(samples))),
        "blank": lambda: recording(0 * frames),
        "brief": lambda: recording(frames[12:20], samples[RATE : 20 * RATE // FPS]),
        "one sample": lambda: recording(frames[:1], samples[:1]),
        "slides": lambda: recording(frames[np.arange(len(frames)) // 8 * 8]),
        "picture ends": lambda: recording(frames[:40]),
        "late loop": lambda: recording(
            [frames[20]] * 32 * FPS + list(frames[12:30]) * 5,
            np.r_[
                samples[RATE : 3 * RATE // 2],
                np.zeros(63 * RATE // 2),
                np.tile(samples[RATE : 30 * RATE // FPS], 5),
            ],
        ),
        "loop": lambda: recording(
            np.tile(frames[:18], (5, 1, 1, 1)), np.tile(samples[: 18 * RATE // FPS], 5)
        ),
    }[case]()


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("silence", "no_speech"),
        ("noise", "no_speech"),
        ("music", "no_speech"),
        ("blank", "no_face"),
        ("brief", "too_short"),
        ("one sample", "no_speech"),
        ("slides", "slow_camera"),
        ("picture ends", "face_hidden"),
        ("loop", "loop"),
        ("late loop", "loop"),
    ],
)
def test_what_cannot_be_judged_is_undecided_and_has_no_score(case, reason):
    result = avbio.check_liveness(undecidable(case))
    assert (bool(result), result.verdict, result.reason, result.score) == (
        False,
        "undecided",
        reason,
        None,
    )
    with pytest.raises(avbio.UndecidedError, match=result.message) as caught:
        avbio.liveness_score(undecidable(case))
    assert caught.value.reason == reason
