"""The kinds of file that a picture can be saved as. It is apart, so as not to load Matplotlib."""

from pathlib import Path

from avbio.core.errors import InputError
from avbio.core.files import StrPath

_FORMATS = (".png", ".svg", ".pdf")


def check_picture(path: StrPath) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"{path} must end in one of {', '.join(_FORMATS)}")
