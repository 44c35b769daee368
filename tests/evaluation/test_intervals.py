import numpy as np
import pytest
from scipy import stats

import avbio
from avbio import metrics


def clustered(rng, mean, people=30, each=20):
    """Most of a score's variance, which is 1, belongs to its person."""
    owners = np.arange(people).repeat(each)
    return mean + 0.8 * rng.normal(size=people)[owners] + rng.normal(0, 0.6, len(owners)), owners


def test_intervals_cover_the_true_rate_though_a_persons_trials_go_together():
    rng, truth, hits, naive_hits = np.random.default_rng(0), stats.norm.cdf(-1), 0, 0
    for _ in range(200):
        scores, owners = clustered(rng, 1)
        _, low, high = metrics.false_reject_interval(scores, 0, owners, resamples=300)
        naive = stats.binomtest(int((scores < 0).sum()), len(scores)).proportion_ci()
        hits, naive_hits = (
            hits + (low <= truth <= high),
            naive_hits + (naive[0] <= truth <= naive[1]),
        )
    assert hits >= 176
    assert naive_hits < 140


def test_no_errors_give_wilsons_interval_and_not_certainty():
    expected = stats.binomtest(0, 40).proportion_ci(method="wilson").high
    found = metrics.false_accept_interval(np.zeros(40), 1, np.arange(40) // 4)
    assert found == pytest.approx((0, 0, expected))


def test_the_equal_error_interval_matches_a_plain_resampling_of_pairs_of_people():
    rng = np.random.default_rng(1)
    genuine, owners = clustered(rng, 2, people=20)
    pairs = np.argwhere(~np.eye(20, dtype=bool))
    impostor = 0.6 * rng.normal(size=20)[pairs].sum(axis=1) + rng.normal(0, 0.5, len(pairs))
    resampled = []
    for drawn in rng.multinomial(20, [0.05] * 20, 1500):
        resampled.append(
            metrics.equal_error_rate(
                genuine.repeat(drawn[owners]), impostor.repeat(drawn[pairs].prod(axis=1))
            )
        )
    found = metrics.equal_error_interval(genuine, impostor, owners.astype(str), pairs.astype(str))
    assert found.rate == metrics.equal_error_rate(genuine, impostor)
    assert found[1:] == pytest.approx(np.quantile(resampled, [0.025, 0.975]), abs=0.015)


def test_people_must_match_the_trials():
    with pytest.raises(avbio.InputError, match=r"\(3,\) or \(3, 2\)"):
        metrics.false_reject_interval([1, 2, 3], 0, ["a", "b"])
