"""Time avbio beside its peers, after checking that both sides give the same numbers.

    pip install ".[test]" -r bench/requirements.txt
    python bench/speed.py [--data ../shared/data] [SECTION...]

Without recordings it runs the sections that need none, and times whole jobs on the bundled clip.

Kernels run on one core, and so do their peers. Whole jobs get every core, on both sides.
"""

import argparse
import os
import platform
import sys
from pathlib import Path

# These hold OpenBLAS to one kernel, which would slow the peers. It reads them when it loads.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)

SECTIONS = {
    "jobs": "speed_jobs",
    "logins": "speed_logins",
    "sessions": "speed_sessions",
    "comparisons": "speed_comparisons",
    "galleries": "speed_galleries",
    "service": "speed_service",
    "hmm": "speed_hmm",
    "mixtures": "speed_mixtures",
    "features": "speed_features",
    "sizes": "speed_sizes",
    "batches": "speed_batches",
}
WITHOUT_DATA = ("jobs", "hmm", "mixtures", "sizes")


def run(section, data):
    if section not in ("jobs", "logins", "comparisons", "galleries", "service", "batches"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # before any pool is sized
    from threadpoolctl import threadpool_info

    module = __import__(SECTIONS[section])
    pools = {
        f"{pool['internal_api']} {pool.get('architecture', '')} x{pool['num_threads']}"
        for pool in threadpool_info()
    }
    print(f"\n## {section}: Python {platform.python_version()}; {', '.join(sorted(pools))}\n")
    module.main(data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    options = parser.parse_args()
    sections = options.sections or list(SECTIONS if options.data else WITHOUT_DATA)
    if not options.data and not set(sections) <= set(WITHOUT_DATA):
        parser.error(f"only {', '.join(WITHOUT_DATA)} run without --data")
    if len(sections) == 1:
        run(sections[0], options.data)
    else:  # each in a process of its own, so that no peer's threads outlive its section
        import subprocess

        for section in sections:
            data = ["--data", options.data] if options.data else []
            subprocess.run([sys.executable, __file__, *data, section], check=True)
