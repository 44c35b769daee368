import numpy as np
import pytest
from sklearn.metrics import roc_curve

import avbio
from avbio import metrics


@pytest.mark.parametrize("seed", range(10))
def test_equal_error_rate_matches_scikit_learns_curve_with_ties(seed):
    rng = np.random.default_rng(seed)
    genuine, impostor = rng.normal(1, 1, 40).round(1), rng.normal(0, 1, 90).round(1)
    accepts, hits, _ = roc_curve(
        [1] * 40 + [0] * 90, np.r_[genuine, impostor], drop_intermediate=False
    )
    expected = np.maximum(accepts, 1 - hits).min()
    assert metrics.equal_error_rate(genuine, impostor) == pytest.approx(expected)
    threshold = metrics.equal_error_threshold(genuine, impostor)
    rates = (
        metrics.false_accept_rate(impostor, threshold),
        metrics.false_reject_rate(genuine, threshold),
    )
    assert max(rates) == pytest.approx(expected)


def test_half_total_error_rate_uses_the_other_groups_threshold():
    # The thresholds are 2.5 and 5.5: the first group loses 3 and 4, the second admits 4 and 5.
    groups = [([3, 4, 9], [1, 2]), ([6, 7], [0, 4, 5, 1])]
    assert metrics.half_total_error_rate(groups) == pytest.approx((2 / 5 + 2 / 6) / 2)


def test_undecided_trials_are_counted_and_never_accepted():
    assert metrics.false_reject_rate([-np.inf, 1], -np.inf) == 0.5
    assert metrics.equal_error_rate([-np.inf, 1, 2, 3], [-np.inf, 0]) == 0.25
    with pytest.raises(avbio.InputError, match="NaN"):
        metrics.equal_error_rate([np.nan], [0])


def test_twin_and_general_rates_split_the_impostors():
    scores = [[5, 6, 0], [1, 4, 2], [3, 0, 7], [6.5, 3, 0]]
    assert metrics.twin_equal_error_rates(scores, [0, 1, 2, 0], [1, 0, -1]) == pytest.approx(
        (1 / 3, 0)
    )
