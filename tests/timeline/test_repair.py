import io
import itertools
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
from clips import DEMO, FPS, demo_frames, encode, read
from people import photo

import avbio
from avbio.liveness.result import Evidence
from avbio.timeline.pieces import Piece

RATE = 48_000
PITCHES = np.array([440, 1000, 3100, 60, 9000, 19_000])  # one for each of six channels


def path_of(*pieces):
    own = tuple(Piece(*each) for each in pieces)
    return avbio.SyncResult(None, 0, "changing", "", None, Evidence(), pieces=own)


def tones(times, pitches=PITCHES):
    return 0.5 * np.sin(2 * np.pi * times[:, None] * pitches)


def rewritten(samples, path, tmp_path):
    soundfile.write(file := io.BytesIO(), samples, RATE, "FLOAT", format="WAV")
    file.seek(0)
    avbio.write_synced(file, tmp_path / "out.wav", path)
    return soundfile.read(tmp_path / "out.wav", always_2d=True)[0]


@pytest.mark.parametrize("drift", [1 / 24, -0.001])
def test_a_drift_is_resampled_to_the_last_bits_in_every_channel(drift, tmp_path):
    times = np.arange(3 * RATE) / RATE
    found = rewritten(tones((times - 0.25) / (1 + drift)), path_of((0, 3, 0.25, drift)), tmp_path)
    assert len(found) == pytest.approx(2.75 * RATE / (1 + drift), abs=2)
    error = (found - tones(times[: len(found)]))[RATE // 10 : -RATE // 10]
    assert (np.abs(error) < 1e-6 + np.pi * PITCHES * 2e-9).all()  # -120 dB, and 2 ns of timing


@pytest.mark.parametrize("step", [0.3011, -0.3011])
def test_a_step_leaves_all_else_exact_and_makes_no_click(step, tmp_path):
    samples = tones(np.arange(3 * RATE) / RATE, [211]).astype("f4")
    found, shift = (
        rewritten(samples, path_of((0, 1, 0), (1, 3, step)), tmp_path),
        round(step * RATE),
    )
    assert len(found) == len(samples) - shift
    np.testing.assert_array_equal(found[: RATE - 400], samples[: RATE - 400])
    np.testing.assert_array_equal(found[-RATE:], samples[-RATE:])
    assert np.abs(np.diff(found[:, 0])).max() < 1.05 * np.abs(np.diff(samples[:, 0])).max()
    assert step > 0 or not found[RATE : RATE - shift].any()


def programme(kind, codec):
    """Picture, two soundtracks, subtitles and chapters."""
    picture = encode(np.random.default_rng(0).integers(255, size=(4 * FPS, 32, 32, 3), dtype="u1"))
    text = b"1\n00:00:01,000 --> 00:00:02,000\nHello\n\n"
    with (
        av.open(file := io.BytesIO(), "w", kind) as out,
        av.open(io.BytesIO(picture)) as shown,
        av.open(io.BytesIO(text), format="srt") as written,
    ):
        copied = [(shown, out.add_stream_from_template(shown.streams[0]))]
        sounds = [
            out.add_stream(codec, RATE, layout=layout)
            for layout in ("5.1(side)" if codec == "ac3" else "5.1", "mono")
        ]
        if kind == "matroska":
            copied.append((written, out.add_stream_from_template(written.streams[0])))
            out.add_attachment("font.ttf", "font/ttf", b"letters")
        out.metadata["title"] = "A talk"
        sounds[1].metadata["language"] = "spa"
        chapter = {
            "id": 1,
            "start": 0,
            "end": 3,
            "time_base": Fraction(1),
            "metadata": {"title": "One"},
        }
        out.set_chapters([chapter])
        for source, stream in copied:
            for packet in (each for each in source.demux() if each.size):
                packet.stream = stream
                out.mux(packet)
        for stream in sounds:
            values = tones(
                np.arange(4 * RATE) / RATE, PITCHES[: stream.codec_context.channels] % 5000
            )
            frame = av.AudioFrame.from_ndarray(
                values.reshape(1, -1), "dbl", stream.codec_context.layout.name
            )
            frame.sample_rate, frame.pts = RATE, 0
            out.mux(stream.encode(frame) + stream.encode())
    return file.getvalue()


def contents(data):
    with av.open(io.BytesIO(data)) as opened:
        streams = [each for each in opened.streams if each.type != "data"]
        packets = [[] for _ in opened.streams]
        for packet in (each for each in opened.demux() if each.size):
            packets[packet.stream_index].append(
                (round(packet.pts * packet.time_base, 2), bytes(packet))
            )
        sound = opened.streams.audio[0].codec_context
        described = [(each.type, each.language) for each in streams], sound.name, sound.channels
        titles = [each["metadata"]["title"] for each in opened.chapters()]
        return (described, titles, opened.metadata["title"]), packets[: len(streams)]


@pytest.mark.parametrize(
    "path", [0.25, path_of((0, 2, 0.25), (2, 4, 0.5, 0.04))], ids=["one", "two"]
)
@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        (".mkv", "flac"),
        (".mkv", "libopus"),
        (".mkv", "ac3"),
        (".mp4", "aac"),
        (".mov", "pcm_s24le"),
    ],
)
def test_all_but_the_main_sound_is_kept(path, suffix, codec, tmp_path):
    source = programme({".mkv": "matroska"}.get(suffix, suffix[1:]), codec)
    avbio.write_synced(source, target := tmp_path / f"out{suffix}", path)
    (before, old), (after, new) = map(contents, (source, target.read_bytes()))
    assert before == after
    assert [old[0], *old[2:]] == [new[0], *new[2:]]
    assert (new[1][-2][1] == old[1][-2][1]) == (path == 0.25)
    with av.open(str(target)) as opened:
        converter = av.AudioResampler("dblp")
        parts = [p.to_ndarray() for f in opened.decode(audio=0) for p in converter.resample(f)]
    spectra = np.abs(np.fft.rfft(np.hstack(parts)[:, RATE // 2 :][:, :RATE]))
    assert spectra.argmax(axis=1).tolist() == (PITCHES % 5000).tolist()


def test_subtitles_that_the_target_cannot_hold_are_not_dropped_in_silence(tmp_path):
    with pytest.raises(avbio.MediaError, match="cannot hold"):
        avbio.write_synced(programme("matroska", "aac"), tmp_path / "out.mp4", 0.1)


@pytest.mark.parametrize("path", [0.25, path_of((0, 2, 0.25, 0.04))], ids=["one", "two"])
@pytest.mark.parametrize(("suffix", "codec"), [(".mp4", "aac"), (".mkv", "pcm_s16le")])
def test_a_plain_wav_file_goes_under_any_picture(path, suffix, codec, tmp_path):
    soundfile.write(sound := tmp_path / "a.wav", tones(np.arange(RATE) / RATE, [440, 500]), RATE)
    avbio.write_synced(DEMO, tmp_path / f"out{suffix}", path, sound)
    with av.open(str(tmp_path / f"out{suffix}")) as opened:
        context = opened.streams.audio[0].codec_context
        assert (context.name, context.channels) == (codec, 2)


def test_a_cover_stays_a_cover(tmp_path):
    with av.open(str(tmp_path / "0.mkv"), "w") as out, av.open(str(DEMO)) as source:
        copies = [out.add_stream_from_template(each) for each in source.streams]
        out.add_attachment("cover.jpg", "image/jpeg", cover := photo(10, suffix=".jpg"))
        for packet in (each for each in source.demux() if each.size):
            packet.stream = copies[packet.stream_index]
            out.mux(packet)
    for source, target in itertools.pairwise(["0.mkv", "1.mkv", "2.mp4", "3.mkv"]):
        avbio.write_synced(tmp_path / source, tmp_path / target, 0.1)
        with av.open(str(tmp_path / target)) as opened:
            first = next(opened.demux())
            assert first.stream.disposition & av.stream.Disposition.attached_pic
            assert bytes(first) == cover
        assert len(read(tmp_path / target)[0]) == len(demo_frames())


@pytest.mark.parametrize("suffix", [".mp4", ".wav"])
def test_an_offset_that_leaves_no_sound_is_refused(suffix, tmp_path):
    with pytest.raises(avbio.InputError, match="seconds"):
        avbio.write_synced(DEMO, tmp_path / f"out{suffix}", 400)
