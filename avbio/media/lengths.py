"""Whether a file says how long it is. Only such a file can be known to have been cut short."""

import av
from av.container import InputContainer

HEADER_BYTES = 8192
MISSING_SECONDS = 0.5  # a file that ends this much earlier than it says was cut short

# FFmpeg works their length out from the bit rate of their first frames, or from a placeholder.
_ESTIMATED = ("aac", "ac3", "eac3", "amr", "mpegvideo", "h264", "hevc", "m4v", "ivf")
# A program that writes to a pipe cannot go back to fill the size in, and leaves 0 or a huge one.
_LEAST_PLACEHOLDER = 0x7FFF0000
_CAF_OPEN_END = b"data" + b"\xff" * 8


def states_length(container: InputContainer, header: bytes, size: int) -> bool:
    """`header` is the file's first HEADER_BYTES, and `size` its length in bytes."""
    name = container.format.name
    if header.startswith(b"RIFF"):
        return 0 < int.from_bytes(header[4:8], "little") < _LEAST_PLACEHOLDER
    if name == "caf":
        return _CAF_OPEN_END not in header
    if name == "mp3":
        # An estimate never needs more bytes than the file has. A Xing header's length may.
        bit_rate = container.streams.audio[0].codec_context.bit_rate or 0
        return ((container.duration or 0) / av.time_base - MISSING_SECONDS) * bit_rate > 8 * size
    return name not in _ESTIMATED
