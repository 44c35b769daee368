import json
import math
import pickle
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import FPS, RATE, SPEAKER_LEFT, demo_frames, demo_samples, recording
from people import EARLY, LATE, NO_PHRASE, photo, photo_array, video, voice

import avbio
from avbio.gallery import register
from avbio.identity.decision import _needed_margin
from avbio.identity.enrolment import EnrolledFile
from avbio.identity.expert import own_expert
from avbio.simulation import acoustics


@pytest.fixture
def owner(gallery):
    gallery.enroll("owner", video(EARLY))
    return gallery


def outcome(result):
    assert bool(result) == (result.verdict == "accept")
    assert (result.score is None) == (result.verdict == "undecided")
    return result.verdict, result.reason


def test_the_owners_live_clip_logs_in(owner):
    result = owner.verify("owner", video(LATE), **NO_PHRASE)
    assert outcome(result) == ("accept", "match")
    assert result.liveness == avbio.check_liveness(video(LATE))
    assert pickle.loads(pickle.dumps(result)) == result
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["name"] == "owner"


def test_the_owners_photo_with_the_owners_voice_does_not(owner):
    attack = video(LATE, frames=[photo_array(70)] * len(demo_frames()))
    assert outcome(owner.verify("owner", attack, **NO_PHRASE)) == ("reject", "spoof")
    assert owner.verify("owner", attack, **NO_PHRASE).score < 0
    assert owner.verify("owner", attack, require=("voice", "face"))


def test_a_photo_or_a_voice_memo_passes_only_if_that_is_all_that_is_required(owner):
    assert outcome(owner.verify("owner", photo(70), **NO_PHRASE)) == ("undecided", "not_a_video")
    assert outcome(owner.verify("owner", voice(LATE), **NO_PHRASE)) == ("undecided", "no_picture")
    assert owner.verify("owner", photo(70), require="face")
    assert owner.verify("owner", voice(LATE), require=["voice"])
    for require in ((), ("liveness",), ("voice", "iris"), None):
        with pytest.raises(avbio.InputError, match="require"):
            owner.verify("owner", voice(LATE), require=require)


def test_a_trait_that_was_never_enrolled_is_undecided(gallery):
    gallery.enroll("owner", voice(EARLY))
    assert outcome(gallery.verify("owner", video(LATE), **NO_PHRASE)) == (
        "undecided",
        "not_enrolled",
    )


def test_the_right_face_never_makes_up_for_the_wrong_voice(gallery):
    gallery.enroll("victim", [photo(60), photo(80), voice(EARLY, speed=1.45)])
    result = gallery.verify("victim", video(LATE), **NO_PHRASE)
    assert outcome(result) == ("reject", "wrong_voice")
    assert result.score < result.voice_score + 1 < 5 < result.face_score


@pytest.mark.parametrize("attack", ["beside", "spliced"])
def test_a_victims_photo_does_not_lend_its_face_to_a_live_attacker(gallery, attack):
    gallery.enroll("victim", [photo(50, listener=True), voice(EARLY)])
    assert gallery.verify("victim", photo(54, listener=True), require="face")
    frames, samples = demo_frames()[round(LATE[0] * FPS) :], demo_samples()[round(LATE[0] * RATE) :]
    if attack == "spliced":
        shown = np.roll(frames[0], 85, axis=1)
        shown[:, 225:] = 90
        frames = np.concatenate([[shown] * 6 * FPS, frames])
        frames[:, :, :SPEAKER_LEFT], samples = 90, np.pad(samples, (6 * RATE, 0))
    assert outcome(gallery.verify("victim", recording(frames, samples), **NO_PHRASE)) == (
        "reject",
        "wrong_face",
    )


def test_a_probe_must_favour_the_claimed_twin(gallery):
    gallery.enroll("ana", [voice(EARLY), photo(10)], twin="bea")
    gallery.enroll("bea", [voice(EARLY, speed=1.07), photo(10)])
    gallery.enroll("unrelated", voice(EARLY, speed=1.07))
    loose = {"require": "voice", "false_accept_rate": 0.2}
    assert gallery.verify("unrelated", voice(LATE), **loose)
    assert outcome(gallery.verify("bea", voice(LATE), **loose)) == ("reject", "twin")
    assert outcome(gallery.verify("ana", photo(70), require="face")) == (
        "undecided",
        "twin_unclear",
    )
    assert gallery.verify("ana", video(LATE), **NO_PHRASE)
    gallery.remove("bea")
    assert gallery.people()[0].twins == (None,)
    assert outcome(gallery.verify("ana", photo(70), require="face")) == (
        "undecided",
        "twin_unclear",
    )


def test_a_twin_who_is_enrolled_again_is_still_the_twin_until_that_is_withdrawn(gallery):
    gallery.enroll("ana", voice(EARLY), twin="bea")
    gallery.enroll("bea", voice(EARLY))
    gallery.remove("bea")
    gallery.enroll("bea", voice(EARLY))
    assert [person.twins for person in gallery.people()] == [("bea",), ("ana",)]
    assert not gallery.verify("bea", voice(LATE), require="voice")
    gallery.forget_twins("ana")
    assert gallery.verify("bea", voice(LATE), require="voice")


