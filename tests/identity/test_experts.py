import numpy as np
import pytest
from clips import DATA, RATE, encode
from people import EARLY, LATE, photo, voice
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import avbio
from avbio.features.voice import pitch
from avbio.stats.discriminant import discriminant_axes

SPEEDS = np.geomspace(0.6, 1.9, 10)


def pitch_profile(samples):
    hertz = pitch(samples)
    return np.exp(-(((np.log(np.nanmedian(hertz)) - np.linspace(4, 6, 30)) / 0.15) ** 2))


@pytest.fixture(scope="module")
def speakers(tmp_path_factory):
    root = tmp_path_factory.mktemp("speakers")
    for number, speed in enumerate(SPEEDS):
        (root / str(number)).mkdir()
        for start in (0, 2, 4):
            data = encode(samples=voice((start, start + 4), speed).samples, container="wav")
            (root / str(number) / f"{start}.wav").write_bytes(data)
    return root


def test_a_callers_function_is_calibrated_stored_and_used(speakers, tmp_path):
    avbio.calibrate_expert("voice", pitch_profile, speakers, name="pitch 1").save(
        tmp_path / "expert"
    )
    expert, path = avbio.Expert.load(tmp_path / "expert", pitch_profile), tmp_path / "people.db"
    avbio.Gallery(path, voice=expert).enroll("ana", [voice((0, 8)), photo(10)])
    gallery = avbio.Gallery(path, voice=expert)
    same, other = (
        gallery.verify("ana", voice((1, 8), speed), require="voice") for speed in (1, 1.6)
    )
    assert same.score > 0 > other.score
    assert avbio.Gallery(path).verify("ana", photo(70), require="face")
    with pytest.raises(avbio.InputError, match="needs its embedding function"):
        avbio.Gallery(path).verify("ana", voice(LATE), require="voice")
    avbio.Gallery(tmp_path / "plain.db")
    with pytest.raises(avbio.InputError, match='not "pitch 1"'):
        avbio.Gallery(tmp_path / "plain.db", voice=expert)


def test_a_function_that_returns_nonsense_is_an_error(speakers):
    with pytest.raises(avbio.InputError, match="NaN"):
        avbio.calibrate_expert("voice", lambda samples: [np.nan, 1], speakers, name="broken")


def test_the_voice_recipe_gives_a_working_expert(speakers):
    pytest.importorskip("torch", reason='needs the "train" extra')
    gallery = avbio.Gallery(voice=avbio.train_expert("voice", speakers, steps=3))
    gallery.enroll("low", voice(EARLY, 0.7))
    gallery.enroll("high", voice(EARLY, 1.5))
    assert [gallery.identify(voice(LATE, s), require="voice")[0].name for s in (0.7, 1.5)] == [
        "low",
        "high",
    ]


def test_the_face_recipe_gives_a_working_expert(tmp_path, cli):
    for number in range(8):
        (tmp_path / str(number)).mkdir()
        for frame in (number * 10, number * 10 + 5):
            (tmp_path / str(number) / f"{frame}.jpg").write_bytes(photo(frame, number % 2, ".jpg"))
    assert cli("train-expert", "face", tmp_path, "-o", tmp_path / "expert").code == 0
    gallery = avbio.Gallery(face=avbio.Expert.load(tmp_path / "expert"))
    gallery.enroll("ana", photo(3))
    same, other = (
        gallery.verify("ana", photo(93, listener), require="face") for listener in (0, 1)
    )
    assert same.score > other.score


@pytest.mark.parametrize("feature", ["pitch", "lpc", "mfcc"])
def test_the_papers_voice_ratio_favours_the_right_twin(feature):
    system = avbio.PaperVoice(feature)
    system.enroll("ana", voice(EARLY))
    system.enroll("bea", voice(EARLY, 1.6))
    assert (
        system.score("ana", voice(LATE), twin="bea")
        > 0
        > system.score("ana", voice(LATE, 1.6), twin="bea")
    )
    assert system.mixtures["ana"].n_components == (5 if feature == "mfcc" else 4)
    with pytest.raises(avbio.UndecidedError):
        system.log_likelihoods(avbio.Recording(samples=np.zeros(RATE), sample_rate=RATE))


@pytest.mark.parametrize("feature", ["eigenface", "lbp", "gabor"])
def test_the_papers_face_distance_is_least_for_the_right_person(feature):
    system = avbio.PaperFace(feature).fit(
        [[photo(frame, who) for frame in (5, 25, 45)] for who in (0, 1)]
    )
    system.enroll("ana", [photo(15), photo(35)])
    assert 0 > system.score("ana", photo(70)) > system.score("ana", photo(70, listener=True))


def test_the_weighted_sum_puts_both_scores_on_one_scale():
    fusion = avbio.WeightedSum([-300, -100], [1, 3])
    assert fusion(-100, 1) == pytest.approx(0.415 - 0.585)


def test_discriminant_axes_are_scikit_learns():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(5, 5))
    groups = [(rng.normal(size=5) + rng.normal(size=(30, 5))) @ mixing for _ in range(4)]
    expected = LinearDiscriminantAnalysis().fit_transform(np.vstack(groups), np.arange(120) // 30)
    got = np.vstack(groups) @ discriminant_axes(groups, 0)[0]
    np.testing.assert_allclose(np.abs(np.corrcoef(got.T, expected.T)[:3, 3:]), np.eye(3), atol=1e-6)


@pytest.mark.parametrize("change", [{"embedder_kind": "iris"}, {"preprocessing": 2}])
def test_an_expert_file_names_what_feeds_it(tmp_path, change):
    avbio.Expert.load(DATA / "face-bundled.npz").save(tmp_path / "expert.npz")
    with np.load(tmp_path / "expert.npz") as arrays:
        assert (arrays["embedder_kind"], arrays["preprocessing"]) == ("gabor-nap", 1)
        np.savez(tmp_path / "later.npz", **{**arrays, **change})
    with pytest.raises(avbio.StoredFileError, match="Upgrade avbio"):
        avbio.Expert.load(tmp_path / "later.npz")
