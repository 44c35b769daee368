"""Rows that time one kernel at each instruction-set level, beside the fastest of its peers."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from timing import seconds_per_call, side_by_side

from avbio import _native

HERE = Path(__file__).resolve().parent
LEVELS = _native.LEVELS[::-1]
FLAGS = {"baseline": "", "avx2": "-mavx2 -mfma", "avx512": "-mavx512f -mfma"}
TIME_PEAK = (
    "import peak, timeit; run = lambda: peak.operations(10**7, 0.5)[0]; "
    "print(run() / min(timeit.repeat(run, number=1)))"
)


@cache
def peak(level):
    """Float32 operations a second."""
    flags = f"-O3 -ffp-contract=fast {FLAGS[level]} -I{HERE.parent / 'csrc'}"
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(HERE / "peak.pyx", folder)
        options = {"cwd": folder, "check": True, "capture_output": True}
        build = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "peak.pyx"]
        subprocess.run(build, env=os.environ | {"CFLAGS": flags}, **options)
        return float(subprocess.run([sys.executable, "-c", TIME_PEAK], **options).stdout)


def header():
    print("Peak:", ", ".join(f"{level} {peak(level) / 1e9:.0f}" for level in LEVELS), "GFLOP/s\n")
    print(f"| Work | Fastest peer | Target | {' | '.join(LEVELS)} | Share of peak |")
    print("|---" * (4 + len(LEVELS)) + "|")


def fastest(peers):
    for call in peers.values():
        call()
    return min(peers, key=lambda name: seconds_per_call(peers[name]))


def row(work, target, ours, peers, check, operations=None):
    """`check` gets our result and each peer's. `operations` counts the additions and
    multiplications that the method itself needs, without exponentials or moving data."""
    name, ratios, shares = fastest(peers), [], []
    for _native.level in LEVELS:
        for call in peers.values() if _native.level == LEVELS[0] else [peers[name]]:
            check(ours(), call())
        theirs, own, ratio = side_by_side(peers[name], ours, 5)
        ratios.append(ratio)
        if operations:
            shares.append(f"{100 * operations / own / peak(_native.level):.0f}%")
    _native.level = LEVELS[0]
    cells = work, f"{name}, {1000 * theirs:,.1f} ms", target, *ratios, ", ".join(shares) or "-"
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
