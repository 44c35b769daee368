import pytest
from clips import DEMO, RATE, delayed, demo_frames, demo_samples, encode

import avbio


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root, frames, samples = tmp_path_factory.mktemp("cli"), demo_frames(), demo_samples()
    sounds = {"spoof": samples[::-1], "undecided": 0 * samples, "late": delayed(samples, 0.8)}
    for name, sound in sounds.items():
        (root / name).write_bytes(encode(frames, sound))
    (root / "error").write_bytes(DEMO.read_bytes()[:900])
    return {"live": DEMO} | {path.name: path for path in root.iterdir()}


@pytest.mark.parametrize(
    ("names", "code"),
    [
        (["live"], 0),
        (["spoof"], 1),
        (["error"], 2),
        (["undecided"], 3),
        (["undecided", "spoof", "live"], 1),
        (["error", "spoof"], 2),
    ],
)
def test_exit_codes_and_json_tell_the_outcomes_apart(cli, files, names, code):
    ran = cli("check", "--json", *(files[name] for name in names))
    assert (ran.code, [row["verdict"] for row in ran.rows]) == (code, names)
    assert len(ran.err.splitlines()) == names.count("error")


def test_check_prints_the_librarys_result(cli):
    (row,) = cli("check", DEMO, "--evidence").rows
    assert row == {"file": str(DEMO), **avbio.check_liveness(DEMO).to_dict()}
    (row,) = cli("check", DEMO, "--json", "--model", "classic", "--test", 1).rows
    assert row["score"] == avbio.liveness_score(
        DEMO, model=avbio.load_model("classic").with_test(1)
    )


def test_a_file_name_cannot_forge_a_line(cli):
    ran = cli("check", "a\nb.mp4: live\x1b[0m")
    assert ran.err == "avbio: error: a\\nb.mp4: live\\x1b[0m: no such file\n"


def test_the_demo_is_live_then_not(cli):
    ran = cli("demo")
    assert [line.split(": ")[1].split()[0] for line in ran.out.splitlines()[1:]] == [
        "live",
        "spoof",
    ]
    assert (ran.code, ran.err) == (0, "")


def test_sync_writes_a_corrected_video_and_replaces_no_file_unasked(cli, files, tmp_path):
    target = tmp_path / "fixed.mkv"
    assert cli("sync", files["late"], "-o", target, "--json").rows[0]["offset"] > 0.6
    assert avbio.check_liveness(target).offset == pytest.approx(0, abs=0.01)
    written, again = target.read_bytes(), cli("sync", DEMO, "-o", target)
    assert (again.code, "--overwrite" in again.err, target.read_bytes()) == (2, True, written)
    assert cli("sync", files["spoof"], "-o", tmp_path / "none.wav").code == 1
    assert list(tmp_path.iterdir()) == [target]


def test_train_writes_a_model_that_check_uses(cli, tmp_path):
    for number in range(4):
        sound = demo_samples()[number * RATE :]
        (tmp_path / f"{number}.mkv").write_bytes(
            encode(demo_frames()[number * 12 :][:30], sound[: 3 * RATE])
        )
    ran = cli("train", tmp_path, "--kind", "classic", "-o", tmp_path / "model")
    assert (ran.code, "Baum-Welch" in ran.err) == (0, True)
    assert cli("check", DEMO, "--json", "--model", tmp_path / "model").rows[0]["score"] is not None
