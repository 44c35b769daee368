"""The model file: a NumPy .npz of plain arrays, with its kind and format version. No pickle."""

import hashlib
import io
import os
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from tokenize import TokenError
from typing import Any, BinaryIO, ClassVar, TypeVar

import numpy as np

from avbio.core.errors import StoredFileError
from avbio.core.files import StrPath, open_file, replacing

# avbio does not compress its files. One that was packed again may grow this much, and no more.
_UNPACKED_GROWTH, _UNPACKED_SPARE_BYTES, _MAX_UNPACKED_BYTES = 2, 1 << 24, 1 << 30
_MOST_EMPTY_ROWS = 4096
_DAMAGE = (
    AttributeError, zipfile.BadZipFile, zlib.error, TokenError, EOFError, LookupError,
    MemoryError, OSError, RuntimeError, SyntaxError, TypeError, ValueError,
)  # fmt: skip

Arrays = Mapping[str, Any]
Stored = TypeVar("Stored", bound="Storable")


class OtherKindError(StoredFileError):
    """An intact file, of a kind that was not asked for."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


def nested(prefix: str, arrays: Arrays) -> dict[str, Any]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def part(prefix: str, arrays: Arrays) -> dict[str, Any]:
    """The reverse of `nested`."""
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


class Storable(ABC):
    """Parameters that can be saved. `KIND` names their class in the file, and never changes.

    `FORMAT` is the version that is written. `from_arrays` reads that and every earlier one.
    """

    KIND: ClassVar[str]
    FORMAT: ClassVar[int] = 1

    @abstractmethod
    def to_arrays(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def from_arrays(cls: type[Stored], arrays: Arrays) -> Stored: ...

    def save(self, path: StrPath) -> None:
        """Write the model to `path`, whole or not at all."""
        with replacing(path) as scratch:
            scratch.write_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, avbio_format=self.FORMAT, kind=self.KIND, **self.to_arrays())
        return file.getvalue()

    def digest(self) -> str:
        """Names these parameters, however the file was packed. Fitted thresholds store it."""
        summary = hashlib.sha256(self.KIND.encode())
        for name, values in sorted(self.to_arrays().items()):
            array = np.asarray(values)
            if array.dtype.kind == "U":  # so that a later format's labels do not rename them
                continue
            summary.update(name.encode())
            summary.update(array.astype("u1" if array.itemsize == 1 else "<f4").tobytes())
        return summary.hexdigest()[:16]

    @classmethod
    def load(cls: type[Stored], path: StrPath) -> Stored:
        return load_one_of(path, cls)


def load_one_of(path: StrPath, *classes: type[Stored]) -> Stored:
    with open_file(path) as file:
        return read_one_of(file, str(path), *classes)


def _unpacked(file: BinaryIO, path: str) -> dict[str, Any]:
    room = _UNPACKED_GROWTH * file.seek(0, os.SEEK_END) + _UNPACKED_SPARE_BYTES
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        entries = archive.zip.infolist() if archive.zip else []
        size = sum(entry.file_size for entry in entries)
        if size > min(room, _MAX_UNPACKED_BYTES):
            raise StoredFileError(f"{path} unpacks to {size // 10**6} MB, too much for its size")
        # Other methods ignore the stated size while they unpack.
        if any(e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in entries):
            raise ValueError("it is packed in another way")
        arrays = dict(archive)
    if any(max(a.shape, default=0) > a.nbytes + _MOST_EMPTY_ROWS for a in arrays.values()):
        raise ValueError("an array has many rows, but no data")
    return arrays


def read_one_of(file: BinaryIO, path: str, *classes: type[Stored]) -> Stored:
    try:
        arrays = _unpacked(file, path)
        version, kind = int(arrays["avbio_format"]), str(arrays["kind"])
        if (found := next((each for each in classes if kind == each.KIND), None)) is None:
            wanted = " or ".join(each.KIND for each in classes)
            raise OtherKindError(f"{path} holds a model of kind {kind}, not {wanted}", kind)
        if version > found.FORMAT:
            raise StoredFileError(
                f"{path} has format {version}, and this release reads up to {found.FORMAT}. "
                "Upgrade avbio."
            )
        return found.from_arrays(arrays)
    except StoredFileError:
        raise
    except _DAMAGE as error:
        raise StoredFileError(f"{path} is not an avbio model file, or is damaged") from error
