import json
import os
import signal
import time
from contextlib import ExitStack

import pytest
from people import EARLY, LATE, photo, video
from servers import PHRASE, fix_phrase, send_all, serving, streamed, worker_ids
from websockets.exceptions import InvalidStatus

from avbio.service.stream import STREAMS_A_WORKER

TOO_LITTLE = (4.5, 6.75)  # to be heard as the phrase


def made(client, kind, name, data, **options):
    """What the browser is told at the end, and the application's result."""
    attempt = client.open(kind, name, **options)
    messages = client.stream(attempt, data)
    keys = {key for each in messages for key in each}
    assert keys <= {"type", "kind", "phrase", "hint", "progress", "outcome", "retry_in"}
    return messages[-1]["outcome"], client.report(attempt)["result"]["reason"]


def test_a_sign_up_a_login_and_a_replay(client):
    assert made(client, "signup", "ana", streamed(EARLY)) == ("passed", "enrolled")
    assert made(client, "login", "ana", streamed(LATE, tail=1)) == ("passed", "match")
    assert made(client, "login", "ana", streamed(LATE)) == ("not_confirmed", "replay")


def test_the_browser_is_never_told_of_a_spoof(client):
    assert made(client, "check", None, streamed((0, 8)), phrase=False) == ("passed", "in_step")
    dub = streamed((0, 8), direction=-1)
    assert made(client, "check", None, dub, phrase=False) == ("not_confirmed", "mismatch")


@pytest.mark.parametrize("enrolment", [video(EARLY), photo(10)], ids=["video", "photo"])
def test_a_name_that_nobody_has_looks_like_any_other_up_to_its_lock(client, enrolment):
    client.server.service.gallery.enroll("ana", enrolment)
    tries = [b"junk", streamed((0, 0.5)), streamed(TOO_LITTLE), *[streamed(EARLY)] * 5]
    own, other = ([made(client, "login", n, each)[0] for each in tries] for n in ("ana", "bea"))
    assert own == other
    assert own == ["unreadable", own[1], "wrong_phrase", *["not_confirmed"] * 3, *["locked"] * 2]
    assert client.server.service.gallery.audit("bea") == []
    assert made(client, "signup", "bea", streamed(LATE))[0] == "passed"


def test_a_taken_name_shows_only_to_a_live_speaker_and_harms_nobody(client):
    (gallery := client.server.service.gallery).enroll("ana", video(EARLY))
    for data in (b"junk", streamed(TOO_LITTLE), streamed((0, 8), direction=-1)):
        assert made(client, "signup", "ana", data)[0] == made(client, "signup", "new", data)[0]
    assert made(client, "signup", "ana", streamed(LATE)) == ("not_confirmed", "name_taken")
    assert [each.event for each in gallery.audit("ana")] == ["enrol"]


def test_a_token_serves_once_and_briefly(client, monkeypatch):
    attempt = client.open("check")
    assert client.report(attempt)["status"] == "waiting"
    with client.socket(attempt["token"]) as opened:
        assert json.loads(opened.recv())["phrase"] == PHRASE
        assert client.report(attempt)["status"] == "running"
        assert client.stream(attempt, b"") == [{"type": "done", "outcome": "expired"}]
        opened.send(streamed(EARLY)[:20_000])
    while (report := client.report(attempt))["status"] == "running":
        time.sleep(0.02)
    assert (report["passed"], report["result"]["reason"]) == (False, "interrupted")
    monkeypatch.setattr("avbio.gallery.attempts.TOKEN_SECONDS", -1)
    late = client.open("check")
    for token in (late["token"], late["id"], "", "\ud800", None):
        assert client.stream({"token": token}, b"")[0]["outcome"] == "expired"
    assert client.report(late)["status"] == "expired"


def test_a_page_of_another_site_cannot_connect(client):
    attempt = client.open("check")
    with pytest.raises(InvalidStatus, match="403"):
        client.socket(attempt["token"], origin="https://other.example").__enter__()
    with client.socket(attempt["token"], origin="https://app.example") as opened:
        assert json.loads(opened.recv())["type"] == "ready"


def test_a_busy_server_does_not_spend_the_token(client):
    attempt, (worker,) = client.open("check"), client.server.service.streams.workers
    while worker.streams:
        time.sleep(0.02)
    with ExitStack() as stack:
        tokens = [client.open("check")["token"] for _ in range(STREAMS_A_WORKER + 3)]
        burst = [stack.enter_context(client.socket(token)) for token in tokens]
        assert sum("ready" in each.recv() for each in burst) == STREAMS_A_WORKER
        assert client.stream(attempt, b"")[0]["outcome"] == "busy"
    while worker.streams:
        time.sleep(0.02)
    assert client.stream(attempt, streamed(EARLY))[-1]["outcome"] == "passed"


def test_a_stream_outlives_its_worker(client):
    data = streamed(EARLY)
    with client.socket(client.open("check")["token"]) as opened:
        opened.recv()
        opened.send(data[:100_000])
        assert json.loads(opened.recv())["type"] == "status"
        os.kill(*worker_ids(client.server.service.streams), signal.SIGKILL)
        time.sleep(0.3)
        assert send_all(opened, data[100_000:])[-1]["outcome"] == "passed"


def test_a_shutdown_waits_for_the_login_in_flight(tmp_path, monkeypatch):
    fix_phrase(monkeypatch)
    with serving(str(tmp_path / "p.db")) as client:
        client.server.service.gallery.enroll("ana", video(EARLY))
        attempt, data = client.open("login", "ana"), streamed(LATE)
        with client.socket(attempt["token"]) as opened:
            opened.recv()
            opened.send(data[:100_000])
            client.server.should_exit = True
            while client("GET", "/health").status == 200:
                time.sleep(0.02)
            assert client.upload("check", recording=b"x").status == 503
            assert send_all(opened, data[100_000:])[-1]["outcome"] == "passed"
        assert client.report(attempt)["passed"]
