"""Opening local files with avbio's errors, and writing them whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from avbio.core.errors import FileAccessError, MissingFileError

StrPath = str | os.PathLike[str]


def open_file(path: StrPath) -> BinaryIO:
    try:
        return open(path, "rb")
    except FileNotFoundError:
        raise MissingFileError(f"{path}: no such file") from None
    except (OSError, ValueError) as error:
        cause = "is a folder, not a file" if os.path.isdir(path) else f"cannot be opened: {error}"
        raise FileAccessError(f"{path} {cause}") from None


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = Path(path)
    scratch = target.parent / f".{os.urandom(6).hex()}{target.suffix}"
    try:
        yield scratch
        os.replace(scratch, target)
    except OSError as error:
        if isinstance(error, FileAccessError):
            raise
        raise FileAccessError(f"{path} cannot be written: {error.strerror}") from None
    finally:
        if os.path.lexists(scratch):
            scratch.unlink()


def check_output(path: Path, overwrite: bool) -> None:
    """Fail before long work, not after it."""
    if path.is_dir():
        raise FileAccessError(f"{path} is a folder, not a file")
    if path.exists() and not overwrite:
        raise FileAccessError(f"{path} exists; pass --overwrite (overwrite=True) to replace it")
    if not os.access(path.parent, os.W_OK):
        raise FileAccessError(f"{path.parent} is not a folder that can be written to")
