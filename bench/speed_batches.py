"""600 clips on one core, on avbio's processes, and on a local Dask cluster."""

import os
import time

from distributed import Client, LocalCluster

import avbio

CLIPS = 600


def timed(paths, **options):
    start = time.perf_counter()
    return avbio.check_many(paths, **options), time.perf_counter() - start


def on_one_core(paths):
    cores, threads = os.sched_getaffinity(0), os.listdir("/proc/self/task")
    for thread in threads:
        os.sched_setaffinity(int(thread), [min(cores)])
    try:
        return timed(paths, workers=1)
    finally:
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), cores)


def on_dask(paths):
    """The workers' first imports are counted, as the start of avbio's own processes is."""
    size = {"n_workers": len(os.sched_getaffinity(0)), "threads_per_worker": 1}
    with LocalCluster(**size, host="127.0.0.1", dashboard_address=None) as own, Client(own) as dask:
        return timed(paths, executor=dask)


def main(data):
    """The three take turns, half of the clips at a time, so that a busy minute slows all."""
    paths = sorted((data / "talking/open").glob("*/*/*"))[:CLIPS]
    ways = {"One core": on_one_core, "A process a core": timed, "A Dask worker a core": on_dask}
    turns = [[run(paths[first::2]) for run in ways.values()] for first in range(2)]
    print(f"| {len(paths)} clips | Time | Throughput | Equal results |\n|---|---|---|---|")
    for place, name in enumerate(ways):
        serial, seconds = (sum(turn[way][1] for turn in turns) for way in (0, place))
        equal = sum(
            a == b for turn in turns for a, b in zip(turn[0][0], turn[place][0], strict=True)
        )
        print(f"| {name} | {seconds:.1f} s | {serial / seconds:.2f} | {equal} |")
