"""Whole jobs beside a bare decode of the same file, on every core."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import av
import numpy as np
from timing import seconds_per_call, side_by_side

import avbio
from avbio.weights.bundled import DATA

PEAK_MEMORY = (
    "import avbio, sys, time; avbio.load_model(); start = time.perf_counter(); "
    "getattr(avbio, sys.argv[1])(sys.argv[2]); seconds = time.perf_counter() - start; "
    "print(seconds, open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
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


def long_file(call, source, size, minutes, folder):
    path = folder / f"{minutes}.mp4"
    ffmpeg("-stream_loop", -1, "-i", source, "-t", 60 * minutes, "-c", "copy", path)
    seconds, kilobytes = map(float, python("-c", PEAK_MEMORY, call, path).split())
    ratio = seconds / seconds_per_call(partial(decode, path))
    cells = f"{seconds:.0f} s | {ratio:.2f} | {kilobytes * 1024e-6:.0f} MB"
    print(f"| `{call}`, {minutes} min of {size} | {cells} |", flush=True)


def bundled(folder):
    """As a camera's 720p, with a sensor's noise, so that it is no easier to decode."""
    remade = "crop=180:135:110:0,scale=960:720,fps=30,noise=alls=3:allf=t"
    return ffmpeg(
        "-i", DATA / "obama_speech.mp4", "-vf", remade, "-b:v", "1200k", folder / "bundled.mp4"
    )


def main(data):
    print("| Work | Time | Beside | Target, at most | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = (
            [data / f"talking/webcam/w0{n}.mp4" for n in (2, 1, 3)] if data else [bundled(folder)]
        )
        source = "-i", paths[0], "-preset", "veryfast"
        small = ffmpeg(*source, "-t", 6, "-vf", "scale=-2:480", folder / "480.mp4")
        large = ffmpeg(*source, "-vf", "scale=-2:1080", folder / "1080.mp4")
        clips = {f"720p ({path.stem})": path for path in sorted(paths)}
        for clip, path in (clips | {"1080p": large, "480p, 6 s": small}).items():
            calls = partial(avbio.check_liveness, path), partial(decode, path)
            row(f"`check_liveness`, {clip}", "Decoding", 1.2 if path == small else 1.0, *calls)
        cold_start(small)
        print("\n| Work | Time | Beside decoding | Peak memory |\n|---|---|---|---|")
        long_file("check_liveness", large, "1080p", 10, folder)
        long_file("sync_offset", paths[0], "720p", 60, folder)
