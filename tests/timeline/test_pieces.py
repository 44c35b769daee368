import numpy as np
import pytest
from clips import FPS, RATE, encode, recording
from scipy import signal

import avbio
from avbio.timeline.lines import fewest_lines
from avbio.timeline.path import Points

OWN = 0.08  # the bundled clip's offset


def stepped(samples, seconds=20, late=0.5):
    return np.insert(samples, seconds * RATE, np.zeros(round(late * RATE)))


def test_a_step_gives_two_pieces_and_no_one_offset(talk):
    result = avbio.sync_offset(recording(talk[0], stepped(talk[1])))
    assert (bool(result), result.offset, result.confidence) == (False, None, 0)
    assert result.reason == "changing"
    first, second = result.pieces
    assert (first.start, first.end, second.end) == (0, second.start, pytest.approx(42, abs=0.1))
    assert second.start == pytest.approx(20, abs=0.5)
    assert [first.offset, second.offset] == pytest.approx([OWN, OWN + 0.5], abs=0.02)
    assert (first.drift, second.drift, result.unmatched) == (0, 0, ())


def test_a_known_rate_is_named_and_followed_past_the_search_and_a_missing_face(talk):
    frames, samples = talk
    frames[12 * FPS : 28 * FPS] = 128
    result = avbio.sync_offset(
        recording(frames, signal.resample_poly(samples, 24, 25)), max_offset=1
    )
    (piece,) = result.pieces
    assert piece.drift == pytest.approx(-0.04, abs=0.001)
    assert "25 frames a second under a picture at 24" in piece.cause


def test_one_offset_holds_across_scenes_at_any_thread_count(talk):
    results = [avbio.sync_offset(recording(*talk), threads=n) for n in (1, 4)]
    assert results[0] == results[1]
    assert (results[0].offset, len(results[0].pieces)) == (pytest.approx(OWN, abs=0.015), 1)
    assert results[0].confidence > 0.95
    assert [results[0].is_within(each) for each in ("ebu-r37", "ITU-detectable", 0.2)] == [0, 1, 1]


def test_a_half_that_matches_nowhere_is_named_and_takes_the_confidence(talk):
    frames, samples = talk
    samples[21 * RATE :] = samples[21 * RATE :][::-1].copy()
    result = avbio.sync_offset(recording(frames, samples))
    assert result.confidence < 0.5
    ((start, end),) = result.unmatched
    assert 20 < start < end - 15
    assert not result.is_within(1)


def test_a_dub_has_no_pieces_and_cannot_be_repaired(talk, tmp_path):
    result = avbio.sync_offset(recording(talk[0], talk[1][::-1]))
    assert (result.reason, result.pieces) == ("mismatch", ())
    with pytest.raises(avbio.InputError, match="no offset"):
        avbio.write_synced(b"", tmp_path / "out.wav", result)


@pytest.mark.parametrize("seed", range(12))
def test_the_fewest_lines_are_found_in_noise(seed):
    rng, times = np.random.default_rng(seed), np.arange(1.0, 300, 2)
    count = seed % 4 + 1
    owner, slopes = (times // (300 / count)).astype(int), rng.choice([0, 0.003], count)
    levels = np.cumsum(rng.choice([-1, 1], count) * rng.uniform(0.6, 1, count))
    truth = levels[owner] + slopes[owner] * (times % (300 / count))
    habits = rng.uniform(-0.015, 0.015, 30).repeat(5)  # each speaker's own lead
    lines = fewest_lines(
        Points(times, truth + habits + rng.normal(0, 0.01, 150), np.full(150, 9.0))
    )
    assert [each.slope for each in lines] == pytest.approx(slopes, abs=5e-4)
    assert [bool(each.slope) for each in lines] == list(slopes > 0)


def test_the_command_checks_repairs_and_draws(talk, tmp_path, cli):
    source, target, picture = (tmp_path / name for name in ("take.mkv", "fixed.mkv", "$a$.png"))
    source.write_bytes(encode(talk[0], stepped(talk[1])))
    checked = cli("sync", source, "--json", "--plot", picture, "--progress")
    (row,) = checked.rows
    assert (checked.code, row["offset"], len(row["pieces"])) == (4, None, 2)
    assert not any(row["within"].values())
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert "Reading" in checked.err
    assert cli("sync", source, "-o", target).code == 0
    assert cli("sync", target, "--tolerance", "ebu-r37").code == 0
    assert cli("sync", source, "--tolerance", "tight").code == 2


def test_an_offset_is_not_vouched_for_long_after_the_last_face(talk, tmp_path, cli):
    frames, samples = talk
    frames[12 * FPS :] = 128
    (path := tmp_path / "take.mkv").write_bytes(encode(frames, samples))
    ran = cli("sync", path, "--json", "--tolerance", "1")
    (row,) = ran.rows
    assert (ran.code, row["confidence"] < 0.5, any(row["within"].values())) == (3, True, False)
    assert row["unmeasured"] == [pytest.approx([12, 42], abs=1)]
