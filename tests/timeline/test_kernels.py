import itertools

import numpy as np
import pytest
from scipy.special import softmax

from avbio import _native
from avbio.timeline import floor


def test_band_products_are_dot_products(level):
    rng, kernels = np.random.default_rng(0), _native.fastest()
    frames, steps = rng.normal(size=(30, 7)).astype("f4"), rng.normal(size=(7, 200)).astype("f4")
    steps[:, :64] = steps[:, -64:] = 0
    starts, cells = rng.integers(-150, 250, 30), np.sort(rng.integers(4, size=30))
    out, expected = np.zeros((4, 128), "f4"), np.zeros((4, 128))
    kernels.band_products(frames, steps, starts, cells, out)
    for t, j in itertools.product(range(30), range(128)):
        if 0 <= starts[t] + j < 200:
            expected[cells[t], j] += frames[t] @ steps[:, starts[t] + j]
    np.testing.assert_allclose(out, expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_the_sliding_path_is_the_best_of_all(level, seed):
    rng, (slip, jump) = np.random.default_rng(seed), (0.7, 2.5)
    scores, shifts = rng.normal(0, 2, (6, 5)).astype("f4"), rng.integers(-2, 3, 6)
    paths = np.array(list(itertools.product(range(5), repeat=6)))
    moves = np.abs(paths[:, 1:] + shifts[1:] - paths[:, :-1])
    costs = np.select([moves == 0, moves == 1], [0, slip], jump).sum(axis=1)
    found = np.empty(6, np.intp)
    _native.fastest().sliding_viterbi(scores, shifts, slip, jump, found)
    np.testing.assert_array_equal(found, paths[(scores[range(6), paths].sum(1) - costs).argmax()])


def test_the_chances_of_speaking_are_those_of_all_conversations(level):
    ratios, model = np.random.default_rng(0).normal(0, 3, (2, 4)), floor._conversation(2)
    paths = np.array(list(itertools.product(range(2), repeat=12))).reshape(-1, 4, 3)
    logs = (paths[..., :2] * ratios.T).sum(axis=(1, 2))
    for i in range(3):
        logs += np.log(model.initial[i][paths[:, 0, i]])
        for t in range(1, 4):
            logs += np.log(model.transitions[i][(*paths[:, t - 1].T, paths[:, t, i])])
    expected = np.tensordot(softmax(logs), paths[..., :2], 1).T
    np.testing.assert_allclose(floor.speaking_chances(ratios), expected, atol=1e-5)
