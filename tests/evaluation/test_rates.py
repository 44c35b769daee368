import numpy as np
import pytest
from sklearn.metrics import det_curve, log_loss, roc_curve

import avbio
from avbio import metrics


@pytest.mark.parametrize("seed", range(10))
def test_equal_error_rate_matches_scikit_learns_curve_with_ties(seed):
    rng = np.random.default_rng(seed)
    genuine, impostor = rng.normal(1, 1, 40).round(1), rng.normal(0, 1, 90).round(1)
    accepts, hits, _ = roc_curve(
        [1] * 40 + [0] * 90, np.r_[genuine, impostor], drop_intermediate=False
    )
    closest = np.abs(accepts - (1 - hits)).round(9).argmin()  # its thresholds fall
    expected = (accepts[closest] + 1 - hits[closest]) / 2
    assert metrics.equal_error_rate(genuine, impostor) == pytest.approx(expected)
    threshold = metrics.equal_error_threshold(genuine, impostor)
    rates = (
        metrics.false_accept_rate(impostor, threshold),
        metrics.false_reject_rate(genuine, threshold),
    )
    assert np.mean(rates) == pytest.approx(expected)


def test_tied_scores_give_chance_and_rounding_hardly_moves_the_rate():
    assert metrics.equal_error_rate([3] * 5, [3] * 9) == 0.5
    genuine, impostor = np.random.default_rng(0).normal([[1], [-1]], 1, (2, 20_000))
    rounded = metrics.equal_error_rate(genuine.round(), impostor.round())
    assert rounded == pytest.approx(0.19, abs=0.01)


def test_half_total_error_rate_uses_the_other_groups_threshold():
    # The thresholds are 2.5 and 5.5: the first group loses 3 and 4, the second admits 4 and 5.
    groups = [([3, 4, 9], [1, 2]), ([6, 7], [0, 4, 5, 1])]
    assert metrics.half_total_error_rate(groups) == pytest.approx((2 / 5 + 2 / 6) / 2)


def test_undecided_trials_are_counted_and_never_accepted():
    assert metrics.false_reject_rate([-np.inf, 1], -np.inf) == 0.5
    assert metrics.equal_error_rate([-np.inf, 1, 2, 3], [-np.inf, 0]) == (0.25 + 0) / 2
    with pytest.raises(avbio.InputError, match="NaN"):
        metrics.equal_error_rate([np.nan], [0])


def test_twin_and_general_rates_split_the_impostors():
    scores = [[5, 6, 0], [1, 4, 2], [3, 0, 7], [6.5, 3, 0]]
    assert metrics.twin_equal_error_rates(scores, [0, 1, 2, 0], [1, 0, -1]) == pytest.approx(
        ((1 / 3 + 1 / 4) / 2, 0)
    )


def tied_scores(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(1, 1, 50).round(1), rng.normal(-1, 1, 100).round(1)


@pytest.mark.parametrize("seed", range(5))
def test_curves_and_cllr_match_scikit_learn(seed):
    genuine, impostor = tied_scores(seed)
    labels, scores = [1] * 50 + [0] * 100, np.r_[genuine, impostor]
    accepts, hits, thresholds = roc_curve(labels, scores, drop_intermediate=False)
    np.testing.assert_allclose(
        metrics.roc_curve(genuine, impostor), np.flip([thresholds, accepts, hits], 1)
    )
    ours = {t: rates for t, *rates in zip(*metrics.det_curve(genuine, impostor), strict=True)}
    for *rates, threshold in zip(*det_curve(labels, scores), strict=True):
        assert ours[threshold] == pytest.approx(rates)
    loss = log_loss(labels, 1 / (1 + np.exp(-scores)), sample_weight=[2] * 50 + [1] * 100)
    assert metrics.cllr(genuine, impostor) == pytest.approx(loss / np.log(2))


def test_an_undecided_trial_costs_one_bit():
    assert metrics.cllr([-np.inf, 50], [-50, -50]) == pytest.approx(0.25)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rate", [0, 0.01, 0.07, 0.29, 0.5, 0.58])
def test_a_threshold_for_a_rate_meets_it_and_no_looser_one_does(seed, rate):
    genuine, impostor = tied_scores(seed)
    threshold = metrics.false_accept_threshold(impostor, rate)
    assert metrics.false_accept_rate(impostor, threshold) <= rate
    assert metrics.false_accept_rate(impostor, np.nextafter(threshold, -9)) > rate
    threshold = metrics.false_reject_threshold(genuine, rate)
    assert metrics.false_reject_rate(genuine, threshold) <= rate
    assert metrics.false_reject_rate(genuine, np.nextafter(threshold, 9)) > rate


def test_no_threshold_can_accept_the_undecided():
    with pytest.raises(avbio.InputError, match="undecided"):
        metrics.false_reject_threshold([-np.inf, 1], 0.1)


def test_presentation_rates_keep_refusals_apart_from_non_responses():
    attacks = {"print": [0, 1, -np.inf, -1], "dub": [2, 1, 1, -1, -1]}
    rates = metrics.presentation_rates([1, 2, 0, -np.inf, -np.inf], attacks, 1)
    assert (rates.bpcer, rates.bpnrr, rates.worst_apcer) == (0.2, 0.4, 0.6)
    assert (rates.apcer, rates.apnrr) == ({"print": 0.25, "dub": 0.6}, {"print": 0.25, "dub": 0})
