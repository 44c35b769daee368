"""Challenges: each has an ID, a phrase and a lifetime, and serves one attempt."""

import secrets
from dataclasses import dataclass

from avbio.core.errors import InputError
from avbio.gallery.store import Key, Moment, StoredChallenge, Transaction
from avbio.phrases.drawing import Phrase

_MOST_OPEN = 32  # for one name; the oldest gives way
_CLOCK_SLACK_SECONDS = 2  # by which a clock may be stepped back


def _is_open(challenge: StoredChallenge, moment: Moment) -> bool:
    ages = [moment.seconds - challenge.issued]
    if moment.host == challenge.host:
        ages.append(moment.host_seconds - challenge.host_seconds)
    return challenge.expires > challenge.issued and all(
        -_CLOCK_SLACK_SECONDS <= age < challenge.expires - challenge.issued for age in ages
    )


@dataclass(frozen=True)
class Challenge:
    """What an attempt must answer. `failure` is the reason if it cannot."""

    phrase: Phrase | None = None
    failure: str | None = None


def id_of(challenge: str | None) -> str | None:
    """From what `Gallery.challenge` returned, or from its ID."""
    if not isinstance(challenge, str | None) or (
        isinstance(challenge, Phrase) and not challenge.id
    ):
        raise InputError(
            f"challenge must be what challenge() returned, or its id; got {challenge!r}"
        )
    return challenge.id if isinstance(challenge, Phrase) else challenge


def issue(rows: Transaction, key: Key, phrase: Phrase, seconds: float) -> None:
    """It gives the phrase its ID, which a command line cannot take for an option."""
    now, phrase.id = rows.now(), secrets.token_hex(16)
    for each in rows.challenges(key)[: 1 - _MOST_OPEN]:
        rows.delete_challenge(key, each.id)
    times = now.seconds, now.seconds + seconds, now.host, now.host_seconds
    rows.add_challenge(key, StoredChallenge(phrase.id, str(phrase), phrase.language, *times))


def find(rows: Transaction, key: Key, challenge_id: str | None, moment: Moment) -> Challenge:
    """The one with that ID or, without an ID, the newest."""
    stored = [each for each in rows.challenges(key) if challenge_id in (None, each.id)]
    if not stored:
        return Challenge(failure="no_challenge")
    if stored[-1].phrase is None:
        return Challenge(failure="phrase_spent")
    phrase = Phrase(stored[-1].phrase)
    phrase.id, phrase.language = stored[-1].id, stored[-1].language
    return Challenge(phrase, None if _is_open(stored[-1], moment) else "phrase_expired")


def spend(rows: Transaction, key: Key, found: Challenge, moment: Moment) -> Challenge:
    """What `find` gave earlier, unless another attempt has spent it since."""
    if found.phrase is None or found.phrase.id is None:
        return found
    again = find(rows, key, found.phrase.id, moment)
    rows.spend_challenge(key, found.phrase.id)
    return again
