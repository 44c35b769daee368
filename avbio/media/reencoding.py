"""Encode a soundtrack again, as like its source as the target allows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av
from av.container import OutputContainer

from avbio.media.warping import Warped

# FFmpeg's own encoders of these are missing or experimental.
_ENCODERS = {"mp3": "libmp3lame", "opus": "libopus", "vorbis": "libopus", "dts": "", "truehd": ""}
_USUAL = {"webm": "libopus", "matroska": "flac"}  # and otherwise AAC
_ONLY = {"webm": ("opus", "vorbis")}
# A second lossy generation gets more bits than the first, within what the codecs take.
_MORE_BITS, _LEAST_BITS_A_SAMPLE, _MOST_BITS_A_SAMPLE = 1.5, 2, 3.3
# These take only certain bit rates. Their highest for a channel and in all, from 32 kHz up.
_HIGHEST_BIT_RATES = {
    "ac3": (320_000, 640_000),
    "mp2": (192_000, 384_000),
    "libmp3lame": (320_000, 320_000),
}
_PLAIN_PCM = re.compile(r"pcm_([suf]\d+([lb]e)?|alaw|mulaw)")


def can_hold(out: OutputContainer, source: av.AudioStream) -> bool:
    name, own_format = source.codec_context.codec.canonical_name, source.container.format.name
    if name.startswith("pcm_"):  # few players know it in MP4
        is_at_home = out.format.name in ("mov", "matroska", *own_format.split(","))
        return is_at_home and out.format.name != "webm" and bool(_PLAIN_PCM.fullmatch(name))
    if out.format.name in _ONLY:
        return name in _ONLY[out.format.name]
    return out.format.name != "mov" or name not in ("flac", "opus", "vorbis")


def _encoder(out: OutputContainer, source: av.AudioStream) -> av.Codec:
    name = source.codec_context.codec.canonical_name
    with suppress(av.codec.codec.UnknownCodecError):
        if can_hold(out, source):
            return av.Codec(_ENCODERS.get(name, name), "w")
    return av.Codec(_USUAL.get(out.format.name, "aac"), "w")


def _bit_rate(codec: str, rate: int, channels: int, earlier: int) -> int:
    if codec in _HIGHEST_BIT_RATES:
        each, most = _HIGHEST_BIT_RATES[codec]
        if rate >= 32_000:
            return min(each * channels, most)
        return 160_000 if rate >= 16_000 else 64_000
    samples = rate * channels
    wanted = max(_MORE_BITS * earlier, _LEAST_BITS_A_SAMPLE * samples)
    return round(min(wanted, _MOST_BITS_A_SAMPLE * samples))


def sound_stream(out: OutputContainer, source: av.AudioStream, sound: Warped) -> Any:
    codec, own = _encoder(out, source), source.codec_context
    rate = min(codec.audio_rates or [sound.rate], key=lambda each: abs(each - sound.rate))
    # PyAV's default AAC coder can hang on a click in silence.
    options = {"aac_coder": "fast"} if codec.name == "aac" else {}
    stream: Any = out.add_stream(codec.name, rate, options, layout=sound.layout.name)
    context = stream.codec_context
    formats = {f.packed.name: f.name for f in codec.audio_formats or ()}
    context.format = formats.get(own.format.packed.name if own.format else "", context.format.name)
    context.bit_rate = _bit_rate(codec.name, rate, len(sound.layout.channels), own.bit_rate or 0)
    return stream


def encoded(stream: Any, sound: Warped) -> Iterator[Any]:
    """Its packets."""
    count = 0
    for block in sound:
        frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "dbl", sound.layout.name)
        frame.sample_rate, frame.time_base, frame.pts = sound.rate, Fraction(1, sound.rate), count
        count += len(block)
        yield from stream.encode(frame)
    yield from stream.encode()
