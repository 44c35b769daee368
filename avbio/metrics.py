"""Error rates, as fractions. A trial is accepted when its score is at or above the threshold.

Give a trial that was "undecided" the score -inf: it is then counted, and never accepted.
"""

from avbio.evaluation.intervals import (
    Estimate,
    equal_error_interval,
    false_accept_interval,
    false_reject_interval,
)
from avbio.evaluation.rates import (
    DetCurve,
    PresentationRates,
    RocCurve,
    cllr,
    det_curve,
    equal_error_rate,
    equal_error_threshold,
    false_accept_rate,
    false_accept_threshold,
    false_reject_rate,
    false_reject_threshold,
    half_total_error_rate,
    non_response_rate,
    presentation_rates,
    roc_curve,
    twin_equal_error_rates,
)

__all__ = [
    "DetCurve",
    "Estimate",
    "PresentationRates",
    "RocCurve",
    "cllr",
    "det_curve",
    "equal_error_interval",
    "equal_error_rate",
    "equal_error_threshold",
    "false_accept_interval",
    "false_accept_rate",
    "false_accept_threshold",
    "false_reject_interval",
    "false_reject_rate",
    "false_reject_threshold",
    "half_total_error_rate",
    "non_response_rate",
    "presentation_rates",
    "roc_curve",
    "twin_equal_error_rates",
]
