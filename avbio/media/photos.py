"""Still photos. OpenCV decodes them, since it applies every EXIF orientation."""

from collections.abc import Iterator

import cv2
import numpy as np
from av.container import InputContainer

from avbio.errors import MediaError
from avbio.media.container import Window
from avbio.media.recording import Limits, Picture


def is_photo(container: InputContainer, name: str) -> bool:
    # FFmpeg opens these, but gives only the first of their many tiles.
    if container.metadata.get("major_brand") in ("heic", "heix", "mif1"):
        raise MediaError(f"{name} is a HEIC photo, which avbio cannot read; save it as JPEG")
    return container.format.name.endswith(("_pipe", "mjpeg"))


def pictures(window: Window, limits: Limits) -> Iterator[Picture]:
    window.seek(0)
    try:
        grey = cv2.imdecode(np.frombuffer(window.read(), np.uint8), cv2.IMREAD_GRAYSCALE)
    except cv2.error:
        return
    if grey is not None:
        limits.check_size(grey.shape[1], grey.shape[0])
        yield Picture(0.0, grey)
