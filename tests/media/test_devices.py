"""What containers and devices do to an ordinary recording."""

import io
import struct

import av
import cv2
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
    pictures_and_sound,
    read,
    with_matrix,
)
from PIL import Image, ImageOps

import avbio
from avbio.media import Reader
from avbio.media.timeline import Clock, Timeline


def remuxed(data, container, change=lambda packet: [packet], options=None):
    file = io.BytesIO()
    with av.open(io.BytesIO(data)) as source, av.open(file, "w", container, options) as out:
        copies = [out.add_stream_from_template(stream, opaque=True) for stream in source.streams]
        for packet in (p for each in source.demux() if each.size for p in change(each)):
            packet.stream = copies[packet.stream.index]
            out.mux(packet)
    return file.getvalue()


def broadcast(frames, samples, start=0.0, rate=RATE):
    times = start + np.arange(len(frames)) / FPS
    return encode(
        frames,
        samples,
        times=times,
        sound_start=start,
        rate=rate,
        container="mpegts",
        audio_codec="aac",
    )


@pytest.mark.parametrize("second_start", [1, 20_000])
def test_a_clock_that_restarts_or_jumps_is_bridged_as_size_and_rate_change(second_start):
    frames, samples = flash_and_click(1, 48_000)
    first = broadcast(0 * frames, np.zeros(2 * RATE), 1)
    data = first + broadcast(frames.repeat(2, 1), samples, second_start, 48_000)
    pictures, sound = pictures_and_sound(data)
    flash = max(pictures, key=lambda picture: picture.grey.mean())
    assert (flash.seconds, sound.seconds) == pytest.approx((3.1, 4.2), abs=0.2)
    assert np.abs(sound.samples).argmax() / RATE == pytest.approx(flash.seconds, abs=0.01)


def placed(stamps):
    clock = Clock(Timeline(0))
    timed = [each for stamp in stamps for each in clock.add(None, stamp, 0.1)]
    return [seconds for _, seconds in (*timed, *clock.release())]


@pytest.mark.parametrize("stray", [None, -7, 0.0, 3, 90_000])
def test_one_stray_or_missing_timestamp_moves_nothing(stray):
    stamps = [step / 10 for step in range(9)]
    assert placed([*stamps[:5], stray, *stamps[6:]]) == pytest.approx(stamps)


def test_no_timestamps_at_all_give_an_even_rate_and_a_short_pause_is_kept():
    assert placed([None] * 3) == pytest.approx([0, 0.1, 0.2])
    assert placed([0, 0.1, 30, 30.1]) == pytest.approx([0, 0.1, 30, 30.1])


def test_a_gap_in_the_sound_becomes_silence():
    def lossy(packet):
        lost = packet.stream.type == "audio" and 0.2 < packet.pts * packet.time_base < 0.6
        return [] if lost else [packet]

    data = remuxed(encode(*flash_and_click(1)), "matroska", lossy)
    assert click_after_flash(data) == pytest.approx(0, abs=0.002)


def test_avi_keeps_reordered_frames_in_step():
    data = encode(*flash_and_click(1), container="avi", audio_codec="pcm_s16le", preset="medium")
    assert len(read(data)[0]) == 2 * FPS
    assert click_after_flash(data) == pytest.approx(0, abs=0.002)


@pytest.mark.parametrize(
    ("matrix", "stored"),
    [
        ((-1, 0, 0, 1), lambda images: images[:, :, ::-1]),
        ((1, 0, 0, -1), lambda images: images[:, ::-1]),
        ((0, 1, 1, 0), lambda images: images.swapaxes(1, 2)),
        ((0, -1, -1, 0), lambda images: images[:, ::-1, ::-1].swapaxes(1, 2)),
    ],
)
def test_a_mirroring_display_matrix_is_applied(matrix, stored):
    frames, samples = demo_frames()[:3], demo_samples()[:RATE]
    data = encode(stored(frames), samples, container="mp4", audio_codec="aac")
    upright = read(encode(frames, samples))[1].astype(int)
    assert np.abs(read(with_matrix(data, *matrix))[1] - upright).mean() < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_as_pillow_turns_it(kind, orientation):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x112] = orientation
    Image.fromarray(demo_frames()[0, :64, :96]).save(file, kind, exif=exif)
    with Image.open(io.BytesIO(file.getvalue())) as saved, Reader(file.getvalue()) as reader:
        expected = np.array(ImageOps.exif_transpose(saved).convert("L"))
        (picture,) = reader.pictures()
    assert picture.grey.shape == expected.shape
    assert np.corrcoef(picture.grey.ravel(), expected.ravel())[0, 1] > 0.98


def test_a_face_is_followed_through_a_change_of_size():
    frames = [
        cv2.resize(f, None, fx=4, fy=4) if i >= 50 else f for i, f in enumerate(demo_frames())
    ]
    result = avbio.check_liveness(
        avbio.Recording(frames=frames, frame_rate=FPS, samples=demo_samples(), sample_rate=RATE)
    )
    assert result
    assert len(result.faces[result.speaker].times) == len(frames)


