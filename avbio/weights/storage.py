"""The model file: a NumPy .npz of plain arrays, with its kind and format version. No pickle."""

import hashlib
import io
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from tokenize import TokenError
from typing import Any, BinaryIO, ClassVar, TypeVar

import numpy as np

from avbio.core.errors import StoredFileError
from avbio.core.files import StrPath, open_file, replacing

FORMAT_VERSION = 1
_MAX_UNPACKED_BYTES = 1 << 30
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, TokenError, EOFError, LookupError, MemoryError, OSError,
    RuntimeError, SyntaxError, TypeError, ValueError,
)  # fmt: skip

Arrays = Mapping[str, Any]
Stored = TypeVar("Stored", bound="Storable")


def nested(prefix: str, arrays: Arrays) -> dict[str, Any]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def part(prefix: str, arrays: Arrays) -> dict[str, Any]:
    """The reverse of `nested`."""
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


class Storable(ABC):
    """A model that can be saved. `KIND` names its class in the file, and never changes."""

    KIND: ClassVar[str]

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
        np.savez(file, avbio_format=FORMAT_VERSION, kind=self.KIND, **self.to_arrays())
        return file.getvalue()

    def digest(self) -> str:
        """Names these parameters, however the file was packed. Fitted thresholds store it."""
        summary = hashlib.sha256(self.KIND.encode())
        for name, values in sorted(self.to_arrays().items()):
            array = np.asarray(values)
            summary.update(name.encode())
            summary.update(array.astype("u1" if array.itemsize == 1 else "<f4").tobytes())
        return summary.hexdigest()[:16]

    @classmethod
    def load(cls: type[Stored], path: StrPath) -> Stored:
        return load_one_of(path, cls)


def load_one_of(path: StrPath, *classes: type[Stored]) -> Stored:
    with open_file(path) as file:
        return read_one_of(file, str(path), *classes)


def read_one_of(file: BinaryIO, path: str, *classes: type[Stored]) -> Stored:
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            entries = archive.zip.infolist() if archive.zip else []
            if sum(entry.file_size for entry in entries) > _MAX_UNPACKED_BYTES:
                raise StoredFileError(f"{path} unpacks to more than 1 GB")
            version, kind = int(archive["avbio_format"]), str(archive["kind"])
            if version > FORMAT_VERSION:
                raise StoredFileError(
                    f"{path} has format {version}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade avbio."
                )
            for candidate in classes:
                if kind == candidate.KIND:
                    return candidate.from_arrays(dict(archive))
        wanted = " or ".join(candidate.KIND for candidate in classes)
        raise StoredFileError(f"{path} holds a model of kind {kind}, not {wanted}")
    except StoredFileError:
        raise
    except _DAMAGE as error:
        raise StoredFileError(f"{path} is not an avbio model file, or is damaged") from error
