import io
import socket
from fractions import Fraction

import numpy as np
import pytest
from clips import (
    DEMO,
    FPS,
    RATE,
    click_after_flash,
    demo_frames,
    demo_samples,
    encode,
    flash_and_click,
    read,
    with_rotation,
)
from numpy.testing import assert_allclose, assert_array_equal

import avbio
from avbio.media import Reader


@pytest.mark.parametrize(
    ("picture_start", "sound_start"), [(0, 0), (0.5, 0), (0, 0.7), (3600, 3600.2)]
)
def test_timestamps_put_picture_and_sound_on_one_clock(picture_start, sound_start):
    frames, samples = flash_and_click(1 + picture_start - sound_start, 44_100)
    times = picture_start + np.arange(len(frames)) / FPS
    data = encode(frames, samples, times=times, sound_start=sound_start, rate=44_100)
    assert click_after_flash(data) == pytest.approx(0, abs=0.002)


@pytest.mark.parametrize(
    ("container", "audio_codec"), [("mp4", "aac"), ("mpegts", "aac"), ("matroska", "libopus")]
)
def test_codec_delay_does_not_move_the_sound(container, audio_codec):
    data = encode(
        *flash_and_click(1, 48_000), rate=48_000, container=container, audio_codec=audio_codec
    )
    assert click_after_flash(data) == pytest.approx(0, abs=0.008)


def test_a_variable_frame_rate_keeps_each_frames_time():
    frames, samples = flash_and_click(1)
    times = np.r_[0, np.random.default_rng(0).uniform(0.02, 0.2, len(frames) - 1).cumsum()]
    assert_allclose(read(encode(frames, samples, times=times))[0], times, atol=1e-3)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotation_is_applied(turns):
    frames, samples = demo_frames()[:3], demo_samples()[:RATE]
    upright = read(encode(frames, samples))[1]
    stored = encode(np.rot90(frames, turns, (1, 2)), samples, container="mp4", audio_codec="aac")
    assert np.abs(read(with_rotation(stored, turns))[1] - upright.astype(int)).mean() < 3


def test_pixels_are_made_square_and_deep_colour_is_read():
    frames, samples = flash_and_click(1)
    data = encode(frames, samples, container="mp4", audio_codec="aac", aspect=Fraction(2))
    assert read(data)[1].shape[1:] == (32, 96)
    assert click_after_flash(encode(frames, samples, pixels="yuv420p10le")) == pytest.approx(
        0, abs=0.002
    )


@pytest.mark.parametrize("gains", [(1, 1), (0, 1), (1, -1)])
def test_any_stereo_balance_keeps_the_sound(gains):
    samples = demo_samples()[:RATE]
    with Reader(encode(samples=np.outer(samples, gains))) as reader:
        assert np.corrcoef(reader.sound().samples, samples)[0, 1] > 0.999


def test_every_form_of_input_reads_alike():
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    data = DEMO.read_bytes()
    file = io.BytesIO(b"header" + data)
    file.seek(6)
    for source in (str(DEMO), data, bytearray(data), file, file, Pipe(data)):
        for got, expected in zip(read(source), read(DEMO), strict=True):
            assert_array_equal(got, expected)


def test_a_separate_soundtrack_replaces_the_recordings_own():
    frames, samples = flash_and_click(1)
    dub = encode(samples=flash_and_click(1.25)[1], container="wav")
    assert click_after_flash(encode(frames, samples), audio=dub) == pytest.approx(0.25, abs=0.002)


