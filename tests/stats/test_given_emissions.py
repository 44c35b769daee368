import numpy as np
import pytest
from hmmlearn import _hmmc
from numpy.testing import assert_allclose, assert_array_equal
from references import product_space_hmm, random_model

import avbio
from avbio._native.products import matmul


@pytest.mark.parametrize("states", [(2, 3), (5, 5), (3, 2, 4), (11, 12)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_given_emissions_match_hmmlearns_kernels(states, dtype):
    rng = np.random.default_rng(0)
    model = random_model(rng, states, [1] * len(states), components=1)
    tables = [rng.normal(-40, 3, (count, 300)).astype(dtype).T for count in states]
    tables[0][::7, 0] = -np.inf
    peer, joint = product_space_hmm(model), np.indices(states).reshape(len(states), -1)
    logs = sum(table[:, own].astype(float) for table, own in zip(tables, joint, strict=True))
    chain, logs = (peer.startprob_, peer.transmat_), np.ascontiguousarray(logs)
    expected, path = _hmmc.viterbi(*chain, logs)
    log_probability, found = model.viterbi(tables)
    assert log_probability == pytest.approx(expected, rel=1e-6)
    assert_array_equal(found, joint.T[path])
    score, forward = _hmmc.forward_log(*chain, logs)
    backward = _hmmc.backward_log(*chain, logs)
    counts = np.exp(_hmmc.compute_log_xi_sum(forward, chain[1], backward, logs))
    result = model.forward_backward(tables)
    assert result.log_likelihood == pytest.approx(score, rel=1e-6)
    for i, own in enumerate(joint):
        members = np.eye(states[i])[own]
        assert_allclose(
            result.posteriors[i], np.exp(forward + backward - score) @ members, atol=1e-4
        )
        assert_allclose(result.transitions[i].reshape(-1, states[i]), counts @ members, atol=1e-3)


@pytest.mark.parametrize("row", [[0, np.nan], [np.inf, 0], [-np.inf, -np.inf]])
def test_impossible_emissions_are_refused(row):
    model = random_model(np.random.default_rng(0), (2,), (1,))
    with pytest.raises(avbio.InputError, match="log emissions"):
        model.viterbi([np.array([[0, 0], row])])


@pytest.mark.parametrize("seed", range(30))
def test_the_cores_product_is_numpys_for_any_shape(seed):
    rng = np.random.default_rng(seed)
    rows, inner, columns = rng.integers([0, 1, 1], [20, 40, 90])
    left, right = (
        rng.normal(size=(inner, 2 * rows)).astype("f4").T[::-2],
        rng.normal(size=(inner, columns)),
    )
    assert_allclose(matmul(left, right), left @ right, atol=1e-4)


def test_emissions_that_no_path_can_give_are_refused():
    states = [avbio.GaussianMixture.from_parameters([1], [[0]], [[1]])] * 2
    model = avbio.CoupledHMM.from_parameters([[1, 0]], [np.eye(2)], [states])
    for call in (model.viterbi, model.forward_backward):
        with pytest.raises(avbio.InputError, match="no path"):
            call([[[0, -np.inf], [-np.inf, 0], [0, 0]]])
