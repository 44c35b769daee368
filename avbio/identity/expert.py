"""An expert turns a voice or a face into a template, and two templates into a calibrated score."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from avbio._native.products import matmul
from avbio.core.arrays import Floats, finite_array, parameter_array, unit_rows
from avbio.core.errors import InputError, StoredFileError
from avbio.core.files import StrPath
from avbio.identity.embedders import CALLERS_KIND, CALLERS_PREPROCESSING, TRAITS, Embedder, Trait
from avbio.identity.face import FaceEmbedder
from avbio.identity.voice import VoiceEmbedder
from avbio.stats.calibration import Calibration, Thresholds
from avbio.weights.bundled import DATA
from avbio.weights.storage import Arrays, Storable, load_one_of, nested, part, read_one_of

Embed = Callable[[Any], ArrayLike]

_EMBEDDERS: dict[tuple[str, str], type[Embedder]] = {
    ("voice", VoiceEmbedder.KIND): VoiceEmbedder,
    ("face", FaceEmbedder.KIND): FaceEmbedder,
}
# Format 1 names no kind. It has these, or with no arrays a caller's function.
_FORMAT_1_KINDS = {"voice": VoiceEmbedder.KIND, "face": FaceEmbedder.KIND}
_NEAREST_COHORT = 50
_BLOCK_ROWS = 96
_POOLED_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Templates:
    """A row for each person or probe. `levels` and `spreads` describe its scores in the cohort."""

    vectors: Floats  # (n, D) of unit length
    levels: Floats
    spreads: Floats

    @classmethod
    def of(cls, vectors: Floats, cohort: Floats) -> "Templates":
        units = unit_rows(vectors).astype(np.float32)
        blocks = (units[first : first + _BLOCK_ROWS] for first in range(0, len(units), _BLOCK_ROWS))
        cosines = np.vstack([matmul(cohort, block.T).T for block in blocks])
        nearest = np.sort(cosines, axis=1)[:, -_NEAREST_COHORT:]
        return cls(units, nearest.mean(axis=1), nearest.std(axis=1) + 1e-3)

    def __getitem__(self, rows: slice) -> "Templates":
        return Templates(self.vectors[rows], self.levels[rows], self.spreads[rows])

    def similarities(self, probe: "Templates") -> Floats:
        """(n,) cosines with one probe, standardised by how both sides score in the cohort."""
        # Unlike BLAS, einsum rounds a row alike however many rows there are.
        cosines = np.einsum("ij,j->i", self.vectors, probe.vectors[0])
        normalised: Floats = (cosines - self.levels) / self.spreads + (
            cosines - probe.levels
        ) / probe.spreads
        return normalised / 2


def embeddings(embed: Embed, parts: Sequence[Any], size: int | None = None) -> Floats:
    """(n, D), checked, since the function may be a caller's."""
    rows: dict[int, Floats] = {}  # a portrait can stand for several moments
    for each in parts:
        if id(each) not in rows:
            rows[id(each)] = finite_array(embed(each), "an embedding", (size,))
            size = len(rows[id(each)])
    return np.array([rows[id(each)] for each in parts], np.float32)


def pooled(vectors: Floats) -> Floats:
    """One direction for a recording's parts, from the majority that agree best.

    That drops blurred frames, and a second face that is spliced into the track.
    """
    units, keep = unit_rows(vectors), int(np.ceil(_POOLED_SHARE * len(vectors)))
    likeness = np.einsum("ad,bd->ab", units, units)
    middle = np.sort(likeness, axis=1)[:, -keep:].sum(axis=1).argmax()
    return unit_rows(units[np.argsort(-likeness[middle], kind="stable")[:keep]].mean(axis=0))


@dataclass(frozen=True, eq=False)
class Expert(Storable):
    """An embedding function with its calibration. Make one with `avbio.calibrate_expert`.

    A gallery only takes an expert of the `name` that it was made with.
    """

    KIND: ClassVar[str] = "identity-expert"
    FORMAT: ClassVar[int] = 2

    trait: Trait
    name: str
    embed: Embed | None  # a caller's function is not stored, so it is missing until it is given
    centre: Floats
    cohort: Floats  # (people, D): other people's templates, the same for everyone
    calibration: Calibration
    thresholds: Thresholds
    lowest_genuine: float  # two files that score below this plainly show different people

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.embed, Embedder)

    def vector(self, parts: Sequence[Any]) -> Floats:
        """Of one recording: its speech as one part, or its portraits."""
        if self.embed is None:
            raise InputError(f'the {self.trait} expert "{self.name}" needs its embedding function')
        return pooled(embeddings(self.embed, parts, len(self.centre)) - self.centre)

    def templates(self, vectors: Floats) -> Templates:
        return Templates.of(vectors, self.cohort)

    def scores(self, people: Templates, probe: Templates) -> Floats:
        """(people,) log-likelihood ratios of the same person against a stranger."""
        return self.calibration(people.similarities(probe)[:, None])

    @classmethod
    def load(cls, path: StrPath, embed: Embed | None = None) -> "Expert":
        """`embed` is the function that the expert was calibrated with, unless it is avbio's own."""
        expert = load_one_of(path, cls)
        return expert if embed is None else replace(expert, embed=embed)

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "Expert":
        return read_one_of(io.BytesIO(data), name, cls)

    def to_arrays(self) -> dict[str, Any]:
        own = self.embed if isinstance(self.embed, Embedder) else None
        return {
            "trait": self.trait,
            "name": self.name,
            "embedder_kind": own.KIND if own else CALLERS_KIND,
            "preprocessing": own.PREPROCESSING if own else CALLERS_PREPROCESSING,
            "centre": self.centre,
            "cohort": self.cohort.astype(np.float16),
            "lowest_genuine": self.lowest_genuine,
            **nested("embedder", own.to_arrays() if own else {}),
            **nested("calibration", self.calibration.to_arrays()),
            **nested("thresholds", self.thresholds.to_arrays()),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Expert":
        trait = TRAITS[TRAITS.index(str(arrays["trait"]))]
        centre = finite_array(arrays["centre"], "centre", (None,))
        return cls(
            trait,
            str(arrays["name"]),
            _stored_embedder(trait, arrays),
            centre,
            finite_array(arrays["cohort"].astype(np.float32), "cohort", (None, len(centre))),
            Calibration.from_arrays(part("calibration", arrays)),
            Thresholds.from_arrays(part("thresholds", arrays)),
            float(parameter_array(arrays["lowest_genuine"], "lowest_genuine", ())),
        )


def _stored_embedder(trait: Trait, arrays: Arrays) -> Embedder | None:
    own = part("embedder", arrays)
    kind = str(arrays.get("embedder_kind", _FORMAT_1_KINDS[trait] if own else CALLERS_KIND))
    version, found = int(arrays.get("preprocessing", 1)), _EMBEDDERS.get((trait, kind))
    if found and version == found.PREPROCESSING:
        return found.from_arrays(own)
    if (kind, version) == (CALLERS_KIND, CALLERS_PREPROCESSING):
        return None
    raise StoredFileError(
        f"this release has no {trait} embedder {kind!r} of preprocessing {version}. Upgrade avbio."
    )


@cache
def bundled_expert(trait: Trait) -> Expert:
    return Expert.from_bytes(bundled_bytes(trait), f"the bundled {trait} expert")


@cache
def bundled_bytes(trait: Trait) -> bytes:
    return (DATA / f"{trait}-default.npz").read_bytes()
