import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from clips import FPS, RATE, demo_frames, demo_samples, encode, recording
from people import EARLY, LATE, photo, video, voice

import avbio
from avbio.gallery import logins
from avbio.identity.fingerprints import Soundprint
from avbio.phrases.listening import Listener
from avbio.phrases.words import WORDS
from avbio.simulation import acoustics


def soundprint(samples):
    return Soundprint(samples, np.ones(-(-len(samples) // 640), bool), 25)


class Ear:
    """A recogniser that hears whatever the test says was spoken."""

    text = ""

    def __call__(self, samples):
        return self.text


@pytest.fixture
def ear():
    return Ear()


@pytest.fixture
def owner(tmp_path, ear):
    gallery = avbio.Gallery(tmp_path / "people.db", recogniser=ear)
    gallery.enroll("owner", video(EARLY))
    return gallery


def test_a_recording_logs_in_once_and_an_enrolled_one_never(owner):
    assert owner.verify("owner", video(EARLY)).reason == "replay"
    assert owner.verify("owner", video(LATE))
    copy = video((5, 8.5), demo_frames().repeat(2, 1).repeat(2, 2), 2 * demo_samples())
    again = owner.verify(
        "owner", encode(copy.frames, copy.samples, container="mp4", audio_codec="aac")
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
    assert gallery.verify("owner", after_chime(LATE, 0))
    assert gallery.verify("owner", after_chime(LATE, 61)).reason == "replay"


def test_whoever_speaks_the_phrase_is_who_is_verified(gallery, monkeypatch):
    gallery.enroll("owner", video(EARLY))
    monkeypatch.setattr(Listener, "find", lambda self, samples: (2.0, 4.0))
    listener = Listener(["word"], None)
    sample = gallery._sample(video((0, 8.5)), ("voice", "face", "liveness"), {}, listener=listener)
    assert 1.5 < sample.speech_seconds < len(sample.plain_parts("voice")[0]) / RATE + 0.05 < 2.4
    assert len({id(portrait) for portrait in sample.plain_parts("face")}) <= 6


def test_logins_that_race_with_one_clip_cannot_both_win(owner, tmp_path):
    galleries = [avbio.Gallery(tmp_path / "people.db") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda gallery: gallery.verify("owner", video(LATE)), galleries)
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
            logins.remember(rows, b"owner", latest := rng.bytes(16_000), is_enrolment=False)
        stored = logins.fingerprints(rows, b"owner")
    assert len(stored) <= 200_000
    assert stored.endswith(latest)
    assert owner.verify("owner", video(EARLY)).reason == "replay"
    assert owner.verify("owner", video(LATE))


def test_a_challenge_serves_one_attempt_and_is_needed_from_then_on(owner, ear):
    old = owner.challenge("owner")
    assert set(old.split()) < set(WORDS)
    ear.text, new = old, owner.challenge("owner")
    assert owner.verify("owner", voice(LATE), require="voice")  # not a login, so it spends nothing
    assert owner.verify("owner", video(LATE)).reason == "wrong_phrase"
    ear.text = new
    spent = owner.verify("owner", video(LATE))
    assert (spent.verdict, spent.reason) == ("reject", "phrase_spent")
    assert owner.verify("owner", photo(70)).score < 0
    ear.text = owner.challenge("owner").upper().replace(" ", ", ")
    assert owner.verify("owner", video(LATE))


def test_an_expired_phrase_is_a_rejection(owner, ear, monkeypatch):
    ear.text, later = owner.challenge("owner", expires_in=30), time.time() + 31
    monkeypatch.setattr(time, "time", lambda: later)
    assert [owner.verify("owner", video(LATE)).reason for _ in range(2)] == [
        "phrase_expired",
        "phrase_spent",
    ]


def test_a_missing_recogniser_is_an_error_and_never_a_skipped_check(owner, tmp_path, monkeypatch):
    owner.challenge("owner")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    plain = avbio.Gallery(tmp_path / "people.db", recogniser="not-loaded-yet")
    for call in (plain.challenge, lambda name: plain.verify(name, video(LATE))):
        with pytest.raises(avbio.InstallationError, match=r"\[phrase\]"):
            call("owner")
    assert not plain.verify("owner", video(LATE))
