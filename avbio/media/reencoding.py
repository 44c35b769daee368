"""Encode a soundtrack again, as like its source as the target allows."""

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
# A second lossy generation gets more bits than the first, within what the codecs take.
_MORE_BITS, _LEAST_BITS_A_SAMPLE, _MOST_BITS_A_SAMPLE = 1.5, 2, 3.3
_FIXED_BIT_RATES = ("ac3", "mp2", "libmp3lame")


def _encoder(source: av.AudioStream, format_name: str) -> av.Codec:
    name = source.codec_context.codec.canonical_name
    with suppress(av.codec.codec.UnknownCodecError):
        return av.Codec(_ENCODERS.get(name, name), "w")
    return av.Codec(_USUAL.get(format_name, "aac"), "w")


def sound_stream(out: OutputContainer, source: av.AudioStream, sound: Warped) -> Any:
    codec, own = _encoder(source, out.format.name), source.codec_context
    rate = min(codec.audio_rates or [sound.rate], key=lambda each: abs(each - sound.rate))
    # PyAV's default AAC coder can hang on a click in silence.
    options = {"aac_coder": "fast"} if codec.name == "aac" else {}
    stream: Any = out.add_stream(codec.name, rate, options, layout=sound.layout.name)
    formats = {each.packed.name: each.name for each in codec.audio_formats or ()}
    stream.codec_context.format = formats.get(
        own.format.packed.name if own.format else "", stream.codec_context.format.name
    )
    samples, bits = rate * len(sound.layout.channels), own.bit_rate or 0
    more = min(
        max(_MORE_BITS * bits, _LEAST_BITS_A_SAMPLE * samples), _MOST_BITS_A_SAMPLE * samples
    )
    stream.codec_context.bit_rate = (
        bits if codec.name in _FIXED_BIT_RATES else round(max(more, bits))
    )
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
