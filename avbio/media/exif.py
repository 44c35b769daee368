"""A photo's EXIF orientation. What PyAV reports of it differs by release and by format, and
OpenCV's decoders print their complaints to standard error."""

import re
import struct

from avbio.media.pixels import Matrix

# A TIFF file begins with the block. JPEG, PNG and WebP each put a mark of their own before it.
_BLOCK = re.compile(rb"(?:\A|Exif\0\0|eXIf|EXIF....)(II\*\0|MM\0\*)", re.DOTALL)
_ORIENTATION_TAG, _ENTRY_BYTES = 0x112, 12
_MATRICES: dict[int, Matrix] = {
    2: (-1, 0, 0, 1), 3: (-1, 0, 0, -1), 4: (1, 0, 0, -1), 5: (0, 1, 1, 0),
    6: (0, 1, -1, 0), 7: (0, -1, -1, 0), 8: (0, -1, 1, 0),
}  # fmt: skip
_UPRIGHT = 1, 0, 0, 1


def orientation(photo: bytes) -> Matrix:
    if found := _BLOCK.search(photo):
        start, order = found.start(1), "<" if found[1].startswith(b"II") else ">"
        try:
            table = start + struct.unpack_from(f"{order}I", photo, start + 4)[0]
            for entry in range(struct.unpack_from(f"{order}H", photo, table)[0]):
                tag, value = struct.unpack_from(
                    f"{order}H6xH", photo, table + 2 + _ENTRY_BYTES * entry
                )
                if tag == _ORIENTATION_TAG:
                    return _MATRICES.get(value, _UPRIGHT)
        except struct.error:
            pass
    return _UPRIGHT
