"""The kinds of embedder that an expert file can name."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from avbio.core.arrays import Floats, finite_array, unit_rows
from avbio.core.errors import StoredFileError
from avbio.weights.pretrained import Published
from avbio.weights.storage import Arrays

Trait = Literal["voice", "face"]
TRAITS: tuple[Trait, ...] = ("voice", "face")
Embed = Callable[[Any], ArrayLike]

# The version of what a caller's function is fed: a material's `plain_parts`.
CALLERS_KIND, CALLERS_PREPROCESSING = "function", 1
_MAJORITY = 0.6


def embeddings(embed: Embed, parts: Sequence[Any], size: int | None = None) -> Floats:
    """(n, D), checked, since the function may be a caller's."""
    rows: dict[int, Floats] = {}  # a portrait can stand for several moments
    for each in parts:
        if id(each) not in rows:
            rows[id(each)] = finite_array(embed(each), "an embedding", (size,))
            size = len(rows[id(each)])
    return np.array([rows[id(each)] for each in parts], np.float32)


def plain_embeddings(embed: Embed, material: Any, size: int | None = None) -> Floats | str:
    parts = material.plain_parts()
    return parts if isinstance(parts, str) else embeddings(embed, parts, size)


def majority(vectors: Floats) -> list[int]:
    """The rows that agree best. That drops blurred frames, and a face that is spliced in."""
    units, keep = unit_rows(vectors), int(np.ceil(_MAJORITY * len(vectors)))
    likeness = np.einsum("ad,bd->ab", units, units)
    middle = np.sort(likeness, axis=1)[:, -keep:].sum(axis=1).argmax()
    return list(np.argsort(-likeness[middle], kind="stable")[:keep])


def pooled(vectors: Floats) -> Floats:
    """One direction for a recording's parts."""
    return unit_rows(unit_rows(vectors)[majority(vectors)].mean(axis=0))


class Embedder(ABC):
    """One of avbio's own. `KIND` names it in a file, and never changes.

    `PREPROCESSING` is the version of the code that turns a recording into its input. Stored
    templates depend on that code, so a change to it needs a new version beside the old.
    """

    KIND: ClassVar[str]
    PREPROCESSING: ClassVar[int]
    NETWORKS: ClassVar[tuple[Published, ...]] = ()  # the pretrained ones that it runs

    @abstractmethod
    def __call__(self, part: Any) -> Floats: ...

    def of_material(self, material: Any) -> Floats | str:
        """(parts, D), or the reason that it finds nothing to embed."""
        return plain_embeddings(self, material)

    @abstractmethod
    def to_arrays(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays) -> "Embedder": ...

    @classmethod
    def network_digests(cls) -> list[str]:
        return [each.sha256 for each in cls.NETWORKS]

    @classmethod
    def check_networks(cls, arrays: Arrays) -> None:
        if arrays["networks"].tolist() != cls.network_digests():
            raise StoredFileError(
                "an expert names networks that this release lacks. Upgrade avbio."
            )
