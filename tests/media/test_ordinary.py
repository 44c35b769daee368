"""Files that people really have: each is read whole, or its true fault is named."""

import io

import av
import numpy as np
import pillow_heif
import pytest
from clips import DEMO, RATE, demo_frames, demo_samples, encode, flash_and_click, read
from PIL import Image

import avbio
from avbio.capture.observer import observe_any
from avbio.media import Reader

RGB = demo_frames()[0]


def saved(kind, image=RGB, **options):
    file = io.BytesIO()
    if kind == "HEIC":
        pillow_heif.from_pillow(Image.fromarray(image)).save(file, quality=90)
    else:
        Image.fromarray(image).save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda: saved("HEIC"),
        lambda: saved("AVIF"),
        lambda: saved("TIFF", compression="jpeg"),
        lambda: saved("JPEG", progressive=True),
        lambda: saved("JPEG") + DEMO.read_bytes(),
    ],
    ids=["HEIC", "AVIF", "JPEG in TIFF", "progressive", "Motion Photo"],
)
def test_a_photo_is_read_in_colour_and_is_not_called_damaged(make, capfd):
    seen = observe_any(make())
    assert np.abs(seen.photo.colour() - RGB.astype(int)).mean() < 4
    assert (seen.damage, capfd.readouterr().err) == (None, "")


def test_a_broken_photo_is_called_a_photo():
    tiff = bytearray(saved("TIFF", compression="tiff_lzw"))
    tiff[8:4000] = bytes(3992)
    for kind, data in (("HEIC", saved("HEIC")[:600]), ("TIFF", tiff)):
        with pytest.raises(avbio.MediaError, match=f"{kind} photo"):
            observe_any(data)
    assert observe_any(saved("JPEG")[:-2000]).damage == "cut_short"


def test_an_oversized_photo_is_past_a_limit_and_not_corrupt():
    with pytest.raises(avbio.LimitError, match="max_pixels"):
        observe_any(saved("PNG", np.zeros((12_000, 12_000), bool)))


def test_raw_mpeg_1_is_read():
    file = io.BytesIO()
    with av.open(file, "w", "mpeg1video") as out:
        stream = out.add_stream("mpeg1video", 25, width=RGB.shape[1], height=RGB.shape[0])
        for image in demo_frames()[:25]:
            out.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        out.mux(stream.encode())
    with Reader(file.getvalue()) as reader:
        assert (len(list(reader.pictures())), reader.damage) == (25, None)


def test_a_video_track_in_an_unknown_codec_is_not_called_absent():
    data = encode(*flash_and_click(1)).replace(b"V_MPEG4/ISO/AVC", b"V_MPEG4/ISO/XYZ")
    with pytest.raises(avbio.MediaError, match="codec that cannot be decoded"):
        read(data)


class Pipe:
    data = b""

    def write(self, more):
        self.data += bytes(more)
        return len(more)


@pytest.mark.parametrize(
    ("container", "codec"), [("adts", "aac"), ("mp3", "libmp3lame"), ("wav", "pcm_s16le")]
)
def test_a_file_whose_length_can_only_be_guessed_is_not_called_damaged(container, codec):
    """It starts in silence, at a low bit rate, so the guess is far too long."""
    pipe, samples = Pipe(), np.r_[np.zeros(3 * RATE, "f4"), demo_samples()]
    options = {"aac": {"aac_coder": "fast"}, "libmp3lame": {"abr": "1"}}.get(codec, {})
    with av.open(pipe, "w", container) as out:
        stream = out.add_stream(codec, RATE, options, layout="mono", bit_rate=48_000)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        out.mux(stream.encode(frame) + stream.encode())
    seen = observe_any(pipe.data)
    assert (seen.sound.seconds, seen.damage) == (pytest.approx(len(samples) / RATE, abs=0.2), None)


@pytest.mark.parametrize(("container", "codec"), [("mp3", "libmp3lame"), ("wav", "pcm_s16le")])
def test_a_sound_file_that_states_its_length_is_known_to_be_cut(container, codec):
    data = encode(samples=demo_samples(), container=container, audio_codec=codec)
    assert [observe_any(data[: len(data) // n]).damage for n in (1, 2)] == [None, "cut_short"]


@pytest.mark.parametrize("suffix", [".mp4", ".mov"])
def test_hevc_keeps_the_tag_that_apples_players_need(tmp_path, suffix):
    clip = demo_frames()[:12], demo_samples()[:RATE]
    data = encode(*clip, container="mp4", video_codec="libx265", audio_codec="aac")
    avbio.write_synced(data.replace(b"hev1", b"hvc1"), tmp_path / f"out{suffix}", 0.1)
    with av.open(tmp_path / f"out{suffix}") as written:
        assert written.streams.video[0].codec_context.codec_tag == "hvc1"
