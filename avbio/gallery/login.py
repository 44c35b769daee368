"""Verify one person. A login also spends a challenge, counts failures and refuses reuse."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass, replace

from avbio.core.deadlines import deadline
from avbio.core.errors import AvbioError
from avbio.gallery import audit, challenges, guessing, register, reuse, rosters
from avbio.gallery.challenges import Challenge
from avbio.gallery.context import Context, Shown
from avbio.gallery.names import key_of
from avbio.gallery.store import Key, Transaction
from avbio.identity.decision import Decision
from avbio.identity.enrolment import first_templates
from avbio.identity.expert import Experts, newest
from avbio.identity.result import IdentityResult, locked_out
from avbio.identity.samples import Probe, Sample
from avbio.media import Source
from avbio.phrases.drawing import Phrase


@dataclass(frozen=True)
class Claim:
    name: str
    probe: Shown
    audio: Source | None
    traits: set[str]
    rate: float
    timeout: float | None


def _compared(
    context: Context, claim: Claim, sample: Sample, experts: Experts
) -> tuple[IdentityResult, Experts]:
    """The result, and the experts that hold the person's templates."""
    with context.store.reading() as rows:
        around = rosters.around(rows, experts, register.enrolled_key(rows, claim.name))
    row = around.names.index(claim.name)
    probe = Probe.of(sample, around.experts_for(experts, row), context.threads)
    result = Decision(around, probe, experts, claim.traits, claim.rate).result_of(row)
    return result, {number: each for number, each in experts.items() if around.holds(number)[row]}


def verify(context: Context, claim: Claim) -> IdentityResult:
    """Not as a login: it changes nothing."""
    experts = context.prepared(claim.traits)
    with context.store.reading() as rows:
        register.enrolled_key(rows, claim.name)
    with deadline(claim.timeout):
        seen = context.observe(claim.probe, claim.traits, experts, claim.audio)
        return _compared(context, claim, context.sample(seen, claim.traits, claim.rate), experts)[0]


def refusal_if_locked(rows: Transaction, name: str) -> IdentityResult | None:
    key = register.enrolled_key(rows, name)
    if not (seconds := guessing.seconds_locked(rows, key)):
        return None
    audit.record(rows, key, "login", verdict="reject", reason="locked", seconds=seconds)
    return locked_out(name, seconds)


def _record_any_lock(rows: Transaction, key: Key, reason: str) -> float | None:
    if seconds := guessing.seconds_locked(rows, key):
        audit.record(rows, key, "lock", reason=reason, seconds=seconds)
    return seconds or None


def log_in(context: Context, claim: Claim, challenge_id: str | None) -> IdentityResult:
    """A file that cannot be read raises before anything is spent or counted."""
    key, challenge = key_of(claim.name), Challenge()
    with context.store.writing(key) as rows:
        if (locked := refusal_if_locked(rows, claim.name)) is not None:
            return locked
        moment = rows.now()
        if "phrase" in claim.traits or rows.guard(key).needs_phrase:
            challenge = challenges.find(rows, key, challenge_id, moment)
    experts, listener = context.prepared(claim.traits), context.listener(challenge)
    with deadline(claim.timeout):
        seen = context.observe(claim.probe, claim.traits, experts, claim.audio)
        with context.store.writing(key) as rows:
            if (locked := refusal_if_locked(rows, claim.name)) is not None:
                return locked
            challenge = challenges.spend(rows, key, challenge, moment)
            guessing.strike(rows, key)
        with _failing_softly(context, claim.name):
            sample = context.sample(seen, claim.traits, claim.rate, listener)
            with _reuse_check(context, key, sample) as reuse_check:
                result, holding = _compared(context, claim, sample, experts)
                is_reused, compared = reuse_check() if result else (False, set())
            result = result.refused("replay") if is_reused else result
            if challenge.failure:
                result = result.refused(challenge.failure)
            names = context.model_names(holding, "liveness" in claim.traits, listener)
            newer = {n: expert for n, expert in newest(experts).items() if n not in holding}
            return _settled(context, result, sample, newer, names, compared)


@contextmanager
def _failing_softly(context: Context, name: str) -> Iterator[None]:
    """An error while an attempt is judged, such as a timeout, counts as a poor recording."""
    try:
        yield
    except Exception as error:
        with suppress(AvbioError), context.store.writing(key_of(name)) as rows:
            key = register.enrolled_key(rows, name)
            audit.record(rows, key, "login", verdict="error", reason=type(error).__name__)
            guessing.count_as_poor(rows, key)
            _record_any_lock(rows, key, "failed_logins")
        raise


def _repeats(sample: Sample, stored: set[bytes]) -> bool:
    return sample.soundprint is not None and reuse.is_among(sample.soundprint, stored)


@contextmanager
def _reuse_check(
    context: Context, key: Key, sample: Sample
) -> Iterator[Callable[[], tuple[bool, set[bytes]]]]:
    """A function that gives whether it is a replay, and of which fingerprints that is known. With
    threads to spare, the work starts at once."""

    def check() -> tuple[bool, set[bytes]]:
        with context.store.reading() as rows:
            stored = reuse.fingerprints(rows, key)
        return _repeats(sample, stored), stored

    with ThreadPoolExecutor(1) as pool:
        is_ahead = context.threads is None and not sample.lacks
        yield pool.submit(copy_context().run, check).result if is_ahead else check


def was_not_judged(result: IdentityResult) -> bool:
    """A recording that got a score could have passed, so it is a whole try even if undecided."""
    live = result.liveness
    is_weak = live is not None and live.verdict == "undecided" and live.best_score is not None
    # Nor may the count depend on the person, or a lock would tell who is enrolled.
    is_of_person = result.reason in ("twin_unclear", "not_enrolled")
    return result.verdict == "undecided" and not is_of_person and not is_weak


def _settled(
    context: Context,
    result: IdentityResult,
    sample: Sample,
    newer: Experts,
    model_names: dict[str, object],
    compared: set[bytes],
) -> IdentityResult:
    """Of two logins that race with one recording, only one wins: the fingerprints that have come
    since those that were `compared` are looked at while no other can be added."""
    vectors = first_templates(sample, newer, context.threads) if result else {}
    with context.store.writing(None if vectors else key_of(result.name)) as rows:
        key = register.enrolled_key(rows, result.name)
        if result and _repeats(sample, reuse.fingerprints(rows, key) - compared):
            result = result.refused("replay")
        audit.record(rows, key, "login", **audit.result_details(result), **model_names)
        if result:
            assert sample.soundprint is not None  # a login has speech
            reuse.remember(rows, key, sample.soundprint.fingerprint(), is_enrolment=False)
            register.move_over(rows, newer, key, vectors)
            guessing.clear(rows, key)
            return result
        if was_not_judged(result):
            guessing.count_as_poor(rows, key)
        return replace(result, retry_in=_record_any_lock(rows, key, "failed_logins"))


def issue_challenge(rows: Transaction, key: Key, phrase: Phrase, seconds: float) -> None:
    """For a login, or for a sign-up if the key is not enrolled."""
    is_enrolled = bool(rows.people([key]))
    was_locked = is_enrolled and guessing.seconds_locked(rows, key) > 0
    if is_enrolled and not guessing.count_phrase(rows, key):
        seconds = 0
    challenges.issue(rows, key, phrase, seconds)
    audit.record(rows, key, "challenge", seconds=seconds)
    if is_enrolled and not was_locked:
        _record_any_lock(rows, key, "unanswered_challenges")
