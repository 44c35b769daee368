"""A decoded frame as an upright grey image with square pixels, if possible without a copy."""

from typing import cast

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from avbio.core.arrays import Image
from avbio.core.errors import MediaError
from avbio.core.opencv import cv2
from avbio.media.versions import PLAIN_REFORMAT

# a, b, c, d, which show the stored point (x, y) at (ax + cy, bx + dy).
Matrix = tuple[float, float, float, float]

_PLANAR = [f"{kind}{sampling}p" for kind in ("yuv", "yuvj", "yuva") for sampling in (420, 422, 444)]
# Pixel formats whose first plane is luma, with its bits. HDR curves need no undoing: whatever is
# measured is scaled by the face's own contrast.
_LUMA_BITS = dict.fromkeys(["nv12", "nv21", "gray", *_PLANAR], 8) | {
    f"{name}{bits}le": bits for name in _PLANAR for bits in (10, 12)
}


def grey(frame: av.VideoFrame, reformatter: VideoReformatter | None = None) -> Image:
    """As it is stored."""
    if frame.format.name not in _LUMA_BITS or frame.planes[0].line_size < 0:
        try:
            frame = (reformatter or VideoReformatter()).reformat(
                frame, format="gray", **PLAIN_REFORMAT
            )
        except av.FFmpegError:
            raise MediaError(f"pictures in {frame.format.name} cannot be converted") from None
    plane, bits = frame.planes[0], _LUMA_BITS[frame.format.name]
    values = np.frombuffer(cast(bytes, plane), np.uint8).reshape(-1, plane.line_size)
    luma: Image = values.view("u1" if bits == 8 else "<u2")[: frame.height, : frame.width]
    return luma if bits == 8 else cv2.convertScaleAbs(luma, alpha=2.0 ** (8 - bits))


def _display_matrix(frame: av.VideoFrame) -> Matrix:
    try:
        stored = frame.side_data.get("DISPLAYMATRIX")
    except ValueError:  # other side data, of a kind that this PyAV has no name for
        angle = np.radians(-frame.rotation)
        return np.cos(angle), np.sin(angle), -np.sin(angle), np.cos(angle)
    if stored is None:
        return 1, 0, 0, 1
    a, b, _, c, d = np.frombuffer(bytes(stored), np.int32)[:5].tolist()
    return a, b, c, d


class Display:
    """Shows one stream's frames as a player would: stretched, turned, and mirrored."""

    def __init__(self, pixel_aspect: float, matrix: Matrix | None = None) -> None:
        """`matrix` replaces the frames' own."""
        self._given = matrix
        stretched = abs(pixel_aspect - 1) > 0.02 and 0.25 <= pixel_aspect <= 4
        self._stretch = pixel_aspect if stretched else 1
        self._rotation: float | None = None
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Image:
        if frame.rotation != self._rotation:  # the matrix is slow to read
            self._rotation, self._matrix = frame.rotation, self._given or _display_matrix(frame)
        image, (a, b, c, d) = grey(frame, self._reformatter), self._matrix
        if self._stretch != 1:
            image = cv2.resize(image, (max(round(frame.width * self._stretch), 1), frame.height))
        if abs(b) > abs(a):
            image, a, d = image.T, c, b
        return image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
