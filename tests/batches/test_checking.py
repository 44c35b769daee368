import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import psutil
import pytest
from clips import DEMO, FPS, RATE, demo_frames, demo_samples, encode

import avbio

NAMES = ["=1+1.mkv", "b\nc.mkv", "deep/é;.mkv", "x.mkv", "y.mkv", "z.mp4"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "deep").mkdir()
    for number, name in enumerate(NAMES[:-1]):
        sound = demo_samples()[(4 - number % 2 * 3) * RATE :][: 3 * RATE]
        (tmp_path / name).write_bytes(encode(demo_frames()[4 * FPS : 7 * FPS], sound))
    for name in ("z.mp4", ".hidden", "notes.txt"):
        (tmp_path / name).write_text("text")
    return "."


def test_every_way_of_running_gives_the_same_results(folder):
    serial = avbio.check_many(folder, workers=1)
    assert [(each.file, each.verdict) for each in serial] == list(
        zip(NAMES, ["live", "spoof", "live", "spoof", "live", "error"], strict=True)
    )
    assert [bool(each) for each in serial] == [True, False, True, False, True, False]
    assert serial[0].score == avbio.liveness_score(NAMES[0])
    assert serial[-1].message.startswith("z.mp4 is not a video")
    assert avbio.check_many(folder, workers=2, model=avbio.load_model()) == serial
    for pool in (ThreadPoolExecutor(2), ProcessPoolExecutor(2, get_context("spawn"))):
        with pool:
            assert avbio.check_many(folder, executor=pool) == serial


def test_recordings_in_memory_and_whole_results():
    with open(DEMO, "rb") as file:
        checked = avbio.check_many([DEMO.read_bytes(), file], details=True, workers=1)
    assert [(each.file, each.result) for each in checked] == [
        (name, avbio.check_liveness(DEMO)) for name in ("#0", "#1")
    ]


def test_a_pipe_among_the_files_is_read():
    command = [sys.executable, "-m", "avbio", "check", "/dev/stdin", DEMO]
    ran = subprocess.run(command, input=DEMO.read_bytes(), capture_output=True, timeout=60)
    assert (ran.returncode, ran.stdout.count(b": live")) == (0, 2)


def test_a_slow_file_holds_back_no_line_of_the_others(folder):
    class FirstIsSlow(ThreadPoolExecutor):
        def submit(self, call, job, entry):
            wait = 30 if entry.name == NAMES[0] else 0
            return super().submit(lambda: (others_done.wait(wait), call(job, entry))[1])

    others_done = threading.Event()
    with FirstIsSlow(2) as pool:
        checked = avbio.check_many(
            NAMES[:3],
            executor=pool,
            output="out.jsonl",
            progress=lambda _, done, __: done == 2 and others_done.set(),
        )
    with open("out.jsonl") as lines:
        assert [json.loads(line)["file"] for line in lines] == [*NAMES[1:3], NAMES[0]]
    assert [each.file for each in checked] == NAMES[:3]


@pytest.mark.parametrize("wrong", [{"workers": 0}, {"limits": 3}, {"phrase": ""}, {"executor": 1}])
def test_a_wrong_setting_raises_before_the_output_is_replaced(tmp_path, wrong):
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(avbio.InputError):
        avbio.check_many(DEMO, output=tmp_path / "out.csv", overwrite=True, **wrong)
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_a_worker_that_dies_costs_one_file(folder):
    def workers():
        return [each for each in psutil.Process().children() if "Loky" in str(each.cmdline())]

    def kill_one(stage, done, total):
        if done == 1:
            workers()[0].send_signal(signal.SIGKILL)

    checked = avbio.check_many(NAMES[:5] * 3, workers=2, progress=kill_one)
    lost = [each for each in checked if each.verdict == "error"]
    assert (len(checked), [each.reason for each in lost]) == (15, ["WorkerError"])
    assert not workers()


