"""How far out of step the standards allow the sound to be."""

from contextlib import suppress

from avbio.core.errors import InputError

Tolerance = tuple[float, float]  # the earliest and the latest offset, in seconds

# EBU R37's limits for a whole chain, and ITU-R BT.1359's thresholds for viewers.
TOLERANCES: dict[str, Tolerance] = {
    "ebu-r37": (-0.040, 0.060),
    "itu-detectable": (-0.045, 0.125),
    "itu-acceptable": (-0.090, 0.185),
}


def checked_tolerance(tolerance: str | float | Tolerance) -> Tolerance:
    """A standard's name, seconds each way, or the earliest and the latest."""
    with suppress(TypeError, ValueError):
        if isinstance(tolerance, str) and (name := tolerance.strip().lower()) in TOLERANCES:
            return TOLERANCES[name]
        early, late = (
            tolerance if isinstance(tolerance, tuple | list) else (-float(tolerance), tolerance)
        )
        if float(early) < float(late):
            return float(early), float(late)
    raise InputError(
        f"a tolerance is one of {', '.join(TOLERANCES)}, or seconds each way; got {tolerance!r}"
    )
