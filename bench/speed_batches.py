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


def main(data):
    paths, cores = sorted((data / "talking/open").glob("*/*/*"))[:CLIPS], os.sched_getaffinity(0)
    runs = {"One core": on_one_core(paths), f"{len(cores)} processes": timed(paths)}
    size = {"n_workers": len(cores), "threads_per_worker": 1}
    with LocalCluster(**size, host="127.0.0.1", dashboard_address=None) as own, Client(own) as dask:
        runs[f"Dask, {len(cores)} workers"] = timed(paths, executor=dask)
    expected, serial = runs["One core"]
    print(f"| {len(paths)} clips | Time | Throughput | Equal results |\n|---|---|---|---|")
    for name, (results, seconds) in runs.items():
        equal = sum(a == b for a, b in zip(results, expected, strict=True))
        print(f"| {name} | {seconds:.1f} s | {serial / seconds:.2f} | {equal} |")
