import numpy as np
import pytest
from references import product_space_hmm, random_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import avbio


def levels(rng, count, frames=200):
    states = rng.integers(count, size=frames // 5).repeat(5)[:, None]
    return [rng.normal(6 * states), rng.normal(6 * (states % 2))]


def test_a_grid_search_and_the_bayesian_criterion_find_the_number_of_states():
    rng = np.random.default_rng(0)
    data, sizes = [levels(rng, 3) for _ in range(6)], [(1, 1), (2, 2), (3, 2)]
    search = GridSearchCV(avbio.CoupledHMM(n_components=1), {"n_states": sizes}, cv=3).fit(data)
    assert search.best_params_ == {"n_states": (3, 2)}
    assert [each.shape for each in search.predict(data[:2])] == [(200, 2)] * 2
    criteria = [avbio.CoupledHMM(each, 1).fit(data).bic(data) for each in [*sizes, (5, 4)]]
    assert np.argmin(criteria) == 2


def test_one_streams_criteria_and_predictions_are_hmmlearns():
    """With one Gaussian a state, since hmmlearn counts the weights of one state's mixture only."""
    model = random_model(np.random.default_rng(1), (3,), (2,), components=1)
    (frames,), _ = model.sample(100, 0)
    peer = product_space_hmm(model)
    peer.n_features = 2
    for name in ("aic", "bic", "score"):
        assert getattr(model, name)([frames]) == pytest.approx(getattr(peer, name)(frames), 1e-6)
    np.testing.assert_array_equal(model.predict([frames])[:, 0], peer.predict(frames))
    np.testing.assert_allclose(
        model.predict_proba([frames])[0], peer.predict_proba(frames), atol=1e-4
    )


def test_an_independent_model_has_fewer_parameters():
    data = [levels(np.random.default_rng(2), 3)]
    counts = [k((3, 2), 1).fit(data).n_parameters for k in (avbio.CoupledHMM, avbio.IndependentHMM)]
    assert counts == [3 + 6 * (2 + 1) + 10, 3 + (6 + 2) + 10]


def test_settings_are_cloned_and_changed():
    model = avbio.IndependentHMM([2, 2], 1, n_starts=2, missing="nan")
    model.fit([recording := levels(np.random.default_rng(3), 2)])
    copy = clone(model)
    assert (type(copy), copy.get_params()) == (type(model), model.get_params())
    assert model.score(recording) == model.set_params(tolerance=0.1).score(recording)
    assert model.set_params(n_states=(2, 2, 2)).n_components == (1, 1, 1)
    for unfitted in (copy, model):
        with pytest.raises(avbio.NotFittedError):
            unfitted.score(recording)
    with pytest.raises(avbio.InputError, match="n_iter"):
        model.set_params(n_iter=3)


def test_several_starts_keep_the_likeliest_and_a_tolerance_stops_early():
    data = [random_model(np.random.default_rng(4), (3, 3), (2, 2)).sample(400, 0)[0]]
    scores = [avbio.CoupledHMM((3, 3), 2, seed=n).fit(data).score(data) for n in range(4)]
    assert len(set(scores)) > 1
    assert avbio.CoupledHMM((3, 3), 2, n_starts=4).fit(data).score(data) == max(scores)
    model = avbio.CoupledHMM((3, 3), 2, n_iterations=500, tolerance=1e-3).fit(data)
    assert model.converged
    assert model.history[-1] - model.history[-2] < 1e-3 < model.history[-2] - model.history[-3]
