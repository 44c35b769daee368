"""avbio as a guest in someone else's process. AVBIO_SOAK sets the number of threaded checks."""

import gc
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from clips import DEMO, FPS, RATE, SPEAKER_LEFT, demo_frames, demo_samples, encode, recording
from forking import in_forked_child
from people import EARLY, LATE, photo, video

import avbio
from avbio.media.versions import PLAIN_RESAMPLER

SOAK = int(os.environ.get("AVBIO_SOAK", 48))
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


@posix_only
def test_eight_threads_agree_and_nothing_grows(tmp_path):
    frames, samples = demo_frames()[4 * FPS : 7 * FPS, :, SPEAKER_LEFT:], demo_samples()[4 * RATE :]
    data = encode(frames, samples[: 3 * RATE], container="mp4", audio_codec="aac")
    (tmp_path / "clip").write_bytes(data)
    model, process, sources = avbio.load_model(), psutil.Process(), [tmp_path / "clip", data]

    def outcome(number):
        with pytest.raises(avbio.MediaError):
            avbio.check_liveness(data[:900])
        return avbio.check_liveness(sources[number % 2], model=model)

    def held():
        return process.memory_info().rss, process.num_fds(), process.num_threads()

    expected = outcome(0)
    assert expected
    with ThreadPoolExecutor(8) as pool:

        def run(count):
            assert all(pool.map(lambda n: outcome(n) == expected, range(count)))
            gc.collect()
            return held()

        before, after = run(max(SOAK // 4, 48)), run(SOAK)
    print(f"bytes, files and threads: {before} before {SOAK} checks, and {after} after")
    assert after[0] < before[0] + 60e6
    assert after[1] <= before[1]
    assert after[2] <= before[2]


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_process_gives_the_same_result(method):
    gc.disable()  # so that the child inherits whatever the parent's calls left to collect
    try:
        expected = avbio.check_liveness(DEMO)
        with pytest.raises(avbio.LimitError):
            avbio.check_liveness(DEMO, limits=avbio.Limits(max_faces=1))
        pool = multiprocessing.get_context(method).Pool(1)
    finally:
        gc.enable()
    with pool:
        pool.apply_async(gc.collect).get(30)
        call = pool.apply_async(avbio.check_liveness, [DEMO], {"model": avbio.load_model()})
        assert call.get(60) == expected


def test_results_and_errors_survive_pickle_and_json():
    gallery = avbio.Gallery()
    gallery.enroll("ana", video(EARLY))
    ranking = gallery.identify(video(LATE))
    assert pickle.loads(pickle.dumps(ranking)) == ranking
    for result in (
        avbio.check_liveness(DEMO),
        avbio.sync_offset(DEMO),
        ranking[0],
        *avbio.check_many(DEMO),
    ):
        assert pickle.loads(pickle.dumps(result)) == result
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    assert pickle.loads(pickle.dumps(avbio.UndecidedError("text", "no_face"))).reason == "no_face"


HOST = """
import gc, logging, os, random, signal, sys, warnings
import av, cv2, numpy, onnx, threadpoolctl

def settings():
    return (
        cv2.getNumThreads(), [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
        list(warnings.filters), random.getstate(), str(numpy.random.get_state()), numpy.geterr(),
        dict(os.environ), logging.root.level, list(logging.root.handlers), av.logging.get_level(),
        signal.getsignal(signal.SIGINT), gc.get_threshold(), os.listdir(),
    )

before = settings()
import avbio
assert avbio.check_liveness(sys.argv[1])
avbio.Gallery(experts=sys.argv[2]).enroll("ana", sys.argv[1])
assert [bool(each) for each in avbio.check_many([sys.argv[1], sys.executable])] == [True, False]
assert settings() == before
"""


@pytest.fixture(params=["bundled", "pretrained"])
def experts(request):
    return request.getfixturevalue("pretrained") if request.param == "pretrained" else "bundled"


def test_it_prints_nothing_changes_no_setting_and_leaves_no_file(tmp_path, experts):
    ran = python(HOST, DEMO, experts, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")


QUIET = """
import os, sys, psutil
process, events = psutil.Process(), []
sys.addaudithook(lambda event, _: event.startswith("socket.") and events.append(event))
import av, cv2, numpy, avbio
cv2.setNumThreads(1)
threads, files = process.num_threads(), process.num_fds()
assert avbio.check_liveness(sys.argv[1])
avbio.Gallery(experts=sys.argv[2]).enroll("ana", sys.argv[1])
held = [os.readlink(each.path) for each in os.scandir("/proc/self/fd")]
print(process.num_threads() - threads, process.num_fds() - files, events, str(held).count("socket"))
sys.stdout.flush()
if not os.fork():
    sys.exit()
os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_check_opens_no_socket_writes_no_file_and_leaves_no_thread(tmp_path, experts):
    """ONNX Runtime's telemetry is off in CI, so nothing of this environment is passed on."""
    homes = dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME"], str(tmp_path))
    homes |= {name: os.environ.get(name, "") for name in ("AVBIO_MODELS", "PYTHONPATH")}
    ran = python(QUIET, DEMO, experts, cwd=tmp_path, env=homes, stdin=subprocess.DEVNULL)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "0 0 [] 0\n", "")
    assert not list(tmp_path.iterdir())


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("name", [None, "people.db"])
def test_a_child_can_use_a_gallery_that_another_thread_was_using(tmp_path, name):
    gallery, done = avbio.Gallery(name and tmp_path / name), threading.Event()
    gallery.enroll("ana", photo(10))

    def keep_busy():
        while not done.is_set():
            with gallery._store.reading() as rows:
                rows.people()
                time.sleep(0.01)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(keep_busy)
        try:
            codes = [in_forked_child(lambda: gallery.forget_twins("ana")) for _ in range(5)]
        finally:
            done.set()
    assert codes == [0] * 5


@pytest.mark.skipif(not PLAIN_RESAMPLER, reason="this PyAV's resampler starts idle threads")
@pytest.mark.parametrize("cap", [1, 3])
def test_threads_caps_what_a_call_starts(cap):
    process, counts, done = psutil.Process(), [], threading.Event()

    def watch():
        while not done.wait(0.002):
            counts.append(process.num_threads())

    avbio.check_liveness(DEMO)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(watch)
        before = process.num_threads()
        avbio.check_liveness(DEMO, threads=cap)
        done.set()
    assert max(counts) <= before + (cap if cap > 1 else 0)


def endless():
    """A recording that only a deadline or Ctrl-C can end in time."""
    frames = demo_frames()
    return recording((frames[i % len(frames)] for i in range(7000 * FPS)), demo_samples())


def test_a_deadline_ends_one_call_and_not_the_next():
    gallery = avbio.Gallery()
    gallery.enroll("ana", video(EARLY))
    for call in (avbio.liveness_score, avbio.sync_offset, gallery.identify):
        with pytest.raises(avbio.DeadlineError, match=r"timeout=0\.05"):
            call(endless(), timeout=0.05)
    with pytest.raises(TimeoutError):
        gallery.verify("ana", DEMO, timeout=1e-4)
    assert avbio.check_many(DEMO, timeout=1e-4)[0].reason == "DeadlineError"
    assert avbio.check_liveness(DEMO)


@posix_only
def test_ctrl_c_ends_a_batch_and_its_workers_without_a_traceback(request):
    command = [sys.executable, "-m", "avbio", "check", *[DEMO] * 500, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # In a background job the signal is ignored, and a child would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with subprocess.Popen(command, **pipes) as process:
        process.stdout.readline()
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=30)
    assert (process.returncode, err.strip()) == (130, b"")
    assert len(out.splitlines()) < 100
    psutil.wait_procs(workers, timeout=10)  # loky's resource trackers end with their parent
    assert not any(each.is_running() and each.status() != "zombie" for each in workers)


def test_an_interrupted_check_leaves_no_thread(monkeypatch):
    def interrupt(*arguments):
        time.sleep(0.05)
        raise KeyboardInterrupt

    monkeypatch.setattr("avbio.faces.tracking.estimate_move", interrupt)
    before = psutil.Process().num_threads()
    with pytest.raises(KeyboardInterrupt) as caught:
        avbio.check_liveness(DEMO, threads=4)
    time.sleep(0.05)
    assert caught.traceback  # which holds the frames of the call
    assert psutil.Process().num_threads() <= before


@pytest.mark.parametrize(
    "breakage",
    ["sys.modules['cv2'] = type(sys)('cv2')", "import cv2; cv2.__file__ = sys.executable"],
)
def test_a_replaced_opencv_says_what_to_install(breakage):
    ran = python(f"import sys; {breakage}; from avbio.cli import main; main()", "check", DEMO)
    assert (ran.returncode, len(ran.stderr.splitlines())) == (2, 1)
    assert "pip install opencv-contrib-python-headless" in ran.stderr
