import io
from itertools import pairwise

import av
import numpy as np
import pytest
from clips import DEMO, FPS, RATE, SPEAKER_LEFT, delayed, recording

import avbio
from avbio.timeline.turns import Turn, Turns


def shares(turns, places):
    """How much of the time that is given goes to the right place: `places(seconds)`, or None."""
    ticks = [(t, each) for each in turns for t in np.arange(each.start, each.end, 0.1)]
    return np.mean([places(t) == (each.box and each.box[0] > 140) for t, each in ticks])


def test_the_bundled_clips_speaker_has_all_of_the_turns():
    turns = avbio.speaker_turns(DEMO)
    assert {each.speaker for each in turns} == {1}
    assert all(each.box[0] > SPEAKER_LEFT for each in turns)
    assert 6 < sum(each.end - each.start for each in turns) < 8


@pytest.mark.parametrize("late", [0, 0.9])
def test_the_voice_goes_to_the_face_that_it_belongs_to(talk, late):
    frames, samples = talk
    both = np.concatenate([frames, np.roll(frames, 17 * FPS, axis=0)], axis=2)
    is_second = np.arange(len(samples)) // (4 * RATE) % 2
    heard = delayed(np.where(is_second, np.roll(samples, 17 * RATE), samples), late)
    turns = avbio.speaker_turns(recording(both, heard))
    assert shares(turns, lambda t: (t - late) // 4 % 2) > 0.88
    assert all(first.end <= second.start for first, second in pairwise(turns))


def test_someone_who_leaves_is_off_screen_and_returns_with_their_number(talk):
    frames, samples = talk
    frames[10 * FPS : 16 * FPS] = 128
    frames[16 * FPS :] = np.roll(frames[16 * FPS :], 30, axis=2)
    samples[24 * RATE : 34 * RATE] = samples[24 * RATE : 34 * RATE][::-1].copy()
    turns = avbio.speaker_turns(recording(frames, samples))
    assert {each.speaker for each in turns} == {1, None}
    assert shares(turns, lambda t: None if 10 < t < 16 or 24 < t < 34 else False) > 0.85
    assert turns[-1].box[0] - turns[0].box[0] == pytest.approx(30, abs=8)


def test_silence_has_no_turns_and_speech_without_a_face_has_no_box(talk):
    frames, samples = talk[0][: 5 * FPS], talk[1][: 5 * RATE]
    assert avbio.speaker_turns(recording(frames, samples * 0)) == []
    assert {each.box for each in avbio.speaker_turns(recording(frames * 0, samples))} == {None}


def test_the_formats():
    turns = Turns([Turn(0.5, 2, (1, 2, 3, 4), 1), Turn(3599.9996, 3661.25, None, None)])
    assert turns.to_rttm("my talk\n").splitlines() == [
        "SPEAKER my_talk_ 1 0.500 1.500 <NA> <NA> speaker_1 <NA> <NA>",
        "SPEAKER my_talk_ 1 3600.000 61.250 <NA> <NA> off_screen <NA> <NA>",
    ]
    with av.open(io.BytesIO(turns.to_webvtt().encode())) as opened:
        cues = [(p.pts, p.duration, bytes(p)) for p in opened.demux() if p.size]
    assert cues == [
        (500, 1500, b"<v Speaker 1>Speaker 1"),
        (3_600_000, 61_250, b"<v Off screen>Off screen"),
    ]


def test_the_command_prints_writes_and_draws(cli, tmp_path):
    ran = cli("speakers", DEMO, "--json", "-o", tmp_path / "a.RTTM", "--plot", tmp_path / "a.svg")
    (row,) = ran.rows
    assert row["turns"] == [each.to_dict() for each in avbio.speaker_turns(DEMO)]
    assert (tmp_path / "a.RTTM").read_text() == cli("speakers", DEMO, "--format", "rttm").out
    assert "Speaker 1" in (tmp_path / "a.svg").read_text()
