"""Two `avbio serve` processes share one PostgreSQL, under mixed requests and failures.

AVBIO_SOAK=2000 sets the count of requests, and `pytest -s` prints what came of them.
"""

import os
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import psutil
from people import EARLY, LATE, photo
from servers import KEY, Client, streamed

import avbio

REQUESTS = int(os.environ.get("AVBIO_SOAK", 200))
_REQUESTS_A_ROUND = 10


@contextmanager
def started(url, folder):
    command = [
        sys.executable,
        "-m",
        "avbio",
        "serve",
        "--port=0",
        "--workers=1",
        "--experts=bundled",
    ]
    given = os.environ | {"AVBIO_KEY": KEY, "AVBIO_GALLERY": url, "TMPDIR": str(folder)}
    with psutil.Popen(command, env=given, stdout=subprocess.PIPE, text=True, cwd=folder) as process:
        try:
            line = process.stdout.readline()
            with closing(Client(int(re.search(r"127.0.0.1:(\d+)", line)[1]))) as client:
                client.process = process
                yield client
        finally:
            process.terminate()
        assert process.wait(60) == 0


def workers_of(client):
    return [each for each in client.process.children() if "LokyProcess" in str(each.cmdline())]


def megabytes(clients):
    family = [each for client in clients for each in (client.process, *workers_of(client))]
    return sum(each.memory_info().rss for each in family) / 1e6


def wait_for_health(client):
    """As a load balancer would. The database's recovery takes seconds on a busy machine."""
    latest = time.monotonic() + 120
    while client("GET", "/health").status != 200:
        assert time.monotonic() < latest
        time.sleep(0.2)


def one_round(clients, number):
    """A sign-up, two logins that race with one challenge, bad uploads, and a stream."""
    rng, name, clip = np.random.default_rng(number), f"person {number}", streamed(LATE)
    first, second = clients[:: 1 if number % 2 else -1]
    enrolled = first.upload("signup", name=name, recording=streamed(EARLY))
    assert enrolled.status in (201, 500, 503)
    if enrolled.status == 503:
        wait_for_health(first)
    drawn = second("POST", "/v1/challenge", json={"name": name})
    fields = {"name": name, "recording": clip, "challenge": drawn.json().get("id", "none")}
    with ThreadPoolExecutor(2) as pool:
        logins = list(pool.map(lambda client: client.upload("login", **fields), clients))
    broken = np.frombuffer(clip[: rng.integers(100, 60_000)], np.uint8).copy()
    broken[rng.integers(len(broken), size=20)] = 255
    others = [
        first.upload("check", recording=broken.tobytes()),
        second.upload("check", recording=rng.bytes(1_500_000)),
        first.upload("compare", first=photo(10), second=photo(50)),
    ]
    if "token" in (attempt := first.open("check", phrase=False)):
        told = second.stream(attempt, clip)[-1]["outcome"]
        report = first.report(attempt)
        assert told != "passed" or report["passed"] or report["reason"] == "unavailable"
    answers = [enrolled, drawn, *logins, *others]
    assert not any(each.json().get("reason") == "error" for each in answers)
    # The clip does not say the phrase, so whoever got to use the challenge is told just that.
    uses = sum(each.json()["reason"] == "wrong_phrase" for each in logins)
    return enrolled.status == 201, uses, [each.status for each in answers]


def test_two_servers_lose_nothing_and_do_not_grow(postgres, tmp_path):
    url, rounds = postgres.new_database(), REQUESTS // _REQUESTS_A_ROUND
    with ExitStack() as stack, ThreadPoolExecutor(3) as pool:
        clients = [stack.enter_context(started(url, tmp_path)) for _ in "12"]
        calls, sizes = [pool.submit(one_round, clients, number) for number in range(rounds)], []
        for number, call in enumerate(calls):
            call.result()
            if number == rounds // 10:
                for worker in workers_of(clients[0]):
                    worker.kill()
            if number == rounds // 5:
                postgres.restart()
            sizes.append(megabytes(clients) if number > rounds // 3 else 0)
        assert [client("GET", "/health").status for client in clients] == [200, 200]
    enrolled, uses, statuses = zip(*(call.result() for call in calls), strict=True)
    middle, late = (np.median(part) for part in np.array_split(sizes[rounds // 2 :], 2))
    print(
        Counter(np.ravel(statuses).tolist()), Counter(uses), sum(enrolled), sizes[:: rounds // 10]
    )
    assert {f"person {n}" for n, flag in enumerate(enrolled) if flag} <= set(avbio.Gallery(url))
    assert max(uses) == 1
    assert min(sum(enrolled), sum(uses)) >= rounds - 8
    assert late < 1.05 * middle
    assert not list(tmp_path.iterdir())
