"""Count a person's failed logins, and lock them for a time that grows.

An attempt is counted as failed before it is judged, so attempts made in parallel gain nothing.
"""

from avbio.gallery.store import Guard, Key, Transaction

# In strikes. A recording that cannot be judged is cheaper, but never a free try.
_FAILURE, _POOR_RECORDING = 3, 1
_LOCKING_STRIKES = 5 * _FAILURE
_FIRST_LOCK_SECONDS, _LONGEST_LOCK_SECONDS = 60, 24 * 3600
# Whoever can draw phrases without end can wait for one that they have a recording of.
_PHRASES_A_FAILURE = 50


def _lock_seconds(guard: Guard) -> float:
    doublings = (guard.strikes - _LOCKING_STRIKES) // _FAILURE
    if doublings < 0:
        return 0
    return float(min(_FIRST_LOCK_SECONDS << min(doublings, 30), _LONGEST_LOCK_SECONDS))


def seconds_locked(rows: Transaction, key: Key) -> float:
    """It needs a writing transaction: a lock from a clock that was ahead starts again now."""
    guard, now = rows.guard(key), rows.now().seconds
    if guard.struck > now:
        rows.put_guard(key, guard := guard._replace(struck=now))
    return max(guard.struck + _lock_seconds(guard) - now, 0)


def strike(rows: Transaction, key: Key) -> None:
    guard, now = rows.guard(key), rows.now().seconds
    rows.put_guard(key, guard._replace(strikes=guard.strikes + _FAILURE, struck=now))


def count_as_poor(rows: Transaction, key: Key) -> None:
    """In place of the failure that `strike` counted."""
    guard = rows.guard(key)
    rows.put_guard(key, guard._replace(strikes=max(guard.strikes - _FAILURE + _POOR_RECORDING, 0)))


def clear(rows: Transaction, key: Key) -> None:
    rows.put_guard(key, Guard(rows.guard(key).needs_phrase))


def count_phrase(rows: Transaction, key: Key) -> bool:
    """From now on the person's logins need a phrase. False if too many were drawn during a lock."""
    drawn = (rows.guard(key).phrases_drawn + 1) % _PHRASES_A_FAILURE
    if not drawn and seconds_locked(rows, key):
        return False
    rows.put_guard(key, rows.guard(key)._replace(needs_phrase=True, phrases_drawn=drawn))
    if not drawn:
        strike(rows, key)
    return True
