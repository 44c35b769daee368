import csv
import json
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pytest
from clips import DEMO, FPS, RATE, demo_frames, demo_samples, encode
from people import photo, voice

import avbio
from avbio.evaluation.fitting import ThresholdFitter
from avbio.evaluation.trials import Trial, TrialSet
from avbio.media import Reader
from avbio.stats.calibration import Thresholds

FORMULA, MARKUP = "=1+1", "<b>x<b>"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    root = tmp_path_factory.mktemp("clips")
    for person in (FORMULA, MARKUP):
        (root / person).mkdir()
        for start in (0, 4):
            frames, samples = demo_frames()[start * FPS :], demo_samples()[start * RATE :]
            data = encode(frames[: 4 * FPS], samples[: 4 * RATE])
            (root / person / f"{start}.mkv").write_bytes(data)
    (root / FORMULA / "broken.mp4").write_bytes(b"nothing")
    (root / FORMULA / "notes.txt").write_text("not a recording")
    return root


@pytest.fixture
def opened(monkeypatch):
    counts, enter = Counter(), Reader.__enter__

    def counting(reader):
        counts[reader.name] += 1
        return enter(reader)

    monkeypatch.setattr(Reader, "__enter__", counting)
    return counts


def test_a_dub_is_never_the_clips_own_sound_in_step(clips, tmp_path):
    for name, source in (("a/1", 0), ("a/copy", 0), ("b/1", 4), ("c/1", 0)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(clips / FORMULA / f"{source}.mkv")
    trials = avbio.evaluate_liveness(tmp_path, workers=1).trials
    assert [(t.kind, t.file, t.against, t.verdict) for t in trials if t.against] == [
        ("dub by another person", "b/1", "c/1", "spoof"),
        ("dub by another person", "c/1", "b/1", "spoof"),
    ]


def tags_and_text(path):
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(path.read_text("utf-8"))
    return tags, texts


def test_a_folder_gives_the_papers_protocol_and_photos_from_one_decode_a_tracker(clips, opened):
    evaluation = avbio.evaluate_liveness(clips, models=["default", "classic"], workers=1)
    assert list(opened.values()) == [2] * 5  # the two models follow faces differently
    figures = evaluation.summary["systems"]["default"]
    assert [figures["genuine"][name] for name in ("trials", "accepted", "errors")] == [5, 4, 1]
    assert figures["genuine"]["false_reject_rate"]["rate"] == figures["iso_30107_3"]["bpnrr"] == 0.2
    assert {kind: (own["trials"], own["accepted"]) for kind, own in figures["attacks"].items()} == {
        "dub": (4, 0),
        **{f"{kind} photo": (2, 0) for kind in ("still", "moving", "warped", "painted")},
    }
    groups = [
        [
            [t.score or -np.inf for t in evaluation.trials if t[:2] == key and t.group == group]
            for key in (("default", "genuine"), ("default", "dub"))
        ]
        for group in (1, 2)
    ]
    expected = avbio.metrics.half_total_error_rate(groups)
    assert figures["attacks"]["dub"]["half_total_error_rate"] == expected
    for trial in evaluation.trials:
        assert trial.group == (1 if trial.person == MARKUP else 2)
        if trial.kind == "dub":
            assert trial.against.startswith(trial.person)
            assert trial.against != trial.file
        elif trial.kind == "genuine" and trial.score is not None:
            assert trial.score == avbio.liveness_score(clips / trial.file, model=trial.system)


def test_a_list_is_scored_as_check_would_and_names_stay_text(clips, opened, cli, tmp_path):
    first, second = f"{FORMULA}/0.mkv", f"{MARKUP}/4.mkv"
    (clips / "list.csv").write_text(
        "Video;Label;Speaker;Audio;<i>Device</i>\n"
        f"{first};live;{FORMULA};;@phone\n{second};live;<b>x</b>;;<script>1</script>\n"
        f"{first};<u>dub</u>;{FORMULA};{second};@phone\n"
    )
    arguments = "evaluate", "liveness", clips / "list.csv", "-o", tmp_path, "--by", "<i>device</i>"
    assert cli(*arguments, "--threads", 1).code == 0
    assert list(opened.values()) == [1, 1]
    with open(tmp_path / "scores.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["file"], row["person"], row["<i>device</i>"]) for row in rows[::2]] == [
        (f"'{first}", "'=1+1", "'@phone")
    ] * 2
    assert float(rows[2]["score"]) == avbio.liveness_score(clips / first, audio=clips / second) < 0
    devices = json.loads((tmp_path / "summary.json").read_text())["systems"]["default"]["by"]
    assert devices["<i>device</i>"]["@phone"]["attacks"]["<u>dub</u>"]["refused"] == 1
    tags, texts = tags_and_text(tmp_path / "report.html")
    assert {"<script>1</script>", "<u>dub</u>", first, second} <= set(texts)
    assert not {"script", "u", "img", "link"} & {tag for tag, _ in tags}
    assert all("src" not in own and own.get("href", "#")[0] == "#" for _, own in tags)
    again = cli(*arguments)
    assert (again.code, "--overwrite" in again.err) == (2, True)


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    root = tmp_path_factory.mktemp("people")
    for number, speed in enumerate((0.7, 0.8, 0.9, 1.0, 1.15, 1.3)):
        (root / f"p{number}").mkdir()
        for take, span in enumerate([(0, 4), (4, 8.5)]):
            data = encode(samples=voice(span, speed).samples, container="wav")
            (root / f"p{number}/{take}.wav").write_bytes(data)
    for person, listener in (("p3", False), ("p4", True)):
        for frame in (10, 60):
            (root / f"{person}/{frame}.png").write_bytes(photo(frame, listener))
    return root


def test_identity_trials_have_a_gallerys_verdicts_and_fit_its_thresholds(
    people, opened, tmp_path, request
):
    evaluation = avbio.evaluate_identity(people, twins=[("p0", "p1")], workers=1)
    assert set(opened.values()) == {1}
    systems = evaluation.summary["systems"]
    assert {kind: own["trials"] for kind, own in systems["default (voice)"]["attacks"].items()} == {
        "twin": 2,
        "impostor": 28,
    }
    assert systems["default (face)"]["attacks"]["impostor"]["trials"] == 2
    evaluation.write(tmp_path / "out")
    gallery = avbio.Gallery(tmp_path / "people.db")
    for folder in sorted(people.iterdir()):
        twin = "p0" if folder.name == "p1" else None
        gallery.enroll(folder.name, [folder / "0.wav", *folder.glob("10.png")], twin=twin)
    for trial in evaluation.trials:
        trait = "voice" if trial.file.endswith("wav") else "face"
        result = gallery.verify(trial.against, people / trial.file, require=trait)
        assert (trial.verdict, trial.reason) == (result.verdict, result.reason)
        assert trial.score == pytest.approx(result.score, abs=1e-4)
    request.getfixturevalue("unadapted")
    fitted = avbio.Gallery(tmp_path / "people.db", thresholds=tmp_path / "out/thresholds.npz")
    (fit,) = evaluation.summary["thresholds"]
    for trial in evaluation.trials:
        if trial.system == "default (voice)" and trial.against not in ("p0", "p1"):
            result = fitted.verify(trial.against, people / trial.file, require="voice")
            assert bool(result) == (trial.voice_score >= fit["fitted"])


def dub_trials(scores, people=40):
    return TrialSet(
        [Trial("", "dub", "", str(n % people), "", "spoof", s, "") for n, s in enumerate(scores)]
    )


@pytest.mark.parametrize(("trials", "people"), [(50, 10), (4000, 10), (300, 300)])
def test_too_few_people_or_trials_never_loosen_a_threshold(trials, people):
    own = avbio.load_model().own_thresholds
    easy = dub_trials(np.random.default_rng(0).normal(-30, 1, trials), people)
    fitter = ThresholdFitter("liveness", "", own)
    assert all(fitter.fit(easy)(rate) >= own(rate) - 1e-9 for rate in (0.01, 0.003, 1e-4))
    assert not fitter.summary(easy, fitter.fit(easy), 0.01)["shows_rate"]


def test_a_fitted_threshold_holds_the_rate_and_easy_attacks_cannot_open_the_door():
    own, rng = avbio.load_model().own_thresholds, np.random.default_rng(0)
    fitter = ThresholdFitter("liveness", "", own)
    threshold = fitter.fit(dub_trials(rng.normal(3, 1, 4000)))(0.01)
    assert 0.002 < avbio.metrics.false_accept_rate(rng.normal(3, 1, 100_000), threshold) < 0.01
    assert fitter.fit(dub_trials(rng.normal(-30, 1, 4000)))(0.01) == pytest.approx(
        own(0.1), abs=0.1
    )
    assert fitter.fit(dub_trials([1, 2, 3])) is None
    assert fitter.fit(dub_trials([-5] * 194 + [1] * 6))(0.029) > 1


def test_check_and_verify_use_fitted_thresholds_and_only_with_their_model(cli, tmp_path):
    strict = Thresholds(np.array([0.5, 1e-4]), np.array([50.0, 50.0]))
    avbio.FittedThresholds({("liveness", avbio.load_model().name): strict}).save(tmp_path / "t")
    (row,) = cli("check", DEMO, "--json", "--thresholds", tmp_path / "t").rows
    assert (row["verdict"], row["threshold"]) == ("undecided", 50)
    avbio.Gallery(tmp_path / "g.db").enroll("ana", DEMO)
    options = "--json", "--thresholds", tmp_path / "t", "--require", "face,liveness"
    ran = cli("verify", tmp_path / "g.db", "ana", DEMO, *options)
    assert ran.rows[0]["reason"] == "weak_evidence"
    with pytest.raises(avbio.InputError, match="another model"):
        avbio.check_liveness(DEMO, model="classic", thresholds=tmp_path / "t")
