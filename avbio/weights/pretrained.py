"""Other people's networks: fetched by digest, or taken from a folder, and checked as they load."""

import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.errors import InstallationError, StoredFileError
from avbio.core.files import open_file
from avbio.core.forks import no_fork
from avbio.core.progress import Progress, no_progress
from avbio.weights.hub import quiet_hub, silent_bar
from avbio.weights.network import Network

FOLDER_VARIABLE = "AVBIO_MODELS"
_REMEDY = (
    "On a machine that reaches huggingface.co, run `avbio models download FOLDER`; then copy that "
    f"folder here and set {FOLDER_VARIABLE}=FOLDER. Or make the gallery with the less accurate "
    'experts="bundled" (--experts bundled), which needs no download.'
)
_ANSWER_TOLERANCE = 0.02  # processors round differently, by far less than this
_loading = threading.Lock()


@dataclass(frozen=True)
class Published:
    """A network's file on the hub, and how to tell that a copy of it is right."""

    repository: str
    revision: str
    file: str
    sha256: str
    example_shape: tuple[int, ...]
    example_range: tuple[float, float]
    answer: tuple[float, ...]  # the `known_answer`
    repair: Callable[[Any], None]  # changes its ONNX graph so that it runs


def fixed_numbers(label: bytes, count: int) -> Floats:
    """From 0 to 1, and the same in every release of NumPy."""
    return np.frombuffer(hashlib.shake_128(label).digest(count), np.uint8) / np.float32(255)


def known_answer(network: Network, published: Published) -> Floats:
    """The direction of its outputs for a fixed input, as eight numbers."""
    (low, high), shape = published.example_range, published.example_shape
    example = low + (high - low) * fixed_numbers(b"input", int(np.prod(shape))).reshape(shape)
    outputs = np.concatenate([each.ravel() for each in network.outputs(example)])
    weights = 2 * fixed_numbers(b"answer", 8 * len(outputs)).reshape(8, -1) - 1
    answer: Floats = np.einsum("an,n->a", weights, outputs) / np.linalg.norm(outputs)
    return answer


def _read(path: Path) -> bytes:
    with open_file(path) as file:
        return file.read()


def _is_published(data: bytes, published: Published) -> bool:
    return hashlib.sha256(data).hexdigest() == published.sha256


def downloaded(published: Published, progress: Progress = no_progress) -> bytes:
    """From Hugging Face's cache, or else from the hub. Only the published bytes are returned."""
    names = published.repository, published.file
    with quiet_hub() as hub:
        cached = hub.try_to_load_from_cache(*names, revision=published.revision)
        with suppress(OSError):
            if isinstance(cached, str) and _is_published(data := _read(Path(cached)), published):
                return data
        try:
            path = hub.hf_hub_download(
                *names,
                revision=published.revision,
                token=False,
                force_download=isinstance(cached, str),
                tqdm_class=silent_bar(f"Downloading {published.file}", progress),
            )
        except Exception as error:  # the client's and its transport's have no other common base
            cause = str(error).strip().partition("\n")[0]
            raise InstallationError(
                f"{published.file} cannot be downloaded ({cause}). {_REMEDY}"
            ) from error
    if not _is_published(data := _read(Path(path)), published):
        raise InstallationError(f"the download of {published.file} has a wrong digest. {_REMEDY}")
    return data


def _from_folder(folder: str, published: Published) -> bytes:
    if not os.path.isfile(path := Path(folder, published.file)):
        raise InstallationError(f"{FOLDER_VARIABLE} is set, but there is no {path}. {_REMEDY}")
    return _read(path)


def _repaired(data: bytes, repair: Callable[[Any], None]) -> bytes:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(data)
        repair(model.graph)
    except (DecodeError, LookupError, ValueError) as error:
        raise StoredFileError("it is not that network") from error
    return bytes(model.SerializeToString())


def checked_network(data: bytes, published: Published) -> Network:
    try:
        graph = _repaired(data, published.repair)
        network = Network(graph, is_trusted=_is_published(data, published))
        misses = np.abs(known_answer(network, published) - published.answer)
        if not (misses <= _ANSWER_TOLERANCE).all():
            raise StoredFileError("it does not give the known answer")
    except StoredFileError as error:
        raise InstallationError(f"{published.file} cannot be used: {error}. {_REMEDY}") from error
    return network


@cache
def _loaded_from(folder: str) -> dict[Published, Network]:
    return {}


def pretrained(published: Published, progress: Progress = no_progress) -> Network:
    """It is loaded once in a process. With AVBIO_MODELS set, the hub is never asked."""
    folder = os.environ.get(FOLDER_VARIABLE, "")
    if published not in (loaded := _loaded_from(folder)):
        with no_fork(), _loading:
            if published not in loaded:
                data = (
                    _from_folder(folder, published) if folder else downloaded(published, progress)
                )
                loaded[published] = checked_network(data, published)
    return loaded[published]