def test_a_few_frames_of_a_victim_do_not_stand_for_the_video(gallery):
    gallery.enroll("victim", photo(50, listener=True))
    frames = demo_frames()[:, :160, SPEAKER_LEFT:][:, :, :SPEAKER_LEFT]
    for number in (*range(20, 25), *range(50, 55), *range(80, 85)):
        frames[number] = np.roll(photo_array(50, listener=True), 25 * (number % 2), axis=1)
    silent = avbio.Recording(frames=frames, frame_rate=FPS)
    assert outcome(gallery.verify("victim", silent, require="face")) == ("reject", "wrong_face")


def add_strangers(gallery, count):
    rng = np.random.default_rng(0)
    with gallery._store.writing() as rows:
        for number in range(count):
            experts = gallery._context.experts(rows)
            vectors = {n: rng.normal(size=len(each.centre)) for n, each in experts.items()}
            file = EnrolledFile("", vectors, 10, None)
            register.enrol(rows, experts, f"stranger {number}", [file])


def test_identify_ranks_everyone_with_the_scores_of_verify(owner):
    alone = owner.verify("owner", voice(LATE), require="voice")
    add_strangers(owner, 40)
    ranking = owner.identify(voice(LATE), require="voice")
    assert (bool(ranking), len(ranking), ranking[0].score) == (True, 41, alone.score)
    assert [r.score for r in ranking] == sorted((r.score for r in ranking), reverse=True)
    assert not any(ranking[1:])
    assert pickle.loads(pickle.dumps(ranking)) == ranking
    assert not avbio.Gallery().identify(voice(LATE), require="voice")


def test_a_match_that_passes_verify_can_be_too_weak_among_many(owner):
    probe = voice(LATE)
    score = owner.verify("owner", probe, require="voice").voice_score
    expert = own_expert("voice", "bundled")
    rate = 2 * math.exp(expert.thresholds.log_rates(np.array(score - expert.caution(False))))
    assert owner.identify(probe, require="voice", false_accept_rate=rate)
    add_strangers(owner, 200)
    assert owner.verify("owner", probe, require="voice", false_accept_rate=rate)
    ranking = owner.identify(probe, require="voice", false_accept_rate=rate)
    assert (bool(ranking), ranking[0].name, ranking[0].reason) == (False, "owner", "weak_match")


@pytest.mark.parametrize("traits", [1, 2])
def test_the_tightening_admits_one_passing_impostor_in_the_gallerys_size(traits):
    margin = np.random.default_rng(0).exponential(size=(traits, 400_000)).sum(axis=0)
    assert (margin >= _needed_margin(traits, 200)).mean() == pytest.approx(1 / 200, rel=0.1)


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_a_photo_is_turned_by_its_exif_orientation(owner, orientation, turns):
    jpeg = cv2.imencode(".jpg", np.rot90(photo_array(70)[..., ::-1], turns))[1].tobytes()
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, orientation, 0, 0)
    assert not owner.verify("owner", jpeg, require="face")
    tagged = jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:]
    assert owner.verify("owner", tagged, require="face")


def test_a_tight_crop_and_a_mirror_image_match(owner):
    live = avbio.check_liveness(video((0, 8)))
    left, top, width, _ = live.faces[live.speaker].boxes[70]
    tight = demo_frames()[
        70, round(top - 0.15 * width) : round(top + 1.1 * width), round(left) : round(left + width)
    ]
    for image in (cv2.resize(tight, (92, 112)), photo_array(70)[:, ::-1]):
        assert owner.verify(
            "owner", cv2.imencode(".png", image[..., ::-1])[1].tobytes(), require="face"
        )


def test_the_loosest_rate_still_refuses_a_plain_stranger(owner):
    stranger = owner.verify(
        "owner", photo(70, listener=True), require="face", false_accept_rate=0.5
    )
    assert outcome(stranger) == ("reject", "wrong_face")


def test_a_voice_template_does_not_follow_the_liveness_model():
    model = avbio.load_model(Path(__file__).parents[1] / "stored/0.2.0/learned.npz")
    scores = []
    for gallery in (avbio.Gallery(), avbio.Gallery(model=model)):
        gallery.enroll("owner", voice(EARLY))
        scores.append(gallery.verify("owner", voice(LATE), require="voice").score)
    assert scores[0] == scores[1] > 0


def test_a_small_gallery_of_bundled_experts_is_stricter_over_a_telephone(gallery):
    def call(span):
        samples = acoustics.by_telephone(voice(span).samples, np.random.default_rng(0))
        return avbio.Recording(samples=samples, sample_rate=RATE)

    gallery.enroll("owner", call(EARLY))
    wide, narrow = (
        gallery.verify("owner", probe, require="voice", false_accept_rate=0.5)
        for probe in (voice(LATE), call(LATE))
    )
    assert narrow.voice_threshold > wide.voice_threshold + 3
