"""Logins a second through `avbio serve`, beside the library on a process a core.

The clip says no digits and is used many times, so the logins need no phrase and end as replays.
Each name is unlocked before it runs out of tries.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path

import urllib3
from speed_logins import two_takes
from timing import side_by_side

import avbio
from avbio.core.parallel.processes import ProcessPool

KEY, TRAITS, NAMES, TRIES = "a key for the benchmark", "voice,face,liveness", "abcd", 4
CORES = len(os.sched_getaffinity(0))
opened = cache(lambda path: avbio.Gallery(path, threads=1))


def in_library(path, name, recording):
    return opened(path).verify(name, recording, require=TRAITS.split(",")).reason


def main(data):
    with tempfile.TemporaryDirectory() as folder, closing(ProcessPool(CORES)) as processes:
        first, clip = two_takes(data, Path(folder))
        gallery, recording = avbio.Gallery(path := f"{folder}/people.db"), clip.read_bytes()
        for name in NAMES:
            gallery.enroll(name, first)
        command = [sys.executable, "-m", "avbio", "serve", path, "--port=0"]
        server = subprocess.Popen(
            command, env=os.environ | {"AVBIO_KEY": KEY}, stdout=subprocess.PIPE
        )
        address = re.search(r"http://[\d.:]+", server.stdout.readline().decode())[0]
        http = urllib3.PoolManager(maxsize=8, headers={"Authorization": f"Bearer {KEY}"})

        def over_http(name):
            fields = {"name": name, "require": TRAITS, "recording": ("clip", recording)}
            return http.request("POST", f"{address}/v1/login", fields=fields).json()["reason"]

        def batch(log_in):
            for name in NAMES:
                gallery.unlock(name)
            with ThreadPoolExecutor(2 * CORES) as pool:
                assert set(pool.map(log_in, NAMES * TRIES)) <= {"match", "replay"}

        try:
            library, served, ratio = side_by_side(
                lambda: batch(lambda n: processes.submit(in_library, path, n, recording).result()),
                lambda: batch(over_http),
                rounds=5,
            )
        finally:
            server.terminate()
            server.wait()
    rates = " | ".join(f"{len(NAMES) * TRIES / each:.1f}" for each in (served, library))
    print("| `avbio serve` | The library | Target | Share |\n|---|---|---|---|")
    print(f"| {rates} | 0.9 | {ratio} |")
