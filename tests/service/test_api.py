import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from clips import DEMO
from people import EARLY, LATE, photo
from servers import KEY, PHRASE, fix_phrase, serving, streamed, stuck_ear, worker_ids

import avbio

NAME = "Ana/../<b>&name=\u00e9\0"


def test_a_check_and_a_comparison_give_the_librarys_answers(client):
    answer = client.upload("check", recording=DEMO.read_bytes()).json()
    assert answer == {"passed": True, **avbio.check_liveness(DEMO).to_dict(details=False)}
    for other in (photo(60), photo(60, listener=True)):
        expected = avbio.compare(photo(10), other)
        answer = client.upload("compare", first=photo(10), second=other).json()
        assert (answer["passed"], answer["score"]) == (bool(expected), expected.score)


def test_sign_up_login_audit_and_removal(client):
    def challenged(path, data):
        drawn = client("POST", "/v1/challenge", json={"name": NAME}).json()
        assert drawn["phrase"] == PHRASE
        return client.upload(path, name=NAME, recording=data, challenge=drawn["id"])

    assert challenged("signup", streamed(EARLY)).status == 201
    assert challenged("signup", streamed(LATE)).status == 409
    reasons = [challenged("login", streamed(LATE)).json()["reason"] for _ in range(2)]
    assert reasons == ["match", "replay"]
    assert [each["name"] for each in client("GET", "/v1/people").json()] == [NAME]
    trail = client("GET", "/v1/audit", fields={"name": NAME, "since": "2020-01-01"}).json()
    assert [each["reason"] for each in trail if each["event"] == "login"] == reasons
    assert client("POST", "/v1/unlock", json={"name": NAME}).status == 204
    assert [client("DELETE", "/v1/people", fields={"name": NAME}).status for _ in "12"] == [
        204,
        404,
    ]


def test_everything_that_manages_needs_the_key(client):
    paths = client("GET", "/openapi.json", key=None).json()["paths"]
    guarded = [(m, p) for p, methods in paths.items() for m in methods if p != "/health"]
    assert len(guarded) == 12
    for method, path in guarded:
        for key in (None, KEY[:-1], "\xe9" * 20):
            assert client(method.upper(), path.replace("{id}", "0"), key=key).status == 401
    assert client("GET", "/health", key=None).status == 200
    docs = client("GET", "/docs", key=None).data.decode()
    assert all(path in docs for path in paths)
    assert "://" not in docs


@pytest.mark.parametrize(
    ("origin", "host", "status"),
    [
        ("https://app.example", None, 200),
        ("https://app.example.evil", None, 403),
        ("null", None, 403),
        ("http://127.0.0.1:1", None, 403),
        ("http://localhost:80", "localhost:80", 200),
        ("http://rebound.example", "rebound.example", 403),
    ],
)
def test_origins_are_checked(client, origin, host, status):
    headers = {"Origin": origin, "Host": host or client.address}
    assert client("GET", "/v1/people", headers=headers).status == status


def test_a_bad_request_gets_its_cause_and_never_passes(client):
    for answer, status, cause in (
        (client.upload("check", recording=DEMO.read_bytes()[:900]), 422, "cut short"),
        (client.upload("check", other=b"x"), 422, "recording"),
        (client.upload("check", recording=bytes(3_100_000)), 413, "larger than 3 MB"),
        (client.upload("login", name="nobody", recording=b"x"), 404, "nobody"),
        (client("POST", "/v1/attempts", json={"kind": "login"}), 422, "needs a name"),
        (client("POST", "/v1/attempts", json={"kind": "check", "uniq": 1}), 422, "uniq"),
        (client("POST", "/v1/attempts", json={"kind": "check", "name": "a"}), 422, "no name"),
        (client("GET", "/v1/attempts/%00"), 404, "no such attempt"),
    ):
        body = answer.json()
        assert (answer.status, body["passed"], cause in body["message"]) == (status, False, True)


def test_a_body_without_a_stated_length_is_cut_off(client):
    start = b'--b\r\nContent-Disposition: form-data; name="recording"; filename="f"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    answer = client("POST", "/v1/check", headers=headers, body=iter([start, *[bytes(10**6)] * 4]))
    assert answer.status == 413


def test_overload_is_refused_before_the_body_is_read(client):
    head = (
        f"POST /v1/check HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {KEY}\r\n"
        "Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 9\r\n\r\n"
    )
    host, port = client.address.split(":")
    waiting = [socket.create_connection((host, int(port))) for _ in range(8)]
    for each in waiting:
        each.sendall(head.encode())
    while client.server.service.in_flight["upload"] < 8:
        time.sleep(0.01)
    answer = client.upload("check", recording=b"x")
    assert (answer.status, answer.headers["Retry-After"]) == (429, "1")
    assert client("GET", "/v1/people").status == 200
    for each in waiting:
        each.close()
    while client.server.service.in_flight["upload"]:
        time.sleep(0.01)


def test_a_death_costs_one_request_and_is_counted(client):
    (pid,) = worker_ids(client.server.service.uploads)
    os.kill(pid, signal.SIGSTOP)
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(client.upload, "check", recording=streamed(EARLY)) for _ in "12"]
        while client.server.service.in_flight["upload"] < 2:
            time.sleep(0.01)
        time.sleep(0.3)
        os.kill(pid, signal.SIGKILL)
    assert sorted(each.result().json()["reason"] for each in calls) == ["in_step", "worker_died"]
    metrics = client("GET", "/metrics").data.decode()
    assert 'avbio_outcomes_total{kind="check",reason="worker_died",verdict="error"} 1.0' in metrics


def test_a_job_that_hangs_or_takes_all_memory_costs_one_request(tmp_path, monkeypatch):
    monkeypatch.setattr("avbio.service.workers._GRACE_SECONDS", 0)
    with serving(str(tmp_path / "p.db"), {"recogniser": stuck_ear, "timeout": 3}) as client:
        (first,) = worker_ids(client.server.service.uploads)
        answers = [
            client.upload("check", recording=streamed(span), phrase=PHRASE).json()["reason"]
            for span in (EARLY, (5, 7), (0, 6))
        ]
    assert answers == ["timeout", "past_limit", "wrong_phrase"]
    assert not psutil.pid_exists(first)


def test_the_servers_rate_holds_for_a_sign_up_too(tmp_path, monkeypatch):
    fix_phrase(monkeypatch)
    with serving(str(tmp_path / "p.db"), {"false_accept_rate": 1e-9}) as client:
        assert client.upload("signup", name="ana", recording=streamed(EARLY)).status == 422
        assert (
            client.stream(client.open("signup", "ana"), streamed(EARLY))[-1]["outcome"] != "passed"
        )
