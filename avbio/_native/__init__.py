"""Chooses the build of the Cython core that suits this processor."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import TypeVar

from avbio.core.errors import InputError, InstallationError

Outcome = TypeVar("Outcome")
_VECTOR_BITS = {"baseline": 128, "avx2": 256, "avx512": 512}


def _is_built(name: str) -> bool:
    return importlib.util.find_spec(f"{__name__}._{name}") is not None


@cache
def build(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}._{name}")


if not _is_built("baseline"):
    # A checkout hides the installed package from a Python that is started inside it.
    __path__.extend(os.path.join(entry, "avbio", "_native") for entry in sys.path)
if not _is_built("baseline"):
    raise InstallationError("avbio's compiled core is missing. In its checkout, run: pip install .")

LEVELS = tuple(
    name
    for name, bits in _VECTOR_BITS.items()
    if bits <= build("baseline").processor_vector_bits() and _is_built(name)
)
level = os.environ.get("AVBIO_SIMD", "").strip().lower() or LEVELS[-1]
if level not in LEVELS:
    raise InstallationError(f"AVBIO_SIMD={level} cannot run here; choose from {', '.join(LEVELS)}")


def simd_level() -> str:
    """The instruction set that the kernels use: "baseline", "avx2" or "avx512"."""
    return level


def fastest() -> ModuleType:
    return build(level)


def with_enough_precision(attempt: Callable[[ModuleType], Outcome | None]) -> Outcome:
    """Run `attempt` on the fast float build and, if it returns None, on the double build."""
    for name in (level, "double"):
        if (outcome := attempt(build(name))) is not None:
            return outcome
    raise InputError("the values are too large to score, even in double precision")
