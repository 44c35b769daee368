"""Sessions against whole files, on the trials that liveness_trials.py or selfie_trials.py wrote.

python bench/sessions.py build/trials/webcam-6s
"""

import argparse
from collections import defaultdict
from pathlib import Path

import av
import numpy as np

import avbio
from avbio.core.parallel.processes import ProcessPool


def both_ways(path):
    """Whether the file is live, whether its session is, and when that was decided."""
    session, now = avbio.LivenessSession(), 0
    with av.open(str(path)) as container:
        for frame in container.decode(video=0, audio=0):
            now = max(now, frame.time)
            if isinstance(frame, av.VideoFrame):
                session.add_frame(frame.to_ndarray(format="rgb24"), frame.time)
            else:
                session.add_sound(frame.to_ndarray().T, frame.sample_rate)
            if session.result is not None:
                break
    return bool(avbio.check_liveness(path, threads=1)), bool(session.finish()), now


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("kinds", nargs="*", help="by default all of its folders")
    arguments, pool, rows = parser.parse_args(), ProcessPool(2), defaultdict(list)
    for path in sorted(arguments.folder.glob("*/*.mp4")):
        if path.parent.name in (arguments.kinds or [path.parent.name]):
            rows[path.parent.name].append(pool.submit(both_ways, path))
    print("| Kind | Trials | Live as a file | Live in a session | By 2.5 s | Median seconds |")
    print("|---" * 6 + "|")
    for kind, futures in rows.items():
        file, live, seconds = np.array([each.result() for each in futures]).T
        median = f"{np.median(seconds[live > 0]):.1f}" if live.any() else ""
        counts = len(file), file.sum(), live.sum(), (live * (seconds <= 2.5)).sum()
        print(f"| {kind} |", " | ".join(str(int(each)) for each in counts), f"| {median} |")
    pool.close()
