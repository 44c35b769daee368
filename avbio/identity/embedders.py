"""The kinds of embedder that an expert file can name."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal

from avbio.core.arrays import Floats
from avbio.weights.storage import Arrays

Trait = Literal["voice", "face"]
TRAITS: tuple[Trait, ...] = ("voice", "face")
# The version of what a caller's function is fed: grey portraits, or speech without long pauses.
CALLERS_KIND, CALLERS_PREPROCESSING = "function", 1


class Embedder(ABC):
    """One of avbio's own. `KIND` names it in a file, and never changes.

    `PREPROCESSING` is the version of the code that turns a recording into its input. Stored
    templates depend on that code, so a change to it needs a new version beside the old.
    """

    KIND: ClassVar[str]
    PREPROCESSING: ClassVar[int]

    @abstractmethod
    def __call__(self, part: Any) -> Floats: ...

    @abstractmethod
    def to_arrays(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays) -> "Embedder": ...
