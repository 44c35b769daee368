import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import component_terms, random_mixture
from scipy.special import logsumexp, softmax
from sklearn import mixture as sklearn_mixture
from sklearn.exceptions import ConvergenceWarning

import avbio


@pytest.mark.parametrize("seed", range(12))
def test_densities_and_posteriors_match_scipy_at_any_size(seed):
    rng = np.random.default_rng(seed)
    mixture = random_mixture(rng, rng.integers(1, 70), rng.integers(1, 45))
    frames = mixture.sample(rng.integers(1, 300), rng)
    terms = component_terms(mixture, frames)
    assert_allclose(mixture.frame_log_likelihoods(frames), logsumexp(terms, axis=1), rtol=2e-6)
    assert_allclose(mixture.posteriors(frames), softmax(terms, axis=1), atol=2e-5)


@pytest.mark.parametrize(
    ("means", "variance"), [([1e9, 1e9 + 2], 1), ([0, 1e9], 1), ([0, 1e-20], 1e-40)]
)
def test_extreme_scales_keep_their_precision(means, variance):
    mixture = avbio.GaussianMixture.from_parameters([0.5, 0.5], np.c_[means], [[variance]] * 2)
    frames = mixture.sample(50, 0)
    expected = logsumexp(component_terms(mixture, frames), axis=1)
    assert_allclose(mixture.frame_log_likelihoods(frames), expected, rtol=1e-5)


def test_one_em_step_matches_scikit_learn():
    rng = np.random.default_rng(0)
    mixture, frames = random_mixture(rng, 11, 9, spread=1), rng.normal(0, 2, (20_000, 9))
    peer = sklearn_mixture.GaussianMixture(
        11,
        covariance_type="diag",
        max_iter=1,
        reg_covar=0,
        init_params="random",
        weights_init=mixture.weights,
        means_init=mixture.means,
        precisions_init=1 / mixture.variances,
    )
    with pytest.warns(ConvergenceWarning):
        peer.fit(frames)
    mixture.refine(frames, 1)
    assert not mixture.converged
    for got, wanted in zip(
        mixture.parameters, (peer.weights_, peer.means_, peer.covariances_), strict=True
    ):
        assert_allclose(got, wanted, rtol=1e-5, atol=1e-6)


def test_fit_recovers_the_parameters_of_sampled_data():
    truth = random_mixture(np.random.default_rng(3), 4, 5, spread=4)
    fitted = avbio.GaussianMixture(4).fit(truth.sample(40_000, 0))
    assert fitted.converged
    got, wanted = np.argsort(fitted.means[:, 0]), np.argsort(truth.means[:, 0])
    for found, true in zip(fitted.parameters, truth.parameters, strict=True):
        assert_allclose(found[got], true[wanted], atol=0.1)


def test_an_empty_component_keeps_its_place_and_gets_no_weight():
    mixture = avbio.GaussianMixture.from_parameters([0.5, 0.5], [[0], [60]], [[1], [1]])
    frames = np.random.default_rng(0).normal(size=(100, 1))
    mixture.refine(frames, 3)
    assert_allclose(mixture.weights, [1, 0], atol=1e-12)
    assert_allclose(mixture.means[:, 0], [frames.mean(), 60], atol=1e-4)


def test_a_far_outlier_does_not_spoil_training():
    frames = np.r_[np.random.default_rng(0).normal(size=(500, 2)), [[1e30, 0]]]
    assert np.isfinite(avbio.GaussianMixture(3).fit(frames).score(frames))


def test_variances_must_be_positive():
    with pytest.raises(avbio.InputError, match="positive"):
        avbio.GaussianMixture.from_parameters([1], [[0]], [[0]])