@pytest.mark.parametrize("output", ["out.jsonl", "out.CSV"])
def test_an_interrupted_batch_goes_on_where_it_stopped(folder, output, monkeypatch):
    def interrupt(stage, done, total):
        if done == 4:
            raise KeyboardInterrupt

    whole = avbio.check_many(folder, workers=1)
    with pytest.raises(KeyboardInterrupt):
        avbio.check_many(folder, output=output, workers=1, progress=interrupt)
    os.truncate(output, os.path.getsize(output) - 9)  # the fourth line is torn
    os.utime(NAMES[0], (0, 0))
    with pytest.raises(avbio.FileAccessError, match="--resume"):
        avbio.check_many(folder, output=output)
    with pytest.raises(avbio.InputError, match="other settings"):
        avbio.check_many(folder, output=output, resume=True, false_accept_rate=0.1)
    redone = []

    def counted(source, **options):
        redone.append(os.path.basename(source))
        return avbio.check_liveness(source, **options)

    monkeypatch.setattr("avbio.batches.checking.check_liveness", counted)
    assert avbio.check_many(folder, output=output, resume=True, workers=1) == whole
    assert redone == [NAMES[0], *NAMES[3:]]
    os.utime(NAMES[0], (1, 1))
    avbio.check_many(os.getcwd(), output=output, resume=True, workers=1)
    assert redone[4:] == [NAMES[0], NAMES[5]]
    with open(output, newline="", encoding="utf-8") as file:
        assert len(list(csv.DictReader(file) if "CSV" in output else file)) == len(NAMES)


@pytest.mark.parametrize("text", ["a,b\n1,2\n", '{"mine": 1}\n', "one line"])
@pytest.mark.parametrize("name", ["mine.csv", "mine.jsonl"])
def test_resuming_never_rewrites_someone_elses_file(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(avbio.InputError, match="cannot be resumed"):
        avbio.check_many(DEMO, output=tmp_path / name, resume=True)
    assert (tmp_path / name).read_text() == text


def test_the_command_streams_csv_in_which_names_stay_text(folder, cli):
    ran = cli("check", folder, "--csv")
    rows = list(csv.DictReader(ran.out.splitlines(keepends=True)))
    assert (ran.code, [row["file"] for row in rows]) == (2, ["'=1+1.mkv", *NAMES[1:]])
    assert float(rows[1]["score"]) < 0
    ran = cli("check", *NAMES[:2], "-o", "out.jsonl", "--threads", 1)
    assert (ran.code, ran.out) == (1, "Wrote out.jsonl: 1 live, 1 spoof\n")


def rows_of(output):
    with open(output) as lines:
        return sorted((row["file"], row["verdict"]) for row in map(json.loads, lines))


def test_a_moved_folder_with_a_replaced_file_has_one_row_for_each(folder):
    os.mkdir("old")
    for name in ("x.mkv", "y.mkv"):
        shutil.copy(name, "old")
    avbio.check_many("old", output="out.jsonl", workers=1)
    os.rename("old", "new")
    shutil.copy("x.mkv", "new/y.mkv")
    checked = avbio.check_many("new", output="out.jsonl", resume=True, workers=1, details=True)
    assert rows_of("out.jsonl") == [("new/x.mkv", "spoof"), ("new/y.mkv", "spoof")]
    assert [each.result is None for each in checked] == [True, False]


def test_a_new_link_to_a_finished_file_gets_a_row(folder):
    avbio.check_many("y.mkv", output="out.jsonl")
    os.symlink("y.mkv", "link.mkv")
    avbio.check_many(["y.mkv", "link.mkv"], output="out.jsonl", resume=True)
    assert rows_of("out.jsonl") == [("link.mkv", "live"), ("y.mkv", "live")]


def test_changed_limits_are_applied_on_resuming(folder):
    avbio.check_many("y.mkv", output="out.jsonl")
    avbio.check_many("y.mkv", output="out.jsonl", resume=True, limits=avbio.Limits(max_seconds=1))
    assert rows_of("out.jsonl") == [("y.mkv", "error")]


def test_a_second_run_on_one_output_is_refused(folder):
    def run_another(stage, done, total):
        with pytest.raises(avbio.FileAccessError, match="another run"):
            avbio.check_many("y.mkv", output="out.jsonl", resume=True)

    avbio.check_many("y.mkv", output="out.jsonl", resume=True, progress=run_another)
    assert rows_of("out.jsonl") == [("y.mkv", "live")]
