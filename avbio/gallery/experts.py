"""The experts that a gallery keeps, so that its templates outlive the release that made them."""

import hashlib
import weakref
from collections.abc import Mapping
from dataclasses import replace

from avbio.core.errors import InputError, StoredFileError
from avbio.gallery.store import Transaction
from avbio.identity.embedders import Trait
from avbio.identity.expert import Expert, bundled_bytes

Given = Mapping[Trait, Expert | None]

# Galleries that hold the same expert share one loaded copy.
_loaded: weakref.WeakValueDictionary[bytes, Expert] = weakref.WeakValueDictionary()


def checked_experts(voice: Expert | None, face: Expert | None) -> Given:
    given: Given = {"voice": voice, "face": face}
    for trait, expert in given.items():
        if expert is not None and not (isinstance(expert, Expert) and expert.trait == trait):
            raise InputError(f"{trait} must be a {trait} expert from avbio.calibrate_expert")
    return given


def store_experts(given: Given, rows: Transaction) -> None:
    for trait, expert in given.items():
        file = bundled_bytes(trait) if expert is None else expert.to_bytes()
        rows.put_expert(trait, hashlib.sha256(file).digest(), file)


def stored_expert(rows: Transaction, gallery: str, trait: Trait, given: Expert | None) -> Expert:
    """`given` supplies the function of an expert that is the caller's own."""
    if (digest := rows.expert_digest(trait)) is None:
        raise StoredFileError(f"{gallery} is damaged: its {trait} expert is missing")
    stored = _loaded.get(digest) or Expert.from_bytes(rows.expert_file(trait) or b"", gallery)
    _loaded[digest] = stored
    if given is not None and given.name != stored.name:
        raise InputError(
            f'{gallery} was made with the {trait} expert "{stored.name}", not "{given.name}"'
        )
    return stored if given is None or stored.embed else replace(stored, embed=given.embed)
