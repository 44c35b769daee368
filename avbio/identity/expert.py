"""An expert turns a voice or a face into a template, and two templates into a calibrated score."""

import io
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar, Literal, cast, get_args

import numpy as np

from avbio._native.products import matmul
from avbio.core.arrays import Floats, Integers, finite_array, parameter_array, unit_rows
from avbio.core.errors import InputError, StoredFileError
from avbio.core.files import StrPath
from avbio.core.progress import Progress, no_progress
from avbio.identity.camplus import CamPlusEmbedder
from avbio.identity.embedders import (
    CALLERS_KIND,
    CALLERS_PREPROCESSING,
    TRAITS,
    Embed,
    Embedder,
    Trait,
    plain_embeddings,
    pooled,
)
from avbio.identity.face import FaceEmbedder
from avbio.identity.material import Material
from avbio.identity.sface import SFaceEmbedder
from avbio.identity.voice import VoiceEmbedder
from avbio.stats.calibration import Calibration, Thresholds
from avbio.weights.bundled import DATA
from avbio.weights.pretrained import Published, pretrained
from avbio.weights.storage import Arrays, Storable, load_one_of, nested, part, read_one_of

_EMBEDDERS: dict[tuple[str, str], type[Embedder]] = {
    ("voice", VoiceEmbedder.KIND): VoiceEmbedder,
    ("voice", CamPlusEmbedder.KIND): CamPlusEmbedder,
    ("face", FaceEmbedder.KIND): FaceEmbedder,
    ("face", SFaceEmbedder.KIND): SFaceEmbedder,
}
# Format 1 names no kind. It has these, or with no arrays a caller's function.
_FORMAT_1_KINDS = {"voice": VoiceEmbedder.KIND, "face": FaceEmbedder.KIND}
_OPTIONAL = "stated_caution", "narrowband_axis", "narrowband_penalty"
_NEAREST_COHORT = 50
_BLOCK_ROWS = 96
# In impostor widths, for an expert that states none, and so does not allow for a telephone.
_USUAL_CAUTION, _TELEPHONE_CAUTION = 0.3, 1.15


