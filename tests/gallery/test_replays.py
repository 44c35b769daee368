import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import av
import numpy as np
import pytest
from clips import FPS, RATE, demo_frames, demo_samples, encode, recording
from people import EARLY, LATE, NO_PHRASE, video

import avbio
from avbio.gallery import reuse
from avbio.identity import fingerprints
from avbio.identity.fingerprints import Soundprint
from avbio.identity.samples import observe_traits, take_sample
from avbio.simulation import acoustics


def soundprint(samples):
    return Soundprint(samples, np.ones(-(-len(samples) // 640), bool), 25)


@pytest.fixture
def owner(tmp_path):
    gallery = avbio.Gallery(tmp_path / "people.db")
    gallery.enroll("owner", video(EARLY))
    return gallery


def test_a_recording_logs_in_once_and_an_enrolled_one_never(owner):
    assert owner.verify("owner", video(EARLY), **NO_PHRASE).reason == "replay"
    assert owner.verify("owner", video(LATE), **NO_PHRASE)
    copy = video((5, 8.5), demo_frames().repeat(2, 1).repeat(2, 2), 2 * demo_samples())
    again = owner.verify(
        "owner", encode(copy.frames, copy.samples, container="mp4", audio_codec="aac"), **NO_PHRASE
    )
    assert (bool(again), again.verdict, again.reason) == (False, "reject", "replay")
    assert owner.verify("owner", video(LATE), require=("voice", "face"))


def test_a_long_lead_in_does_not_hide_a_replay_and_a_shared_chime_does_not_make_one(gallery):
    time = np.arange(3 * RATE // 2) / RATE
    chime = (
        0.1
        * np.sin(2 * np.pi * (700 + 200 * np.floor(6 * time % 3)) * time)
        * np.exp(-2 * (6 * time % 1))
    )

    def after_chime(span, pause):
        clip, lead = video(span), np.pad(chime, (0, pause * RATE))
        return recording(
            [clip.frames[0]] * (len(lead) * FPS // RATE) + list(clip.frames),
            np.r_[lead, clip.samples],
        )

    gallery.enroll("owner", after_chime(EARLY, 0))
    assert gallery.verify("owner", after_chime(LATE, 0), **NO_PHRASE)
    assert gallery.verify("owner", after_chime(LATE, 61), **NO_PHRASE).reason == "replay"


def test_whoever_speaks_the_phrase_is_who_is_verified():
    traits = NO_PHRASE["require"]
    sample = take_sample(observe_traits(video((0, 8.5)), traits), traits, find=lambda _: (2.0, 4.0))
    assert 1.5 < sample.speech_seconds < len(sample.plain_parts("voice")[0]) / RATE + 0.05 < 2.4
    assert len({id(portrait) for portrait in sample.plain_parts("face")}) <= 6


def test_logins_that_race_with_one_clip_cannot_both_win(owner, tmp_path):
    galleries = [avbio.Gallery(tmp_path / "people.db") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(
            lambda gallery: gallery.verify("owner", video(LATE), **NO_PHRASE), galleries
        )
    assert sorted(result.reason for result in results) == ["match", "replay", "replay", "replay"]


@pytest.mark.parametrize("seed", range(6))
def test_a_fingerprint_knows_its_sound_trimmed_or_filtered_and_no_other(seed):
    rng, samples = np.random.default_rng(seed), demo_samples()
    stored = soundprint(samples[: 5 * RATE]).fingerprint()
    assert len(stored) <= 5 * 40
    trimmed = samples[rng.integers(RATE) :]
    assert soundprint(trimmed[: 2 * RATE]).repeats(stored)
    assert soundprint(acoustics.band_limited(trimmed, rng)).repeats(stored)
    assert not soundprint(samples[5 * RATE + rng.integers(999) :]).repeats(stored)
    assert not soundprint(samples[:100]).repeats(stored)
    assert not soundprint(samples).repeats(b"")


def test_most_replays_through_a_room_are_caught():
    rng, stored = np.random.default_rng(0), soundprint(demo_samples()).fingerprint()
    rooms = (acoustics.reverberated(demo_samples(), rng) for _ in range(20))
    assert sum(soundprint(each).repeats(stored) for each in rooms) > 10


def test_the_store_is_bounded_and_logins_do_not_push_out_the_enrolment(owner):
    rng = np.random.default_rng(0)
    with owner._store.writing() as rows:
        for _ in range(30):
            reuse.remember(rows, b"owner", latest := rng.bytes(16_000), is_enrolment=False)
        stored = reuse.fingerprints(rows, b"owner")
    assert sum(map(len, stored)) <= 200_000
    assert latest in stored
    assert owner.verify("owner", video(EARLY), **NO_PHRASE).reason == "replay"
    assert owner.verify("owner", video(LATE), **NO_PHRASE)


def at_tempo(samples, tempo):
    """By FFmpeg, which keeps the pitch."""
    graph, frame = av.filter.Graph(), av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    source = graph.add_abuffer(sample_rate=RATE, format="flt", layout="mono")
    graph.link_nodes(source, graph.add("atempo", str(tempo)), graph.add("abuffersink")).configure()
    frame.sample_rate, frame.pts, parts = RATE, 0, []
    graph.push(frame)
    graph.push(None)
    with suppress(BlockingIOError, EOFError):
        while True:
            parts.append(graph.pull().to_ndarray()[0])
    return np.concatenate(parts)


@pytest.mark.parametrize("speed", [0.8, 0.875, 0.925, 0.975, 1.025, 1.075, 1.125, 1.2])
def test_a_fingerprint_knows_its_sound_at_another_speed_with_or_without_its_pitch(speed):
    own, other = np.split(demo_samples()[: 8 * RATE], 2)
    stored = soundprint(own).fingerprint()
    for changed in (acoustics.at_speed, at_tempo):
        assert soundprint(changed(own, speed)).repeats(stored)
        assert not soundprint(changed(other, speed)).repeats(stored)


def test_a_fingerprint_knows_its_sound_backwards_and_in_noise():
    rng, samples = np.random.default_rng(0), demo_samples()[: 6 * RATE]
    stored = soundprint(samples).fingerprint()
    assert soundprint(samples[::-1]).repeats(stored)
    assert soundprint(acoustics.mixed(samples, rng.normal(size=len(samples)), 5)).repeats(stored)


def test_the_enrolment_video_does_not_log_in_when_it_is_played_faster(owner):
    clip = video(EARLY)
    faster = recording(clip.frames, acoustics.at_speed(clip.samples, 1.075), fps=1.075 * FPS)
    assert owner.verify("owner", faster, require=("face", "liveness")).reason == "replay"


def test_the_best_run_is_that_of_every_alignment(level):
    rng = np.random.default_rng(0)
    slots = rng.integers(256, size=(300, 8), dtype="u1") * (rng.random((300, 1)) > 0.2)
    signs = (np.unpackbits(slots, axis=1) * 2.0 - 1) / 8
    tests = [
        (rng.normal(0, 0.125, (n, 64)) * (rng.random((n, 1)) > 0.2), 0.05, 2) for n in (95, 40)
    ]
    best = 0
    for probe, chance, needed in tests:
        agreement = (probe @ signs.T - chance) * probe.any(1)[:, None] * slots.any(1)
        for phase, start in itertools.product(range(10), range(-9, 300)):
            run = 0
            for each in agreement[phase : len(probe) // 10 * 10 : 10].diagonal(start):
                best = max(best, (run := max(run + each, 0)) / needed)
    assert fingerprints._best_run(tests, slots) == pytest.approx(best, rel=1e-5)
