import numpy as np
import pytest
from clips import DEMO, FPS, RATE, SPEAKER_LEFT, demo_frames, demo_samples, encode

import avbio


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two "speakers" cut from the bundled clip, among files that are not clips."""
    root = tmp_path_factory.mktemp("clips")
    frames, samples = demo_frames()[:, :, SPEAKER_LEFT:], demo_samples()
    for number, start in enumerate((0, 2, 4, 5)):
        picture = frames[start * FPS : (start + 3) * FPS, :, :: 1 if number % 2 else -1]
        path = root / f"speaker {number % 2}" / f"{number}.MKV"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encode(picture, samples[start * RATE : (start + 3) * RATE]))
    (root / "broken.mp4").write_text("not a clip")
    (root / ".DS_Store").write_bytes(b"\0")
    return root


def assert_same_model(first, second):
    expected = second.to_arrays()
    for name, array in first.to_arrays().items():
        np.testing.assert_array_equal(array, expected[name], err_msg=name)


def test_classic_training_learns_its_clips_alike_at_any_thread_count(folder, caplog):
    stages = set()
    model = avbio.train_liveness(folder, "classic", progress=lambda stage, *_: stages.add(stage))
    assert stages == {"Reading clips", "Baum-Welch"}
    assert ["broken.mp4" in message for message in caplog.messages] == [True]
    assert len(model.tests.coupled.history) == 20
    assert_same_model(model, avbio.train_liveness(folder, "classic", threads=1))


def test_fine_tuning_starts_from_the_base_and_repeats_at_any_thread_count(folder, tmp_path):
    pytest.importorskip("torch", reason='needs the "train" extra')
    model = avbio.train_liveness(folder, base="default", steps=3, threads=2)
    assert_same_model(model, avbio.train_liveness(folder, base="default", steps=3, threads=1))
    model.save(tmp_path / "tuned")
    tuned, base = (
        avbio.check_liveness(DEMO, model=m).evidence for m in (tmp_path / "tuned", "default")
    )
    assert 0.9 < np.corrcoef(tuned.offset_match, base.offset_match)[0, 1] < 1 - 1e-9


def test_too_few_clips_are_refused(tmp_path):
    (tmp_path / "one.mp4").write_bytes(DEMO.read_bytes())
    with pytest.raises(avbio.InputError, match="has 1 among 1 files"):
        avbio.train_liveness(tmp_path, "classic")
    with pytest.raises(FileNotFoundError):
        avbio.train_liveness(tmp_path / "absent", "classic")


def test_fine_tuning_a_model_of_an_earlier_release_gives_one_of_todays_kind(folder):
    pytest.importorskip("torch", reason='needs the "train" extra')
    model = avbio.train_liveness(folder, base="default-0.2", steps=60)
    result = avbio.check_liveness(DEMO, model=model)
    assert result.quality.mouth_clear == 1
    assert max(result.evidence.offset_match) > 5
