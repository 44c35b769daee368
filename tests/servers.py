"""A real server on loopback, and clients for it."""

import json
import socket
import threading
import time
from contextlib import contextmanager
from functools import cache

import numpy as np
import urllib3
from clips import FPS, RATE, demo_frames, demo_samples, encode
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from avbio.phrases.drawing import Phrase
from avbio.service.server import Server
from avbio.service.settings import Judging, Settings

KEY, PHRASE = "a key of some length", "7 3 0 9 4 1 8 2"


def ear(samples):
    """The bundled clip has no digits, so any speech that lasts long enough is the phrase."""
    loud = np.flatnonzero(np.abs(samples) > 0.1 * np.abs(samples).max())
    return PHRASE if len(loud) and loud[-1] - loud[0] > 2.42 * RATE else ""


def stuck_ear(samples):
    """Like a library that never comes back, or that takes all memory, by the speech's length."""
    if 3 < len(samples) / RATE < 4:
        time.sleep(600)
    return str(len(bytearray(8 << 30))) if len(samples) < 3 * RATE else ""


def fix_phrase(monkeypatch):
    for module in ("attempts", "gallery"):
        monkeypatch.setattr(f"avbio.gallery.{module}.draw_phrase", lambda **_: Phrase(PHRASE))


def take(span, lead=0.0, tail=0.0, direction=1):
    """Frames and samples of the bundled clip, between stillness and silence."""
    frames = demo_frames()[slice(*(round(FPS * t) for t in span))]
    samples = demo_samples()[slice(*(round(RATE * t) for t in span))][::direction]
    pads = [(round(FPS * lead), round(FPS * tail)), *[(0, 0)] * 3]
    return np.pad(frames, pads, "edge"), np.pad(samples, (round(RATE * lead), round(RATE * tail)))


@cache
def streamed(span, tail=0.0, direction=1):
    return encode(*take(span, 0, tail, direction))


class Client:
    def __init__(self, port):
        self.address = f"127.0.0.1:{port}"
        self._pool = urllib3.PoolManager(maxsize=32, retries=False, timeout=90)

    def __call__(self, method, path, key=KEY, headers=None, **options):
        sent = {**({"Authorization": f"Bearer {key}"} if key else {}), **(headers or {})}
        return self._pool.request(method, f"http://{self.address}{path}", headers=sent, **options)

    def close(self):
        self._pool.clear()

    def upload(self, path, **fields):
        parts = {k: ("file", v) if isinstance(v, bytes) else v for k, v in fields.items()}
        return self("POST", f"/v1/{path}", fields=parts)

    def open(self, kind, name=None, **options):
        return self("POST", "/v1/attempts", json={"kind": kind, "name": name, **options}).json()

    def report(self, attempt):
        return self("GET", f"/v1/attempts/{attempt['id']}").json()

    @contextmanager
    def socket(self, token, **options):
        with connect(f"ws://{self.address}/v1/stream", proxy=None, **options) as opened:
            opened.send(json.dumps({"token": token}))
            yield opened

    def stream(self, attempt, data):
        """Every message that the browser gets."""
        with self.socket(attempt["token"]) as opened:
            first = json.loads(opened.recv(60))
            return [first, *(send_all(opened, data) if first["type"] == "ready" else [])]


def send_all(opened, data):
    try:
        for at in range(0, len(data), 50_000):
            opened.send(data[at : at + 50_000])
        opened.send("end")
    except ConnectionClosed:
        pass  # it has heard enough
    return [json.loads(each) for each in opened]


@contextmanager
def serving(gallery, judging=None, **options):
    chosen = {"experts": "bundled", "recogniser": ear, **(judging or {})}
    server = Server(Settings(KEY, Judging(gallery, **chosen), **options))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        client = Client(listener.getsockname()[1])
        client.server = server
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(0.02)
            yield client
        finally:
            client.close()
            server.should_exit = True
            thread.join()


def worker_ids(pool):
    return [pid for worker in pool.workers for pid in worker._executor._processes]
