"""The fingerprints of a person's past recordings, which stop them being used again."""

from avbio.gallery.store import Key, Transaction
from avbio.identity.fingerprints import Soundprint

# For each person: about 80 minutes of sound, or 1,000 logins of 5 s. The oldest logins go first.
_MOST_FINGERPRINT_BYTES = 200_000


def fingerprints(rows: Transaction, key: Key) -> set[bytes]:
    return {each.hashes for each in rows.fingerprints(key)}


def is_among(soundprint: Soundprint, stored: set[bytes]) -> bool:
    return soundprint.repeats(b"".join(sorted(stored)))


def remember(rows: Transaction, key: Key, fingerprint: bytes, is_enrolment: bool) -> None:
    rows.add_fingerprint(key, is_enrolment, fingerprint)
    # Enrolments have half of the room to themselves, so that logins cannot push them out.
    room = {False: _MOST_FINGERPRINT_BYTES, True: _MOST_FINGERPRINT_BYTES // 2}
    for each in sorted(rows.fingerprints(key), key=lambda f: (not f.is_enrolment, -f.number)):
        if len(each.hashes) > room[each.is_enrolment]:
            rows.delete_fingerprint(each.number)
        else:
            room = {kind: left - len(each.hashes) for kind, left in room.items()}
