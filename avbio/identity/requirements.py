"""What a caller can require of a recording."""

from collections.abc import Collection, Iterable, Sequence

from avbio.core.errors import InputError
from avbio.identity.embedders import TRAITS

WITHOUT_PHRASE = (*TRAITS, "liveness")
EVERYTHING = (*WITHOUT_PHRASE, "phrase")


def required(require: str | Iterable[str], allowed: Sequence[str] = EVERYTHING) -> set[str]:
    is_one = isinstance(require, str) or not isinstance(require, Iterable)
    given = [require] if is_one else list(require)
    if not all(trait in allowed for trait in given) or not set(given) & set(TRAITS):
        others = " and ".join(f'"{each}"' for each in allowed if each not in TRAITS)
        optional = others and f", and may add {others}"
        raise InputError(f'require needs "voice" or "face" or both{optional}; got {require!r}')
    return set(map(str, given))


def is_login(traits: Collection[str]) -> bool:
    return "liveness" in traits or "phrase" in traits
