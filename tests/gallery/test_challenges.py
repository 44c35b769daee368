from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from people import EARLY, LATE, NO_PHRASE, photo, video, voice

import avbio


def test_without_a_challenge_no_login_is_accepted_unless_the_caller_chooses(account):
    result = account.verify("ana", video(LATE))
    assert (result.verdict, result.reason) == ("reject", "no_challenge")
    assert account.identify(video(LATE))
    assert account.verify("ana", video(LATE), **NO_PHRASE)
    with pytest.raises(avbio.InputError, match="require"):
        account.identify(video(LATE), require=("voice", "phrase"))


def test_without_an_id_the_newest_serves_one_attempt_and_one_is_needed_from_then_on(account, ear):
    ear.text, new = account.challenge("ana"), account.challenge("ana")
    assert account.verify("ana", voice(LATE), require="voice")  # not a login, so it spends nothing
    assert account.verify("ana", video(LATE)).reason == "wrong_phrase"
    ear.text = new
    assert account.verify("ana", video(LATE), **NO_PHRASE).reason == "phrase_spent"
    spent = account.verify("ana", photo(70))
    assert (spent.verdict, spent.reason, spent.score < 0) == ("reject", "phrase_spent", True)
    ear.text = account.challenge("ana").replace(" ", ", ")
    assert account.verify("ana", video(LATE))


def test_neither_a_second_tab_nor_junk_spends_the_owners_phrase(account, ear):
    ear.text, other = account.challenge("ana"), account.challenge("ana")
    assert len({len(ear.text.id), len(other.id), 32}) == 1
    assert account.verify("ana", photo(70), challenge=other).reason == "not_a_video"
    assert account.verify("ana", video(LATE), challenge="guessed").reason == "no_challenge"
    with pytest.raises(avbio.MediaError):
        account.verify("ana", b"junk", challenge=ear.text)
    assert account.verify("ana", video(LATE), challenge=ear.text.id)
    assert account.verify("ana", video(LATE), challenge=ear.text).reason == "phrase_spent"


def test_one_persons_challenge_is_no_use_to_another(account, ear):
    ear.text = account.challenge("bea")
    assert account.verify("ana", video(LATE), challenge=ear.text).reason == "no_challenge"


def test_of_attempts_that_race_for_a_challenge_one_gets_it(account):
    phrase = account.challenge("ana")
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda _: account.verify("ana", photo(70), challenge=phrase), range(4))
    assert sorted(each.reason for each in results) == ["not_a_video"] + ["phrase_spent"] * 3


@pytest.mark.parametrize(("ahead", "waited"), [(0, 31), (86_400, 1), (100, 110), (-20, 15)])
def test_a_challenge_expires_on_time_even_if_the_clock_was_wrong(
    account, ear, clock, ahead, waited
):
    clock(calendar=ahead)
    ear.text = account.challenge("ana", expires_in=30)
    clock(waited, calendar=-ahead)
    assert account.verify("ana", video(LATE)).reason == "phrase_expired"


def test_a_telephone_login_checks_the_voice_and_the_phrase(account, ear):
    call = {"require": ("voice", "phrase")}
    account.challenge("ana")
    assert account.verify("ana", voice(LATE), **call).reason == "wrong_phrase"
    for reason in ("match", "replay"):
        ear.text = account.challenge("ana")
        assert account.verify("ana", voice(LATE), **call).reason == reason


def test_a_phrase_that_cannot_be_heard_is_an_error_and_never_a_skipped_check(
    account, tmp_path, monkeypatch
):
    plain = avbio.Gallery(tmp_path / "people.db")
    with pytest.raises(avbio.InputError, match="not 'es'"):
        plain.challenge("ana", language="es")
    account.challenge("ana", words="english")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.setattr("avbio.phrases.listening.DEFAULT_RECOGNISER", "not/loaded")
    with pytest.raises(avbio.InstallationError, match=r"\[phrase\]"):
        plain.verify("ana", video(LATE))


def test_a_challenge_keeps_its_language(account, ear):
    names = ["cero", "uno", "dos", "tres", "cuatro", "cinco", "seis", "siete", "ocho", "nueve"]
    phrase = account.challenge("ana", language="es-MX")
    ear.text = " ".join(names[int(digit)] for digit in phrase.split())
    assert account.verify("ana", video(LATE))


def refusal(gallery, *arguments, **options):
    with pytest.raises(avbio.EnrolmentError) as caught:
        gallery.enroll(*arguments, **options)
    return caught.value.reason


def test_a_sign_up_checks_its_phrase_once_and_from_one_decode(ear):
    gallery = avbio.Gallery(recogniser=ear)
    first, second = gallery.challenge("ana"), gallery.challenge("ana")
    assert refusal(gallery, "ana", photo(10)) == "not_a_video"
    assert refusal(gallery, "ana", video(EARLY)) == "wrong_phrase"
    ear.text = second
    assert refusal(gallery, "ana", video(EARLY)) == "phrase_spent"
    assert refusal(gallery, "bea", video(EARLY), challenge=first) == "no_challenge"
    assert not list(gallery)
    ear.text, clip = first, video(EARLY)
    once = replace(clip, frames=iter(clip.frames))
    gallery.enroll("ana", [photo(10), once], challenge=first.id)
    assert gallery.verify("ana", video(LATE), **NO_PHRASE).reason == "phrase_spent"
    assert [each.verdict for each in gallery.audit("ana") if each.event == "enrol"] == [
        *["reject"] * 3,
        "accept",
    ]


def test_a_sign_up_can_need_the_face_on_an_id_photo(gallery):
    for document, reason in ((photo(10, True), "id_mismatch"), (voice(LATE), "id_no_picture")):
        assert refusal(gallery, "ana", video(EARLY), id_photo=document) == reason
    assert refusal(gallery, "ana", voice(EARLY), id_photo=photo(70)) == "no_face"
    gallery.enroll("ana", video(EARLY), id_photo=photo(70))
    assert gallery.people()[0].recordings == 1


def test_a_sign_up_can_refuse_a_second_name_but_not_a_twin(account):
    for again in (video(LATE), voice(LATE)):
        assert refusal(account, "alias", again, unique=True) == "already_enrolled"
    account.enroll("joe", photo(10, listener=True), unique=True)
    account.enroll("bea", video(LATE), twin="ana", unique=True)
    assert refusal(account, "alias", photo(30), unique=True) == "already_enrolled"


def test_someone_elses_photo_among_the_files_does_not_lend_their_id(gallery):
    stranger = photo(10, listener=True)
    assert (
        refusal(gallery, "ana", [*[stranger] * 8, video(EARLY)], id_photo=stranger) == "id_mismatch"
    )


def test_many_accounts_of_one_person_lock_none_out_and_are_still_known(gallery):
    for number in range(5):
        gallery.enroll(f"ana {number}", photo(10))
    assert gallery.verify("ana 0", photo(30), require="face")
    assert refusal(gallery, "again", photo(30), unique=True) == "already_enrolled"
