"""Pass pictures through a video codec, as training needs to."""

from collections.abc import Sequence
from fractions import Fraction

import av
import numpy as np

from avbio.core.arrays import Image
from avbio.media.pixels import grey


def compressed(images: Sequence[Image], frame_rate: int, rate_factor: int) -> list[Image]:
    """Grey images of an even size, after H.264 at a constant rate factor (higher is worse)."""
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    assert isinstance(encoder, av.VideoCodecContext)
    assert isinstance(decoder, av.VideoCodecContext)
    encoder.height, encoder.width = images[0].shape
    encoder.pix_fmt, encoder.framerate = "yuv420p", Fraction(frame_rate)
    encoder.time_base = 1 / encoder.framerate
    encoder.options = {"crf": str(rate_factor), "preset": "superfast"}
    encoder.thread_count = decoder.thread_count = 1
    no_colour, packets = np.full((encoder.height // 2, encoder.width), 128, np.uint8), []
    for index, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(np.vstack([image, no_colour]), "yuv420p")
        frame.pts = index
        packets += encoder.encode(frame)
    packets += encoder.encode(None)
    return [grey(frame) for packet in [*packets, None] for frame in decoder.decode(packet)]