@dataclass(frozen=True, eq=False)
class Templates:
    """A row for each person or probe. `levels` and `spreads` describe its scores in the cohort."""

    vectors: Floats  # (n, D) of unit length
    levels: Floats
    spreads: Floats

    @classmethod
    def of(cls, vectors: Floats, cohort: Floats) -> "Templates":
        units = unit_rows(vectors).astype(np.float32)
        if not len(cohort):  # its similarities are plain cosines
            return cls(units, np.zeros(len(units), np.float32), np.ones(len(units), np.float32))
        blocks = (units[first : first + _BLOCK_ROWS] for first in range(0, len(units), _BLOCK_ROWS))
        cosines = np.vstack([matmul(cohort, block.T).T for block in blocks])
        nearest = np.sort(cosines, axis=1)[:, -_NEAREST_COHORT:]
        return cls(units, nearest.mean(axis=1), nearest.std(axis=1) + 1e-3)

    @classmethod
    def joined(cls, parts: Iterable["Templates"]) -> "Templates":
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)))

    def __getitem__(self, rows: slice | Integers) -> "Templates":
        return Templates(self.vectors[rows], self.levels[rows], self.spreads[rows])

    def similarities(self, probe: "Templates") -> Floats:
        """(n,) cosines with one probe, standardised by how both sides score in the cohort."""
        # Unlike BLAS, einsum rounds a row alike however many rows there are.
        cosines = np.einsum("ij,j->i", self.vectors, probe.vectors[0])
        normalised: Floats = (cosines - self.levels) / self.spreads + (
            cosines - probe.levels
        ) / probe.spreads
        return normalised / 2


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
    lowest_within: float  # the same for two parts of one file
    # How much higher impostors score in a uniform group, until the gallery shows what it is like.
    stated_caution: float | None = None
    # A template's product with this is near 1 over a telephone line, and near 0 otherwise. Two that
    # share that channel seem more alike, by the penalty.
    narrowband_axis: Floats | None = None
    narrowband_penalty: float = 0

    @property
    def impostor_width(self) -> float:
        return self.thresholds(0.01) - self.thresholds(0.5)

    def caution(self, is_narrowband: bool) -> float:
        if self.stated_caution is not None:
            return self.stated_caution
        by_telephone = is_narrowband and self.trait == "voice"
        return self.impostor_width * (_TELEPHONE_CAUTION if by_telephone else _USUAL_CAUTION)

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.embed, Embedder)

    @property
    def networks(self) -> tuple[Published, ...]:
        """The pretrained ones that it runs."""
        return self.embed.NETWORKS if isinstance(self.embed, Embedder) else ()

    def prepare(self, progress: Progress = no_progress) -> None:
        """Fetch and load those now."""
        for each in self.networks:
            pretrained(each, progress)

    def vector(self, material: Material) -> Floats | str:
        """Of one recording, or the reason that it finds nothing to embed there."""
        if self.embed is None:
            raise InputError(f'the {self.trait} expert "{self.name}" needs its embedding function')
        if isinstance(self.embed, Embedder):
            rows = self.embed.of_material(material)
        else:
            rows = plain_embeddings(self.embed, material)
        if isinstance(rows, str):
            return rows
        return pooled(finite_array(rows, "an embedding", (None, len(self.centre))) - self.centre)

    def templates(self, vectors: Floats) -> Templates:
        return Templates.of(vectors, self.cohort)

    def scores(self, people: Templates, probe: Templates) -> Floats:
        """(people,) log-likelihood ratios of the same person against a stranger."""
        similarities = people.similarities(probe)
        if self.narrowband_axis is not None and (own := self._narrowness(probe)).any():
            similarities = similarities - self.narrowband_penalty * self._narrowness(people) * own
        scores: Floats = similarities * self.calibration.weights[:1] + self.calibration.bias
        return scores

    def _narrowness(self, templates: Templates) -> Floats:
        assert self.narrowband_axis is not None
        products = np.einsum("ij,j->i", templates.vectors, self.narrowband_axis)
        narrowness: Floats = (2 * products - 0.5).clip(0, 1)
        return narrowness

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
        optional = {name: getattr(self, name) for name in _OPTIONAL}
        return {
            **{name: value for name, value in optional.items() if value is not None},
            "trait": self.trait,
            "name": self.name,
            "embedder_kind": own.KIND if own else CALLERS_KIND,
            "preprocessing": own.PREPROCESSING if own else CALLERS_PREPROCESSING,
            "centre": self.centre,
            "cohort": self.cohort.astype(np.float16),
            "lowest_genuine": self.lowest_genuine,
            "lowest_within": self.lowest_within,
            **nested("embedder", own.to_arrays() if own else {}),
            **nested("calibration", self.calibration.to_arrays()),
            **nested("thresholds", self.thresholds.to_arrays()),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Expert":
        trait = TRAITS[TRAITS.index(str(arrays["trait"]))]
        centre = finite_array(arrays["centre"], "centre", (None,))
        cohort = arrays["cohort"].astype(np.float32)
        lowest = [arrays["lowest_genuine"], arrays.get("lowest_within", arrays["lowest_genuine"])]
        between, within = parameter_array(lowest, "the lowest scores", (2,))
        shapes = zip(_OPTIONAL, [(), centre.shape, ()], strict=True)
        optional: dict[str, Any] = {
            name: parameter_array(arrays[name], name, shape)[()]
            for name, shape in shapes
            if name in arrays
        }
        return cls(
            trait,
            str(arrays["name"]),
            _stored_embedder(trait, arrays),
            centre,
            finite_array(cohort, "cohort", (None, len(centre))) if len(cohort) else cohort,
            Calibration.from_arrays(part("calibration", arrays)),
            Thresholds.from_arrays(part("thresholds", arrays)),
            float(between),
            float(within),
            **optional,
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


# A gallery numbers its experts. Of two for one trait, the later is the newer.
Experts = Mapping[int, Expert]
ExpertSet = Literal["pretrained", "bundled"]
DEFAULT_EXPERTS: ExpertSet = "pretrained"


def checked_set(experts: object) -> ExpertSet:
    for each in get_args(ExpertSet):
        if experts == each:
            return cast(ExpertSet, each)
    raise InputError(f'experts must be "pretrained" or "bundled"; got {experts!r}')


def chosen_set(experts: object) -> ExpertSet:
    return DEFAULT_EXPERTS if experts is None else checked_set(experts)


@cache
def own_expert(trait: Trait, experts: ExpertSet) -> Expert:
    return Expert.from_bytes(own_expert_bytes(trait, experts), f"the {experts} {trait} expert")


@cache
def own_expert_bytes(trait: Trait, experts: ExpertSet) -> bytes:
    """A pretrained expert's file has its calibration, and only the digests of its networks."""
    return (DATA / f"{trait}-{experts}.npz").read_bytes()


def of_traits(experts: Experts, traits: Collection[str]) -> Experts:
    return {number: expert for number, expert in experts.items() if expert.trait in traits}


def newest(experts: Experts) -> Experts:
    """Of each trait."""
    numbers = {experts[number].trait: number for number in sorted(experts)}
    return {number: experts[number] for number in numbers.values()}
