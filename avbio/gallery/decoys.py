"""A login under a name that nobody has, and a sign-up under one that is taken. To whoever tries
one, it must go as any failed one does: the same faults of the recording, time and locks."""

from dataclasses import replace
from typing import NoReturn

import numpy as np

from avbio.core.errors import EnrolmentError
from avbio.gallery import guessing
from avbio.gallery.context import Context
from avbio.gallery.login import Claim, was_not_judged
from avbio.gallery.names import key_of
from avbio.gallery.signup import Enrolment
from avbio.identity.comparison import compare_vectors
from avbio.identity.embedders import TRAITS
from avbio.identity.enrolment import EnrolledFile, combined
from avbio.identity.expert import newest
from avbio.identity.requirements import WITHOUT_PHRASE
from avbio.identity.result import IdentityResult, locked_out
from avbio.identity.samples import Probe
from avbio.phrases.listening import listen_for


def log_in(context: Context, claim: Claim, phrase: str) -> IdentityResult:
    key, experts = key_of(claim.name), newest(context.prepared(claim.traits))
    seen = context.observe(claim.probe, claim.traits, experts)
    with context.store.writing(key) as rows:
        if seconds := guessing.seconds_locked(rows, key):
            return locked_out(claim.name, seconds)
        guessing.strike(rows, key)
    sample = context.sample(seen, claim.traits, claim.rate, listen_for(phrase, context.recogniser))
    nobody = {n: np.random.default_rng().normal(size=len(e.centre)) for n, e in experts.items()}
    probe = Probe.of(sample, experts, context.threads)
    result = compare_vectors(claim.name, nobody, probe, experts, claim.rate, claim.traits)
    if result.verdict != "undecided" and result.reason not in ("spoof", "wrong_phrase"):
        result = result.refused("unknown_person")
    with context.store.writing(key) as rows:
        if was_not_judged(result):
            guessing.count_as_poor(rows, key)
        return replace(result, retry_in=guessing.seconds_locked(rows, key) or None)


def sign_up(context: Context, request: Enrolment, phrase: str) -> NoReturn:
    experts, listener = newest(context.prepared(TRAITS)), listen_for(phrase, context.recogniser)
    seen = context.observe(request.sources[0], WITHOUT_PHRASE, experts)
    sample = context.sample(seen, WITHOUT_PHRASE, request.rate, listener)
    combined([EnrolledFile.of(sample, experts, context.threads)], {}, experts)
    raise EnrolmentError(f"{request.name!r} is already enrolled", "name_taken")
