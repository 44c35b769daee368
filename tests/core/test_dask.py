import os
import signal

import numpy as np
import pytest
from clips import DEMO, FPS, RATE, demo_frames, demo_samples, encode
from distributed import Client, LocalCluster

import avbio

# Dask leaves some of a killed worker's sockets to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
        ) as c,
        Client(c, set_as_default=False) as client,
    ):
        yield client


def kill_a_worker(client):
    client.wait_for_workers(2, timeout=60)
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)


def test_scoring_outlives_a_killed_worker(client, cli):
    def progress(stage, done, total):
        if done == 2:
            kill_a_worker(client)

    files = [DEMO] * 12 + ["absent"]
    checked = avbio.check_many(files, executor=client, progress=progress)
    assert checked == avbio.check_many(files, workers=1)
    ran = cli("check", DEMO, "--json", "--scheduler", client.scheduler.address)
    assert ran.rows[0]["score"] == checked[0].score


def test_baum_welch_gives_the_same_model_though_a_worker_is_killed(client):
    rng, iterations = np.random.default_rng(0), []
    recordings = [list(rng.normal(size=(2, 9000, 2)).cumsum(axis=1) % 3) for _ in range(6)]

    def on_iteration(score):
        iterations.append(score)
        if len(iterations) == 2:
            kill_a_worker(client)

    here, there = (avbio.CoupledHMM((3, 2), 2, n_iterations=5) for _ in range(2))
    there.fit(recordings, executor=client, on_iteration=on_iteration)
    assert there.to_bytes() == here.fit(recordings).to_bytes()
    assert (there.score_many(recordings, executor=client) == here.score_many(recordings)).all()


def test_training_reads_its_clips_on_the_cluster(client, cli, tmp_path):
    (tmp_path / "clips").mkdir()
    for start in range(4):
        frames, samples = demo_frames()[start * FPS :], demo_samples()[start * RATE :]
        (tmp_path / f"clips/{start}.mkv").write_bytes(encode(frames[:30], samples[: 3 * RATE]))
    options = "--kind", "classic", "-o", tmp_path / "model", "--scheduler", client.scheduler.address
    assert cli("train", tmp_path / "clips", *options).code == 0
    here = avbio.train_liveness(tmp_path / "clips", "classic")
    assert avbio.load_model(tmp_path / "model").name == here.name


def test_a_client_that_is_closed_in_mid_run_is_a_worker_error(client):
    own = Client(client.scheduler.address, set_as_default=False)
    with own, pytest.raises(avbio.WorkerError):
        avbio.check_many([DEMO] * 9, executor=own, progress=lambda _, n, __: n and own.close())
