import numpy as np
import pytest
from references import component_terms, enumerate_paths, enumerated_posteriors, random_model
from scipy.special import logsumexp, softmax

import avbio


def with_gaps(rng, recording, shares):
    """What lies under the mask would ruin any sum that read it."""
    gaps = [
        rng.random((len(each), 1)) < share for each, share in zip(recording, shares, strict=True)
    ]
    return [
        np.ma.masked_invalid(np.where(own, np.nan, each))
        for each, own in zip(recording, gaps, strict=True)
    ]


@pytest.mark.parametrize("shares", [(0.4, 0.4, 0), (1, 0, 0.5), (1, 1, 1)])
@pytest.mark.parametrize("zeros", [0, 0.4])
def test_scores_paths_and_posteriors_agree_with_enumeration(level, shares, zeros):
    rng = np.random.default_rng(1)
    model = random_model(rng, (2, 3, 2), (2, 1, 3), zeros=zeros)
    recording = with_gaps(rng, model.sample(4, rng)[0], shares)
    paths, logs = enumerate_paths(model, recording)
    assert model.score(recording) == pytest.approx(logsumexp(logs), abs=1e-4)
    assert model.score([recording] * 3) == pytest.approx(3 * logsumexp(logs), abs=1e-4)
    np.testing.assert_array_equal(model.predict(recording), paths[logs.argmax()])
    expected = enumerated_posteriors(model, recording)
    for own, wanted in zip(model.predict_proba(recording), expected, strict=True):
        np.testing.assert_allclose(own, wanted, atol=1e-5)
    shifted = model.shifted_log_likelihoods(recording, [[0, 1, 0]], 3).sum()
    cut = [each[start : start + 3] for each, start in zip(recording, (0, 1, 0), strict=True)]
    assert shifted == pytest.approx(logsumexp(enumerate_paths(model, cut)[1]), abs=1e-4)


def test_an_iteration_agrees_with_enumeration(level):
    rng = np.random.default_rng(2)
    model = random_model(rng, (2, 2), (2, 1))
    data = [with_gaps(rng, model.sample(5, rng)[0], s) for s in [(0.3, 0.3)] * 6 + [(1, 0), (0, 0)]]
    moves, counts, sums = np.zeros((2, 2, 2)), np.zeros((2, 2, 1)), np.zeros((2, 2, 2))
    for recording in data:
        paths, logs = enumerate_paths(model, recording)
        for t in range(1, 5):
            np.add.at(moves, (*paths[:, t - 1].T, paths[:, t, 0]), softmax(logs))
        seen = ~np.ma.getmaskarray(recording[0])[:, 0]
        frames, posteriors = recording[0].data[seen], enumerated_posteriors(model, recording)[0]
        for state, mixture in enumerate(model.emissions[0]) if seen.any() else ():
            shares = softmax(component_terms(mixture, frames), 1) * posteriors[seen, state, None]
            counts[state, :, 0] += shares.sum(axis=0)
            sums[state] += shares.T @ frames
    model.refine(data, 1)
    np.testing.assert_allclose(model.transitions[0], moves / moves.sum(2, keepdims=True), atol=1e-4)
    np.testing.assert_allclose(
        [each.means for each in model.emissions[0]], sums / counts, atol=1e-3
    )


@pytest.mark.parametrize("kind", [avbio.CoupledHMM, avbio.IndependentHMM])
def test_training_recovers_the_means_with_a_third_of_the_frames_missing(kind):
    rng = np.random.default_rng(3)
    states = rng.integers(2, size=300).repeat(10)[:, None]
    recording = with_gaps(rng, [rng.normal(5 * states), rng.normal(-5 * states)], (0.3, 0.3))
    model = kind((2, 2), 1).fit([recording])
    means = [sorted(state.means[0, 0] for state in stream) for stream in model.emissions]
    np.testing.assert_allclose(means, [[0, 5], [-5, 0]], atol=0.15)
    assert np.diff(model.history).min() > -1e-6


def test_nan_is_missing_only_on_request_and_that_is_stored(tmp_path):
    rng = np.random.default_rng(4)
    model = random_model(rng, (2, 2), (2, 2))
    masked = with_gaps(rng, model.sample(30, rng)[0], (0.3, 0))
    plain, expected = [each.data.copy() for each in masked], model.score(masked)
    plain[0][:, 1] = np.nan_to_num(plain[0][:, 1])  # one value is enough
    assert model.score([list(masked[0]), masked[1]]) == expected
    with pytest.raises(avbio.InputError, match="NaN"):
        model.score(plain)
    model.set_params(missing="nan").save(tmp_path / "model.npz")
    assert avbio.CoupledHMM.load(tmp_path / "model.npz").score(plain) == expected
    assert model.uncouple().missing == "nan"
    for bad, cause in (
        ([plain[0] + np.inf, plain[1]], "infinity"),
        ([plain[0] * np.nan, plain[1]], "every frame"),
    ):
        with pytest.raises(avbio.InputError, match=cause):
            model.fit([bad])
