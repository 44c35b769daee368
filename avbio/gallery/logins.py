"""What stops replays: fingerprints of past recordings, and challenges."""

import time
from dataclasses import dataclass

from avbio.gallery.store import Key, StoredChallenge, Transaction

# For each person: about 80 minutes of sound, or 1,000 logins of 5 s. The oldest logins go first.
_MOST_FINGERPRINT_BYTES = 200_000


def fingerprints(rows: Transaction, key: Key) -> bytes:
    return b"".join(each.hashes for each in rows.fingerprints(key))


def remember(rows: Transaction, key: Key, fingerprint: bytes, is_enrolment: bool) -> None:
    rows.add_fingerprint(key, is_enrolment, fingerprint)
    # Enrolments have half of the room to themselves, so that logins cannot push them out.
    room = {False: _MOST_FINGERPRINT_BYTES, True: _MOST_FINGERPRINT_BYTES // 2}
    for each in sorted(rows.fingerprints(key), key=lambda f: (not f.is_enrolment, -f.number)):
        if len(each.hashes) > room[each.is_enrolment]:
            rows.delete_fingerprint(each.number)
        else:
            room = {kind: left - len(each.hashes) for kind, left in room.items()}


@dataclass(frozen=True)
class Challenge:
    """What a login must answer. `failure` is the reason if it cannot."""

    phrase: str | None = None
    failure: str | None = None


def set_challenge(rows: Transaction, key: Key, phrase: str, seconds: float) -> None:
    rows.put_challenge(key, StoredChallenge(phrase, time.time() + seconds))


def take_challenge(rows: Transaction, key: Key) -> Challenge:
    """Spend the person's phrase. The row stays, so that they need one from now on."""
    if (stored := rows.challenge(key)) is None:
        return Challenge()
    if stored.phrase is None:
        return Challenge(failure="phrase_spent")
    rows.put_challenge(key, stored._replace(phrase=None))
    is_fresh = stored.expires > time.time()
    return Challenge(stored.phrase) if is_fresh else Challenge(failure="phrase_expired")