def test_ten_bit_hdr_is_judged_as_ordinary_video():
    power = (100 / 10_000 * (demo_frames() / 255) ** 2.4) ** 0.1593  # the PQ curve, from 100 nits
    curved = 255 * ((0.8359 + 18.8516 * power) / (1 + 18.6875 * power)) ** 78.8438
    data = encode(curved.round().astype("u1"), demo_samples(), pixels="yuv420p10le")
    result = avbio.check_liveness(data)
    assert result
    assert result.offset == pytest.approx(avbio.check_liveness(DEMO).offset, abs=0.02)


@pytest.mark.parametrize("layout", ["5.1", "7.1", "hexadecagonal"])
def test_speech_on_any_one_channel_is_heard(layout):
    speech, file = demo_samples()[:RATE], io.BytesIO()
    channels = np.zeros((RATE, len(av.AudioLayout(layout).channels)), "f4")
    channels[:, 3] = speech
    with av.open(file, "w", "wav") as out:
        stream = out.add_stream("pcm_f32le", RATE, layout=layout)
        frame = av.AudioFrame.from_ndarray(channels.reshape(1, -1), "flt", layout)
        frame.sample_rate = RATE
        out.mux(stream.encode(frame) + stream.encode())
    with Reader(file.getvalue()) as reader:
        assert np.corrcoef(reader.sound().samples, speech)[0, 1] > 0.999


def test_cover_art_and_spare_tracks_are_passed_over():
    frames, samples = flash_and_click(1)
    sources = [
        encode(frames[:1].repeat(4, 1), video_codec="mjpeg", pixels="yuvj420p"),
        encode(samples=0 * samples),
        encode(frames, samples),
    ]
    file, kinds = io.BytesIO(), av.stream.Disposition
    with av.open(file, "w", "matroska") as out:
        opened = [av.open(io.BytesIO(data)) for data in sources]
        copies = {
            (id(c), s.index): out.add_stream_from_template(s, opaque=True)
            for c in opened
            for s in c.streams
        }
        for copy in list(copies.values())[2:]:
            copy.disposition = kinds.default.value
        for container in opened:
            for packet in (each for each in container.demux() if each.size):
                packet.stream = copies[id(container), packet.stream.index]
                out.mux(packet)
            container.close()
    assert click_after_flash(file.getvalue()) == pytest.approx(0, abs=0.002)


@pytest.mark.parametrize(
    ("container", "options"),
    [
        ("mp4", {"movflags": "frag_keyframe+delay_moov", "frag_duration": "500000"}),
        ("matroska", {}),
    ],
)
def test_an_upload_that_was_cut_short_is_judged_and_says_so(container, options):
    data = remuxed(DEMO.read_bytes(), container, options=options)
    whole, cut = (avbio.check_liveness(data[: int(share * len(data))]) for share in (1, 0.8))
    assert (whole.verdict, whole.damage, cut.verdict, cut.damage) == (
        "live",
        None,
        "live",
        "cut_short",
    )
    assert "cut short" in cut.message
    assert avbio.sync_offset(data[: int(0.8 * len(data))]).damage == "cut_short"


def test_a_damaged_packet_costs_only_itself(capfd):
    def spoiled(packet):
        if packet.stream.type == "audio" and 3 < packet.pts * packet.time_base < 3.1:
            packet.update(b"\xff" * packet.size)
        return [packet]

    result = avbio.check_liveness(remuxed(DEMO.read_bytes(), "mp4", spoiled))
    assert (result.verdict, result.damage, capfd.readouterr().err) == ("live", "corrupt", "")


@pytest.mark.parametrize("claimed", [1.0, 1e9])
def test_the_length_limit_holds_whatever_the_header_says(claimed):
    data = encode(*flash_and_click(1))
    at = data.index(b"\x44\x89\x88") + 3  # Matroska's duration, in milliseconds
    lying = data[:at] + struct.pack(">d", claimed) + data[at + 8 :]
    assert len(read(lying, limits=avbio.Limits(max_seconds=3))[0]) == 2 * FPS
    with pytest.raises(avbio.LimitError, match="max_seconds"):
        read(lying, limits=avbio.Limits(max_seconds=0.5))


def test_a_file_that_fails_while_it_is_read_says_so(capfd):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if 60_000 < self.tell() < 120_000:
                raise OSError("the disk is gone")
            return super().read(size)

    with pytest.raises(avbio.FileAccessError, match="the disk is gone"):
        avbio.check_liveness(Failing(DEMO.read_bytes()))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(("picture_start", "sound_start"), [(0, 90), (90, 0)])
def test_streams_that_never_overlap_are_not_brought_together(picture_start, sound_start):
    times = picture_start + np.arange(len(demo_frames())) / FPS
    data = encode(demo_frames(), demo_samples(), times=times, sound_start=sound_start)
    assert avbio.check_liveness(data).verdict == "undecided"


def test_a_joined_files_corrected_sound_keeps_every_part(tmp_path):
    part = broadcast(*flash_and_click(1), 1)
    avbio.write_synced(3 * part, tmp_path / "out.wav", 0.1)
    with Reader(tmp_path / "out.wav") as reader:
        assert reader.sound().seconds == pytest.approx(6.2, abs=0.3)
