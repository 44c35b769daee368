"""Read a photo with Pillow, upright."""

import importlib
import io
import re
import struct
import threading
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from avbio.core.arrays import Image as Pixels
from avbio.core.errors import AvbioError, MediaError
from avbio.core.forks import no_fork
from avbio.media.recording import Limits, Picture

if TYPE_CHECKING:
    from PIL import Image

SIGNATURE_BYTES = 64
# Each kind's first bytes, and its reader. `Image.open` would need HEIF to be registered for the
# whole process, and would apply the host's limit on pixels in place of avbio's.
_KINDS = {
    "JPEG": (rb"\xff\xd8\xff", "PIL.JpegImagePlugin.JpegImageFile"),
    "PNG": (rb"\x89PNG", "PIL.PngImagePlugin.PngImageFile"),
    "WebP": (rb"RIFF....WEBP", "PIL.WebPImagePlugin.WebPImageFile"),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", "PIL.TiffImagePlugin.TiffImageFile"),
    "BMP": (rb"BM.{13}\0\0\0", "PIL.BmpImagePlugin.BmpImageFile"),
    "PNM": (rb"P[1-6]\s", "PIL.PpmImagePlugin.PpmImageFile"),
    "AVIF": (rb"....ftyp(....)*?avi[fs]", "PIL.AvifImagePlugin.AvifImageFile"),
    "HEIC": (rb"....ftyp(he[iv][cxms]|m[is]f1)", "pillow_heif.HeifImageFile"),
}
_UNREADABLE = (
    OSError, SyntaxError, ValueError, EOFError, RuntimeError, LookupError, TypeError,
    ArithmeticError, struct.error,
)  # fmt: skip
_ORIENTATION_TAG, _JPEG_END = 0x112, b"\xff\xd9"
# For each EXIF orientation: whether to swap the axes, then the steps down and across.
_TURNS = {
    2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1), 5: (True, 1, 1),
    6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1),
}  # fmt: skip
_silencing = threading.Lock()  # the filters for warnings belong to the whole process


def photo_kind(signature: bytes) -> str | None:
    """From a file's first SIGNATURE_BYTES. None if it is not a photo."""
    matches = (kind for kind, (start, _) in _KINDS.items() if re.match(start, signature, re.DOTALL))
    return next(matches, None)


def read_photo(data: bytes, kind: str, name: str, limits: Limits) -> tuple[Picture, str | None]:
    """The picture, and its damage."""
    module, _, reader = _KINDS[kind][1].rpartition(".")
    with no_fork(), _silencing, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")  # it warns of each odd EXIF tag
        try:
            image, damage = _loaded(getattr(importlib.import_module(module), reader), data, limits)
            return _upright(image), damage
        except AvbioError:
            raise
        except _UNREADABLE as error:
            raise MediaError(f"{name} is a {kind} photo that is cut short or corrupt") from error


def _loaded(reader: Any, data: bytes, limits: Limits) -> tuple["Image.Image", str | None]:
    image = reader(io.BytesIO(data))
    limits.check_size(*image.size)
    try:
        image.load()
    except OSError:
        if image.format != "JPEG" or data.endswith(_JPEG_END):
            raise
        return _loaded(reader, data + _JPEG_END, limits)[0], "cut_short"  # with the rows it has
    return image, None


def _upright(image: "Image.Image") -> Picture:
    from PIL import Image

    try:
        swap, down, across = _TURNS[image.getexif()[_ORIENTATION_TAG]]
    except _UNREADABLE:
        swap, down, across = False, 1, 1
    if image.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image.info.pop("transparency", None)

    def shown(mode: str) -> Pixels:
        stored = np.asarray(image if image.mode == mode else image.convert(mode))
        return np.ascontiguousarray((stored.swapaxes(0, 1) if swap else stored)[::down, ::across])

    return Picture(0, shown("L"), lambda: shown("RGB"))
