import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from people import LATE, NO_PHRASE, photo, video, voice

import avbio

CALL = {"require": ("voice", "phrase")}


def fail(gallery, count):
    return [gallery.verify("ana", photo(70)) for _ in range(count)]


def test_five_failures_lock_for_a_time_that_grows_until_a_login_succeeds(account, clock):
    waits = [result.retry_in for result in fail(account, 5)]
    assert waits == [None] * 4 + [pytest.approx(60, abs=2)]
    locked = account.verify("ana", video(LATE), **NO_PHRASE)
    assert (locked.verdict, locked.reason, "seconds" in locked.message) == (
        "reject",
        "locked",
        True,
    )
    assert account.verify("ana", voice(LATE), require="voice")  # not a login
    assert account.identify(video(LATE))
    clock(61)
    assert fail(account, 1)[0].retry_in == pytest.approx(120, abs=2)
    clock(121)
    assert account.verify("ana", video(LATE), **NO_PHRASE)
    assert [result.retry_in for result in fail(account, 4)] == [None] * 4


def test_unlock_ends_a_lock_and_the_phrase_is_still_there(account, ear):
    fail(account, 5)
    ear.text = account.challenge("ana")
    assert account.verify("ana", video(LATE)).reason == "locked"
    account.unlock("ana")
    assert account.verify("ana", video(LATE))


def test_poor_recordings_count_for_a_third(account):
    reasons = [account.verify("ana", photo(70), **NO_PHRASE).reason for _ in range(16)]
    assert reasons == ["not_a_video"] * 15 + ["locked"]


def test_a_recording_that_was_scored_counts_in_full_though_it_is_undecided(account):
    strict = {"false_accept_rate": 1e-30, **NO_PHRASE}
    reasons = [account.verify("ana", video(LATE), **strict) for _ in range(6)]
    assert [each.verdict for each in reasons[:5]] == ["undecided"] * 5
    assert reasons[5].reason == "locked"


def test_phrases_cannot_be_drawn_without_end(account, ear, clock):
    for _ in range(400):
        ear.text = account.challenge("ana")
    assert account.verify("ana", photo(70)).retry_in == pytest.approx(60, abs=10)
    clock(61)
    assert account.verify("ana", video(LATE)).reason == "phrase_expired"


def test_an_error_on_the_server_is_recorded_and_counts_as_a_poor_recording(account, ear):
    ear.text = None
    for _ in range(5):
        account.challenge("ana")
        with pytest.raises(avbio.InputError, match="must return text"):
            account.verify("ana", voice(LATE), **CALL)
    assert [each.verdict for each in account.audit() if each.event == "login"] == ["error"] * 5
    ear.text = account.challenge("ana")
    assert account.verify("ana", voice(LATE), **CALL)


def test_a_lock_from_a_clock_that_was_ahead_lasts_no_longer(account, clock):
    clock(calendar=10**6)
    fail(account, 5)
    clock(calendar=-(10**6))
    assert fail(account, 1)[0].retry_in <= 60
    clock(61)
    assert account.verify("ana", video(LATE), **NO_PHRASE)


def test_attempts_in_parallel_get_no_more_tries(account):
    with ThreadPoolExecutor(12) as pool:
        results = pool.map(lambda _: account.verify("ana", voice(LATE), **CALL), range(12))
    assert sorted(each.reason for each in results) == ["locked"] * 7 + ["no_challenge"] * 5


def test_the_count_holds_across_processes(account, tmp_path):
    (tmp_path / "photo.png").write_bytes(photo(70))
    code = (
        "import avbio; gallery = avbio.Gallery('people.db');"
        "print(*(gallery.verify('ana', 'photo.png').reason for _ in range(4)))"
    )

    def run(_):
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)

    with ThreadPoolExecutor(3) as pool:
        reasons = " ".join(pool.map(run, range(3))).split()
    assert sorted(reasons) == ["locked"] * 7 + ["no_challenge"] * 5
