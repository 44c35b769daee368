"""Time two calls side by side."""

import time

import numpy as np


def seconds_per_call(call, at_least=0.05):
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < at_least:
        call()
        count += 1
    return elapsed / count


def side_by_side(first, second, rounds=9, warm=True):
    """Each call's median seconds, and the first's time over the second's as text with its range.

    The calls take turns, so that a busy moment of the machine slows both.
    """
    if warm:
        first(), second()
    times = np.array([[seconds_per_call(call) for call in (first, second)] for _ in range(rounds)])
    low, middle, high = np.quantile(times[:, 0] / times[:, 1], [0, 0.5, 1])
    digits = 2 if middle < 2 else 1 if middle < 20 else 0
    spread = f" ({low:.{digits}f} to {high:.{digits}f})" if rounds > 1 else ""
    return *np.median(times, axis=0), f"{middle:.{digits}f}{spread}"
