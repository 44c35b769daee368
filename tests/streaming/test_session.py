import gc
import itertools
import threading
import tracemalloc
from functools import cache

import cv2
import numpy as np
import pytest
from clips import DEMO, FPS, RATE, SPEAKER_LEFT, demo_frames, encode, shared
from people import EARLY, LATE, video
from scipy import signal
from servers import PHRASE, ear, streamed, take

import avbio
from avbio.media import Reader
from avbio.phrases.listening import listen_for
from avbio.streaming.stopping import EARLY_LOOKS

STREAMS = {
    "webm": {"container": "webm", "video_codec": "libvpx", "audio_codec": "libopus"},
    "mp4": {"container": "mp4", "audio_codec": "aac"},
}
MUXING = {
    "webm": {"live": "1"},
    "mp4": {"movflags": "empty_moov+default_base_moof", "frag_duration": "500000"},
}


@cache
def recorded(kind):
    frames, samples = take((3.5, 8.5))
    return encode(
        frames,
        signal.resample_poly(samples, 3, 1),
        rate=48_000,
        muxing=MUXING[kind],
        **STREAMS[kind],
    )


def steps(session, frames, samples, start=0):
    """Feeds a frame and its sound at a time."""
    for number, frame in enumerate(frames):
        session.add_frame(frame, start + number / FPS)
        session.add_sound(samples[number * RATE // FPS : (number + 1) * RATE // FPS], RATE)
        yield start + number / FPS


def fed(frames, samples, **options):
    session = avbio.LivenessSession(**options)
    list(steps(session, frames, samples))
    return session


def test_a_live_speaker_is_decided_early_and_the_result_says_so():
    session, progress = avbio.LivenessSession(), []
    feeding = steps(session, *take(LATE))
    while (result := session.result) is None:
        seconds = next(feeding)
        progress.append(session.progress)
    assert (result.verdict, session.hint, progress[0], progress[-1]) == ("live", None, 0, 1)
    assert progress == sorted(progress)
    assert seconds - 0.2 < result.span[1] <= seconds < 3.5
    assert f"from 0.0 to {result.span[1]:.1f} s" in result.message
    assert result.threshold > avbio.check_liveness(DEMO).threshold
    session.add_frame(np.zeros((9, 9), np.uint8), 99)
    assert session.finish() is result


def test_the_looks_together_spend_no_more_than_the_rate(monkeypatch):
    shares, judge = [], avbio.LivenessModel.judge

    def noted(model, seen, *others):
        shares.append(seen.rate_share)
        return judge(model, seen, *others)

    monkeypatch.setattr(avbio.LivenessModel, "judge", noted)
    session = fed(*take((0, 8.5), tail=5, direction=-1))
    assert session.result.verdict == "spoof"
    assert len(shares) > len(EARLY_LOOKS) / 2
    assert sum(shares) == pytest.approx(1)


def test_the_order_of_frames_and_sound_makes_no_difference():
    frames, samples = take(LATE)
    results = [fed(frames, samples).finish()]
    for sound_first in (True, False):
        session = avbio.LivenessSession()
        session.add_sound(samples if sound_first else [], RATE)
        for number, frame in enumerate(frames):
            session.add_frame(frame, number / FPS)
        session.add_sound([] if sound_first else samples, RATE)
        results.append(session.finish())
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("kind", STREAMS)
def test_chunks_may_be_cut_at_any_byte(kind):
    data, rng, results = recorded(kind), np.random.default_rng(0), []
    for cuts in ([], range(1, 3000), np.sort(rng.integers(len(data), size=300))):
        session = avbio.LivenessSession()
        for start, end in itertools.pairwise([0, *cuts, len(data)]):
            session.add_bytes(data[start:end])
        results.append(session.result)
    assert results[0].verdict == "live"
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("kind", STREAMS)
def test_a_stream_that_is_cut_or_corrupt_gives_a_result_or_an_error_and_leaves_no_thread(kind):
    rng, before = np.random.default_rng(1), threading.active_count()
    for _ in range(8):
        data = np.frombuffer(recorded(kind), np.uint8)[: rng.integers(9, 60_000)].copy()
        data[rng.integers(len(data), size=5)] = rng.integers(256)
        session = avbio.LivenessSession()
        try:
            session.add_bytes(data.tobytes())
            assert session.finish().message
        except (avbio.MediaError, avbio.LimitError):
            with pytest.raises(avbio.AvbioError):
                session.finish()
    avbio.LivenessSession().add_bytes(recorded(kind)[:5000])  # and is abandoned
    gc.collect()
    for thread in threading.enumerate()[before:]:
        thread.join(10)
    assert threading.active_count() <= before


def test_input_that_is_no_stream_gets_its_cause():
    def ended(*calls):
        session = avbio.LivenessSession()
        for name, *arguments in calls:
            getattr(session, f"add_{name}")(*arguments)
        session.finish()

    frame = demo_frames()[0]
    for calls, cause in (
        ([("bytes", recorded("webm")[5000:])], "from its first"),
        ([("bytes", encode(*take(EARLY), container="mp4", audio_codec="aac"))], "fragmented"),
        ([("bytes", encode(take(EARLY)[0]))], "no sound track"),
        ([("bytes", "text")], "must be bytes"),
        ([("frame", frame, 0), ("bytes", b"x")], "not both"),
        ([("frame", frame, 1.8e9)], "first sample"),
        ([("frame", frame, np.nan)], "finite"),
        ([("frame", frame / 255, 0)], "uint8"),
        ([("sound", [0.1], 10)], "sample_rate"),
    ):
        with pytest.raises(avbio.AvbioError, match=cause):
            ended(*calls)
    assert avbio.LivenessSession().finish().verdict == "undecided"


def speaker(frames):
    return frames[:, :120, SPEAKER_LEFT:280]


@pytest.mark.parametrize(
    ("reason", "picture", "sound"),
    [
        (None, lambda f: f, 1),
        ("no_face", lambda f: np.full_like(f, 128), 1),
        ("too_dark", lambda f: f // 6, 1),
        ("too_close", lambda f: f[:, 34:72, 36:84], 1),
        ("no_sound", lambda f: f, 0),
        ("speak_up", lambda f: f, 1e-3),
    ],
)
def test_the_hint_names_what_to_change(reason, picture, sound):
    frames, samples = take((4.5, 6.25))
    larger = [cv2.resize(each, None, fx=3, fy=3) for each in picture(speaker(frames))]
    hint = fed(larger, samples * sound).hint
    assert (hint and hint.reason) == reason


def test_someone_who_follows_the_hint_starts_afresh():
    frames, samples = take(LATE)
    session = fed(np.zeros_like(frames), samples)
    assert (session.result, session.hint.reason) == (None, "too_dark")
    list(steps(session, *take((0, 8.5)), start=4))
    assert session.result.verdict == "live"
    assert session.result.span[0] > 2
    assert fed(np.zeros_like(frames), samples).finish().reason == "no_face"


@pytest.mark.parametrize("has_sound", [True, False])
def test_memory_stops_growing_while_it_waits(has_sound, monkeypatch):
    monkeypatch.setattr("avbio.streaming.take._KEPT_SECONDS", 15)
    session, frame, sizes = avbio.LivenessSession(), speaker(demo_frames())[50], []
    tracemalloc.start()
    for number in range(90 * 4):
        session.add_frame(frame, number / 4)
        session.add_sound(np.full(RATE // 4 * has_sound, 1e-4), RATE)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert session.result is None
    assert max(sizes[240:]) < 1.1 * max(sizes[:120])


def test_a_phrase_is_waited_for_and_judged_as_in_a_file():
    options = {"phrase": PHRASE, "recogniser": ear}
    session = fed(*take(LATE, tail=1), **options)
    whole = avbio.check_liveness(streamed(LATE, 1), **options)
    assert (session.result.verdict, session.result.threshold) == ("live", whole.threshold)
    unsaid = {"phrase": PHRASE}
    assert fed(*take(LATE, tail=2), **unsaid).result is None
    assert fed(*take(LATE, tail=5), **unsaid).result.reason == "wrong_phrase"


def test_a_reader_is_not_cut_off_before_the_last_digit():
    with Reader(shared("words/test/an4-fcaw/cen7.opus")) as reader:
        samples = reader.sound().samples
    said, longer = (listen_for(each, None) for each in ("6558740", "65587401"))
    assert longer.find(samples)
    assert (said.is_complete(samples), longer.is_complete(samples)) == (True, False)


def test_a_gallery_signs_up_and_logs_in_through_sessions():
    gallery = avbio.Gallery(recogniser=lambda samples: gallery.said * bool(ear(samples)))

    def answered(span):
        gallery.said = gallery.challenge("ana")
        session = gallery.session(gallery.said)
        session.add_bytes(streamed(span, 1))
        assert session.is_done
        return session

    gallery.enroll("ana", answered(EARLY))
    assert gallery.verify("ana", used := answered(LATE))
    assert gallery.verify("ana", used).reason == "phrase_spent"
    assert gallery.verify("ana", answered(LATE)).reason == "replay"
    with pytest.raises(avbio.InputError, match="liveness model"):
        gallery.identify(avbio.LivenessSession(model="default-0.2"))


def test_a_gallery_judges_a_session_at_the_share_of_its_look():
    gallery, session = avbio.Gallery(), fed(*take(LATE))
    gallery.enroll("ana", video(EARLY))
    assert gallery.identify(session)[0].liveness.threshold == session.result.threshold


def test_a_gallerys_own_session_hears_out_a_speaker_without_a_phrase():
    session = avbio.Gallery().session()
    list(steps(session, *take(LATE, tail=3)))
    assert session.result is None
    list(steps(session, *take((8.25, 8.25 + 1 / FPS), tail=2), start=7))
    assert session.finish().span[1] > 7
