import numpy as np
import pytest
from numpy.testing import assert_allclose

from avbio.stats.calibration import Calibration, Thresholds


def test_calibration_finds_the_true_ratio_of_two_gaussians():
    rng = np.random.default_rng(0)
    fitted = Calibration.fit(rng.normal([2, 0], 1, (8000, 2)), rng.normal(0, 1, (30_000, 2)), 1e-6)
    assert_allclose([*fitted.weights, fitted.bias], [2, 0, -2], atol=0.07)


@pytest.mark.parametrize("rate", [0.1, 0.01, 1e-3, 1e-4])
def test_thresholds_hold_on_new_attacks_even_past_the_data(rate):
    rng = np.random.default_rng(0)
    thresholds = Thresholds.fit(rng.normal(-8, 4, 3000), rng.normal(-2, 2, 3000), margin=0.7)
    assert rate / 100 < (rng.normal(-2, 2, 1_000_000) >= thresholds(rate)).mean() <= rate


@pytest.mark.parametrize("rate", [0.5, 0.3, 0.01, 1e-6])
def test_the_rate_at_a_score_is_the_reverse_of_the_threshold_even_at_the_ends(rate):
    thresholds = Thresholds.fit(np.random.default_rng(0).normal(-5, 2, 3000))
    below, at, above = thresholds.log_rates(thresholds(rate) + np.array([-0.5, 0, 0.5]))
    assert below > np.log(rate) + 0.01 > np.log(rate) - 0.01 > above
    assert at == pytest.approx(np.log(rate))
