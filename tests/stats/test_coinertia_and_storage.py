import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import random_mixture, random_model
from sklearn.cross_decomposition import PLSSVD

import avbio


def paired_streams():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(500, 3))
    return [shared @ rng.normal(size=(3, size)) + rng.normal(5, 1, (500, size)) for size in (6, 9)]


def test_coinertia_matches_scikit_learns_pls_svd():
    streams = paired_streams()
    expected = PLSSVD(3, scale=False).fit_transform(*streams)
    model = avbio.CoInertia(3).fit(*streams)
    first, second = model.transform(*streams)
    assert_allclose([first, second], expected, atol=1e-9)
    assert_allclose((first * second).mean(axis=0), model.covariances)


def models():
    rng = np.random.default_rng(0)
    independent = avbio.IndependentHMM((2, 2), 1, n_iterations=1).fit([paired_streams()])
    coinertia = avbio.CoInertia(2).fit(*paired_streams())
    return [random_mixture(rng, 3, 2), random_model(rng, (2, 3), (1, 2)), independent, coinertia]


@pytest.mark.parametrize("model", models(), ids=lambda model: model.KIND)
def test_a_saved_model_comes_back_bit_for_bit(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = type(model).load(tmp_path / "model").to_arrays()
    for name, array in model.to_arrays().items():
        assert_array_equal(loaded[name], array)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_other_newer_and_pickled_files_are_refused(tmp_path):
    path, mixture = tmp_path / "model.npz", random_mixture(np.random.default_rng(0), 2, 2)
    mixture.save(path)
    with pytest.raises(avbio.StoredFileError, match="gaussian-mixture, not coupled-hmm"):
        avbio.CoupledHMM.load(path)
    np.savez(path, avbio_format=99, kind=mixture.KIND, **mixture.to_arrays())
    with pytest.raises(avbio.StoredFileError, match="Upgrade"):
        avbio.GaussianMixture.load(path)
    np.savez(path, avbio_format=1, kind=mixture.KIND, extra=np.array([{}]), **mixture.to_arrays())
    with pytest.raises(avbio.StoredFileError, match="not an avbio model"):
        avbio.GaussianMixture.load(path)
    path.write_bytes(pickle.dumps(mixture))
    with pytest.raises(avbio.StoredFileError, match="not an avbio model"):
        avbio.GaussianMixture.load(path)


def test_a_corrupted_file_is_refused_or_loads_unchanged(tmp_path):
    path, rng = tmp_path / "model", np.random.default_rng(0)
    mixture = random_mixture(rng, 2, 2)
    mixture.save(path)
    whole = path.read_bytes()
    for position in rng.integers(len(whole), size=300):
        tail = b"" if position % 3 == 0 else whole[position + 1 :]
        path.write_bytes(whole[:position] + rng.bytes(1) + tail)
        try:
            loaded = avbio.GaussianMixture.load(path)
        except avbio.StoredFileError:
            continue
        assert_array_equal(loaded.means, mixture.means)
