"""A decoded frame as an upright picture with square pixels, if possible without a copy."""

from functools import partial
from typing import cast

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from avbio.core.arrays import Image
from avbio.core.errors import MediaError
from avbio.core.opencv import cv2
from avbio.media.recording import Picture
from avbio.media.versions import PLAIN_REFORMAT

# a, b, c, d, which show the stored point (x, y) at (ax + cy, bx + dy).
Matrix = tuple[float, float, float, float]

_PLANAR = [f"{kind}{sampling}p" for kind in ("yuv", "yuvj", "yuva") for sampling in (420, 422, 444)]
# Pixel formats whose first plane is luma, with its bits. HDR curves need no undoing: whatever is
# measured is scaled by the face's own contrast.
_LUMA_BITS = dict.fromkeys(["nv12", "nv21", "gray", *_PLANAR], 8) | {
    f"{name}{bits}le": bits for name in _PLANAR for bits in (10, 12)
}


def _converted(frame: av.VideoFrame, pixels: str, reformatter: VideoReformatter) -> av.VideoFrame:
    try:
        return reformatter.reformat(frame, format=pixels, **PLAIN_REFORMAT)
    except av.FFmpegError:
        raise MediaError(f"pictures in {frame.format.name} cannot be converted") from None


def grey(frame: av.VideoFrame, reformatter: VideoReformatter | None = None) -> Image:
    """As it is stored."""
    if frame.format.name not in _LUMA_BITS or frame.planes[0].line_size < 0:
        frame = _converted(frame, "gray", reformatter or VideoReformatter())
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

    def __init__(self, pixel_aspect: float) -> None:
        stretched = abs(pixel_aspect - 1) > 0.02 and 0.25 <= pixel_aspect <= 4
        self._stretch = pixel_aspect if stretched else 1
        self._rotation: float | None = None
        # Colour is asked for on another thread than the one that decodes.
        self._for_grey, self._for_colour = VideoReformatter(), VideoReformatter()

    def picture(self, frame: av.VideoFrame, seconds: float) -> Picture:
        if frame.rotation != self._rotation:  # the matrix is slow to read
            self._rotation, self._matrix = frame.rotation, _display_matrix(frame)
        luma = self._shown(grey(frame, self._for_grey), self._matrix)
        return Picture(seconds, luma, partial(self._colour, frame, self._matrix))

    def _colour(self, frame: av.VideoFrame, matrix: Matrix) -> Image:
        return self._shown(_converted(frame, "rgb24", self._for_colour).to_ndarray(), matrix)

    def _shown(self, image: Image, matrix: Matrix) -> Image:
        a, b, c, d = matrix
        if self._stretch != 1:
            image = cv2.resize(image, (max(round(image.shape[1] * self._stretch), 1), len(image)))
        if abs(b) > abs(a):
            image, a, d = image.swapaxes(0, 1), c, b
        return image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
