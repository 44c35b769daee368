"""Time check_liveness beside a bare PyAV decode of the same file, and the command's cold start.

python bench/job_speed.py VIDEO...
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import av
from timing import side_by_side

import avbio


def decode(path):
    with av.open(path) as container:
        video = container.streams.video[0]
        video.thread_type = "AUTO"
        for _ in container.decode(video, container.streams.audio[0]):
            pass
        return f"{video.height}p, {container.duration / av.time_base:.0f} s"


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], capture_output=True)


def row(name, ours, theirs):
    first, second, ratio = side_by_side(ours, theirs, 5)
    print(f"| {name} | {1000 * first:.0f} ms | {1000 * second:.0f} ms | {ratio} |", flush=True)


if __name__ == "__main__":
    print("| Work | avbio | Beside | Ratio |\n|---|---|---|---|")
    for path in sys.argv[1:]:
        name = f"`check_liveness`, {Path(path).stem} ({decode(path)}), beside decoding"
        row(name, partial(avbio.check_liveness, path), partial(decode, path))
    row(
        "`avbio --version`, beside importing NumPy, PyAV and OpenCV",
        python("-m", "avbio", "--version"),
        python("-c", "import numpy, av, cv2"),
    )