def test_a_file_that_was_cut_short_gives_what_is_there():
    data = encode(demo_frames(), demo_samples())
    times, _, samples = read(data[: len(data) // 2])
    assert 2 < times[-1] < 7
    assert len(samples) / RATE == pytest.approx(times[-1], abs=0.2)


def test_unreadable_input_names_the_cause(tmp_path):
    frames, samples = flash_and_click(1)
    for source, error, message in [
        (tmp_path / "absent.mp4", FileNotFoundError, "no such file"),
        (tmp_path, OSError, "is a folder"),
        (b"", avbio.MediaError, "empty"),
        (b"plain text" * 100, avbio.MediaError, "not a video"),
        (encode(frames), avbio.MediaError, "no sound track"),
        (encode(samples=samples), avbio.MediaError, "no picture"),
        (io.StringIO("text"), avbio.InputError, "binary mode"),
        (17, avbio.InputError, "must be a path"),
    ]:
        with pytest.raises(error, match=message) as caught:
            read(source)
        assert isinstance(caught.value, avbio.AvbioError)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"frames": np.zeros((2, 8, 8))}, "uint8"),
        ({"frames": np.zeros((2, 3, 8, 8), np.uint8)}, "height, width"),
        ({"frame_rate": None}, "frame_rate or frame_times"),
        ({"frame_rate": None, "frame_times": [0.0]}, "more frames"),
        ({"frame_rate": -1}, "positive"),
        ({"samples": np.zeros((2, 900))}, "channels"),
        ({"samples": np.full(9, 3000.0)}, "from -1 to 1"),
        ({"samples": np.full(9, np.nan)}, "NaN"),
        ({"sample_rate": None}, "sample_rate"),
    ],
)
def test_wrong_arrays_name_the_cause(change, message):
    good = {
        "frames": np.zeros((2, 8, 8), np.uint8),
        "frame_rate": 25,
        "samples": np.zeros(900),
        "sample_rate": RATE,
    }
    with pytest.raises(avbio.InputError, match=message):
        read(avbio.Recording(**good | change))


@pytest.mark.parametrize("limit", [{"max_seconds": 1}, {"max_pixels": 1000}, {"max_frame_rate": 4}])
def test_limits_refuse_by_name(limit):
    with pytest.raises(avbio.LimitError, match=next(iter(limit))):
        read(encode(*flash_and_click(1)), limits=avbio.Limits(**limit))


def test_a_playlist_in_disguise_opens_nothing_else(tmp_path):
    (tmp_path / "other.mp4").write_bytes(DEMO.read_bytes())
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{address}\n#EXT-X-ENDLIST\n"
        for name, text in (
            ("a.m3u8", playlist),
            ("b.mp4", "ffconcat version 1.0\nfile other.mp4\n"),
        ):
            (tmp_path / name).write_text(text)
            with pytest.raises(avbio.MediaError):
                read(tmp_path / name)
        with pytest.raises(avbio.FileAccessError):
            read(address)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".mov", ".wav", ".flac"])
@pytest.mark.parametrize("offset", [0.3, -0.3])
def test_writing_removes_an_offset(suffix, offset, tmp_path):
    source = encode(
        *flash_and_click(1 + offset, 48_000), rate=48_000, container="mp4", audio_codec="aac"
    )
    target = tmp_path / f"synced{suffix}"
    avbio.write_synced(source, target, offset)
    if suffix in (".wav", ".flac"):
        assert click_after_flash(source, audio=target) == pytest.approx(0, abs=0.002)
    else:
        assert click_after_flash(target) == pytest.approx(0, abs=0.002)
        assert_array_equal(read(target)[1], read(source)[1])


def test_writing_keeps_rotation_and_takes_a_separate_soundtrack(tmp_path):
    frames, samples = flash_and_click(1.2)
    source = with_rotation(encode(frames, container="mp4"), 1)
    avbio.write_synced(source, tmp_path / "out.mov", 0.2, encode(samples=samples, container="wav"))
    assert read(tmp_path / "out.mov")[1].shape[1:] == (48, 32)
    assert click_after_flash(tmp_path / "out.mov") == pytest.approx(0, abs=0.002)


def test_a_failed_write_leaves_no_file(tmp_path):
    with pytest.raises(avbio.MediaError, match="cannot hold"):
        avbio.write_synced(DEMO, tmp_path / "out.webm", 0.1)
    assert not list(tmp_path.iterdir())


def test_wrong_arguments_are_avbio_errors(tmp_path):
    with open(tmp_path / "written", "wb") as file:
        for call in (
            lambda: avbio.write_synced(DEMO, tmp_path / "out.mp4", None),
            lambda: avbio.Limits(max_seconds=None),
            lambda: read(DEMO, limits={"max_seconds": 1}),
            lambda: read(DEMO, audio=avbio.Recording(samples=[[0.1], []], sample_rate=RATE)),
            lambda: read(DEMO, audio=avbio.Recording(samples=[0.1], sample_rate=10**10)),
            lambda: read(file),
        ):
            with pytest.raises(avbio.InputError):
                call()


def test_tags_that_are_not_utf_8_do_not_matter():
    data = encode(*flash_and_click(1), container="mp4", audio_codec="aac")
    assert b"SoundHandler" in data
    assert_array_equal(read(data.replace(b"SoundHandler", b"S\xf6undHandler"))[2], read(data)[2])
