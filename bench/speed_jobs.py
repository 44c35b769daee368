"""Whole jobs beside a bare decode of the same file, on every core."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import av
import numpy as np
from timing import side_by_side

import avbio

PEAK_MEMORY = (
    "import avbio, sys, time; avbio.load_model(); start = time.perf_counter(); "
    "verdict = avbio.check_liveness(sys.argv[1]).verdict; seconds = time.perf_counter() - start; "
    "print(verdict, seconds, open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
)


def decode(path):
    with av.open(path) as container:
        video = container.streams.video[0]
        video.codec_context.thread_type = "AUTO"
        for _ in container.decode(video, container.streams.audio[0]):
            pass


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True)
    return arguments[-1]


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, check=True).stdout


def row(work, beside, target, ours, theirs):
    first, second, ratio = side_by_side(ours, theirs, 9)
    cells = work, f"{1000 * first:.0f} ms", f"{beside}, {1000 * second:.0f} ms", target, ratio
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def cold_start(path):
    def timed(call, *arguments):
        start = time.perf_counter()
        call(*arguments)
        return time.perf_counter() - start

    rounds = [
        (
            timed(python, "-m", "avbio", "check", path) - timed(avbio.check_liveness, path),
            timed(python, "-c", "import numpy, av, cv2"),
        )
        for _ in range(11)
    ]
    (ours, theirs), ratios = 1000 * np.median(rounds, axis=0), np.divide(*np.transpose(rounds))
    ratio = f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
    beside = f"Importing NumPy, PyAV and OpenCV, {theirs:.0f} ms"
    print(f"| `avbio check` from cold, less the check | {ours:.0f} ms | {beside} | 2 | {ratio} |")


def long_files(source, folder):
    print("\n| 1080p | Verdict | Time | Peak memory |\n|---|---|---|---|")
    for minutes in (1, 10):
        path = folder / f"{minutes}.mp4"
        ffmpeg("-stream_loop", -1, "-i", source, "-t", 60 * minutes, "-c", "copy", path)
        verdict, seconds, kilobytes = python("-c", PEAK_MEMORY, path).decode().split()
        megabytes = int(kilobytes) * 1024e-6
        print(f"| {minutes} min | {verdict} | {float(seconds):.1f} s | {megabytes:.0f} MB |")


def main(data):
    webcam = data / "talking/webcam"
    print("| Work | Time | Beside | Target, at most | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), ("-i", webcam / "w02.mp4", "-preset", "veryfast")
        small = ffmpeg(*source, "-t", 6, "-vf", "scale=-2:480", folder / "480.mp4")
        large = ffmpeg(*source, "-vf", "scale=-2:1080", folder / "1080.mp4")
        clips = {f"720p, 15 s (w0{n})": webcam / f"w0{n}.mp4" for n in (1, 2, 3)}
        for clip, path in (clips | {"480p, 6 s": small, "1080p, 15 s": large}).items():
            calls = partial(avbio.check_liveness, path), partial(decode, path)
            row(f"`check_liveness`, {clip}", "Decoding", 1.3 if clip in clips else "-", *calls)
        cold_start(small)
        long_files(large, folder)
