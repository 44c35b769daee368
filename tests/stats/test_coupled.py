import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import (
    component_terms,
    enumerate_paths,
    enumerated_posteriors,
    product_space_hmm,
    random_model,
)
from scipy.special import logsumexp, softmax

import avbio

TINY = [((3,), (2,), 5), ((2, 3), (1, 3), 4), ((2, 2, 2), (2, 1, 2), 4), ((1, 4), (1, 1), 1)]


def single(mean, variance=1.0):
    return avbio.GaussianMixture.from_parameters([1], [[mean]], [[variance]])


def assert_matches_enumeration(model, recording):
    paths, logs = enumerate_paths(model, recording)
    assert model.score(recording) == pytest.approx(logsumexp(logs), rel=1e-5)
    log_probability, states = model.decode(recording)
    assert log_probability == pytest.approx(logs.max(), rel=1e-5)
    assert_array_equal(states, paths[logs.argmax()])
    expected = enumerated_posteriors(model, recording)
    for got, wanted in zip(model.posteriors(recording), expected, strict=True):
        assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.parametrize("zeros", [0, 0.5])
@pytest.mark.parametrize(("states", "dimensions", "frames"), TINY)
def test_inference_matches_enumeration(states, dimensions, frames, zeros):
    for seed in range(5):
        model = random_model(np.random.default_rng(seed), states, dimensions, zeros=zeros)
        assert_matches_enumeration(model, model.sample(frames, seed)[0])


@pytest.mark.parametrize(
    ("states", "zeros"),
    [((2, 3), 0), ((2, 3), 0.5), ((2, 2, 2), 0), ((12, 11), 0), ((12, 11), 0.9)],
)
def test_one_em_step_matches_enumeration(states, zeros):
    rng = np.random.default_rng(1)
    model = random_model(rng, states, [2] * len(states), zeros=zeros)
    lengths = (2, 2, 1, 2) if np.prod(states) > 10 else (4, 3, 1, 4, 4)
    recordings = [[rng.normal(0, 2, (n, 2)) for _ in states] for n in lengths]
    moves = [np.zeros((*states, size)) for size in states]
    for recording in recordings:
        paths, logs = enumerate_paths(model, recording)
        for i, t in itertools.product(range(len(states)), range(1, paths.shape[1])):
            np.add.at(moves[i], (*paths[:, t - 1].T, paths[:, t, i]), softmax(logs))
    posteriors = [enumerated_posteriors(model, recording) for recording in recordings]
    before = model.emissions

    model.refine(recordings, 1)

    for i in range(len(states)):
        assert_allclose(model.initial[i], np.mean([p[i][0] for p in posteriors], 0), atol=1e-5)
        visited = moves[i].sum(axis=-1) > 1e-6
        expected = moves[i][visited] / moves[i][visited].sum(axis=-1, keepdims=True)
        assert_allclose(model.transitions[i][visited], expected, atol=1e-5)
        frames = np.concatenate([recording[i] for recording in recordings])
        occupancy = np.concatenate([p[i] for p in posteriors])
        for state, (old, new) in enumerate(zip(before[i], model.emissions[i], strict=True)):
            shares = softmax(component_terms(old, frames), axis=1) * occupancy[:, [state]]
            for m in np.flatnonzero(shares.sum(axis=0) > 1e-6):
                mean = np.average(frames, 0, shares[:, m])
                assert new.weights[m] == pytest.approx(shares[:, m].sum() / shares.sum(), abs=1e-5)
                assert_allclose(new.means[m], mean, atol=2e-5)
                variance = np.average((frames - mean) ** 2, 0, shares[:, m])
                assert_allclose(new.variances[m], variance, atol=5e-5)


@pytest.mark.parametrize(
    ("states", "components", "frames", "zeros"),
    [
        ((5, 5), 3, 700, 0),
        ((5, 5), 2, 200, 0.7),
        ((7, 3), 2, 65, 0),
        ((32, 32), 1, 20, 0),
        ((9, 17), 1, 70, 0),
        ((6, 5, 7), 1, 70, 0),
        ((130,), 1, 70, 0),
    ],
)
def test_inference_matches_hmmlearn_on_the_product_space(states, components, frames, zeros):
    model = random_model(
        np.random.default_rng(2), states, (3, 2, 1)[: len(states)], components, zeros
    )
    recording = model.sample(frames, 3)[0]
    peer, stacked = product_space_hmm(model), np.hstack(recording)
    score, joint = peer.score_samples(stacked)
    assert model.score(recording) == pytest.approx(score, rel=1e-6)
    first = joint.reshape(frames, states[0], -1).sum(axis=2)
    assert_allclose(model.posteriors(recording)[0], first, atol=1e-5)
    expected, path = peer.decode(stacked)
    log_probability, decoded = model.decode(recording)
    assert log_probability == pytest.approx(expected, rel=1e-6)
    assert_array_equal(np.ravel_multi_index(decoded.T, states), path)


def test_frame_log_likelihoods_are_the_steps_of_the_prefix_scores():
    model = random_model(np.random.default_rng(0), (3, 4), (2, 2))
    recording = model.sample(12, 0)[0]
    prefixes = [model.score([stream[:n] for stream in recording]) for n in range(1, 13)]
    assert_allclose(model.frame_log_likelihoods(recording).cumsum(), prefixes, rtol=1e-6)


def test_batches_and_shifts_agree_with_single_scores():
    model = random_model(np.random.default_rng(0), (3, 4), (2, 3))
    recordings = [model.sample(n, n)[0] for n in (1, 9000, 70, 9000, 3)]
    assert_allclose(model.score_many(recordings), [model.score(r) for r in recordings], rtol=1e-9)
    first, second = recordings[2][0], recordings[2][1][:50]
    starts = [(0, 0), (30, 10), (7, 3)]
    expected = [
        model.frame_log_likelihoods([first[a : a + 40], second[b : b + 40]]) for a, b in starts
    ]
    assert_allclose(model.shifted_log_likelihoods([first, second], starts, 40), expected, rtol=1e-6)


def test_layout_and_dtype_of_the_input_do_not_matter():
    model = random_model(np.random.default_rng(0), (3, 3), (4, 2))
    recording = [stream.astype(np.float32) for stream in model.sample(100, 0)[0]]
    forms = (
        np.float64,
        np.asfortranarray,
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(">f8"),
    )
    for form in (*forms, np.ndarray.tolist):
        assert model.score([form(stream) for stream in recording]) == model.score(recording)


@pytest.mark.parametrize("distance", [15, 40, 1e3, 1e5])
def test_a_state_that_falls_far_behind_can_still_win(distance):
    # No way back from state 1, so the last frames revive a path that looked hopeless.
    model = avbio.CoupledHMM.from_parameters(
        [[1, 0]], [[[0.5, 0.5], [0, 1]]], [[single(0), single(distance)]]
    )
    assert_matches_enumeration(model, [np.array([[0], [1], [1], [0], [0], [0.0]]) * distance])


@pytest.mark.parametrize("outlier", [50, 1e4, 1e25])
def test_an_outlier_in_one_stream_leaves_the_other_exact(outlier):
    model = random_model(np.random.default_rng(4), (2, 3), (2, 2))
    recording = model.sample(4, 0)[0]
    recording[0][2, 1] = 1e4
    expected = enumerated_posteriors(model, recording)
    recording[0][2, 1] = outlier
    assert model.score(recording) == pytest.approx(logsumexp(enumerate_paths(model, recording)[1]))
    assert_allclose(model.posteriors(recording)[1], expected[1], atol=1e-4)


def test_a_million_frames_lose_no_precision():
    mixture = random_model(np.random.default_rng(0), (1,), (1,)).emissions[0][0]
    chain = random_model(np.random.default_rng(1), (3, 2), (1, 1))
    model = avbio.CoupledHMM.from_parameters(
        chain.initial, chain.transitions, [[mixture] * 3, [mixture] * 2]
    )
    frames = mixture.sample(1_000_000, 0)
    expected = 2 * logsumexp(component_terms(mixture, frames), axis=1).sum()
    assert model.score([frames, frames]) == pytest.approx(expected, rel=1e-6)
    assert_allclose(model.posteriors([frames, frames])[0][0], model.initial[0], atol=1e-5)
    assert expected * 2 < model.decode([frames, frames])[0] < expected


def test_training_recovers_the_parameters_of_sampled_data():
    rng = np.random.default_rng(5)
    truth = avbio.CoupledHMM.from_parameters(
        [[0.5, 0.5], [0.2, 0.3, 0.5]],
        [rng.dirichlet([2, 2], (2, 3)), rng.dirichlet([2, 2, 2], (2, 3))],
        [[single(0), single(3.5, 0.5)], [single(-4), single(0, 0.7), single(5, 2)]],
    )
    recordings = [truth.sample(1500, seed)[0] for seed in range(20)]
    model = avbio.CoupledHMM((2, 3), 1).fit(recordings)
    assert np.diff(model.history).min() > -1e-6
    order = [np.argsort([state.means[0, 0] for state in stream]) for stream in model.emissions]
    for i in range(2):
        assert_allclose(
            model.transitions[i][np.ix_(*order, order[i])], truth.transitions[i], atol=0.04
        )
        for state, wanted in zip(order[i], truth.emissions[i], strict=True):
            assert_allclose(model.emissions[i][state].means, wanted.means, atol=0.06)
            assert_allclose(model.emissions[i][state].variances, wanted.variances, rtol=0.08)


def test_a_seed_gives_the_same_model_at_any_thread_count():
    truth = random_model(np.random.default_rng(0), (3, 3), (2, 2))
    recordings = [truth.sample(3000, 0)[0]] * 14
    one, many = (
        avbio.CoupledHMM((3, 3), 2, n_iterations=2).fit(recordings, threads=n).to_arrays()
        for n in (1, 5)
    )
    for name in one:
        assert_array_equal(one[name], many[name])


@pytest.mark.parametrize("kind", [avbio.CoupledHMM, avbio.IndependentHMM])
@pytest.mark.parametrize("frames", [1, 3, 200])
def test_training_survives_constant_features_large_means_and_unvisited_states(kind, frames):
    rng = np.random.default_rng(0)
    recording = [np.c_[np.full(frames, 7.0), rng.normal(1e9, 1, frames)], np.zeros((frames, 1))]
    model = kind((4, 3), 3, n_iterations=4).fit([recording], [np.zeros((frames, 2), int)])
    assert all(np.isfinite(array).all() for array in model.to_arrays().values())
    assert np.isfinite(model.score(recording))
    assert np.isfinite(model.score([stream + 1 for stream in recording]))


def test_independent_training_equals_training_each_stream_alone():
    truth = random_model(np.random.default_rng(0), (3, 2), (2, 2))
    recording = truth.sample(400, 0)[0]
    start = truth.uncouple()
    model = avbio.IndependentHMM.from_parameters(start.initial, start.transitions, start.emissions)
    own = [start.transitions[0][:, 0], start.transitions[1][0]]
    alone = [
        avbio.CoupledHMM.from_parameters([start.initial[i]], [own[i]], [start.emissions[i]])
        .refine([[recording[i]]], 3)
        .score([recording[i]])
        for i in range(2)
    ]
    assert model.refine([recording], 3).score(recording) == pytest.approx(sum(alone), rel=1e-6)


def test_uncoupling_follows_equation_7():
    model = random_model(np.random.default_rng(6), (2, 3, 4), (1, 1, 1))
    p = model.initial
    for _ in range(60):
        p = [np.einsum("abcs,a,b,c->s", moves, *p) for moves in model.transitions]
        p = [row / row.sum() for row in p]
    steady, twin = model.steady_state(), model.uncouple()
    assert steady.converged
    assert_allclose(np.concatenate(steady.probabilities), np.concatenate(p), atol=1e-6)
    expected = np.einsum("abcs,a,c->bs", model.transitions[1], p[0], p[2])
    assert_allclose(
        twin.transitions[1], np.broadcast_to(expected[:, None], (2, 3, 4, 3)), atol=1e-6
    )
    assert_array_equal(twin.initial[2], model.initial[2])


def test_a_cycling_steady_state_is_averaged_and_reported():
    model = avbio.CoupledHMM.from_parameters([[1, 0]], [[[0, 1], [1, 0]]], [[single(0), single(1)]])
    assert not model.steady_state().converged
    assert_allclose(model.steady_state().probabilities[0], [0.5, 0.5])
    with pytest.warns(avbio.ConvergenceWarning):
        assert_array_equal(model.uncouple().transitions[0], model.transitions[0])


def test_a_used_model_can_be_pickled_for_another_process():
    model = random_model(np.random.default_rng(0), (2, 2), (1, 1))
    recording = model.sample(5, 0)[0]
    assert model.score(recording) == pickle.loads(pickle.dumps(model)).score(recording)


@pytest.mark.parametrize(
    ("recording", "message"),
    [
        ([np.zeros((4, 2))], "list of 2"),
        (None, "list of 2"),
        ([np.zeros((4, 2)), np.zeros((5, 3))], "same number of frames"),
        ([np.zeros((4, 2)), np.zeros((4, 2))], r"stream 1 must have shape \(any, 3\)"),
        ([np.zeros((0, 2)), np.zeros((0, 3))], "empty"),
        ([np.full((4, 2), np.nan), np.zeros((4, 3))], "NaN"),
        ([np.zeros((4, 2)), np.full((4, 3), -np.inf, np.float32)], "infinity"),
        ([np.zeros((4, 2), complex), np.zeros((4, 3))], "real numbers"),
        ([[[1, 2], [3]], np.zeros((2, 3))], "rectangular"),
    ],
)
def test_bad_recordings_are_named(recording, message):
    model = random_model(np.random.default_rng(0), (2, 2), (2, 3))
    for call in (model.score, model.decode, model.posteriors, lambda r: model.refine([r])):
        with pytest.raises(avbio.InputError, match=message):
            call(recording)


def test_bad_parameters_are_named():
    with pytest.raises(avbio.InputError, match="sum to 1"):
        avbio.CoupledHMM.from_parameters([[1]], [[[0.5]]], [[single(0)]])
    with pytest.raises(avbio.InputError, match=r"transitions\[0\] must have shape \(1, 1\)"):
        avbio.CoupledHMM.from_parameters([[1]], [[1]], [[single(0)]])
    with pytest.raises(avbio.InputError, match="GaussianMixtures"):
        avbio.CoupledHMM.from_parameters([[1]], [[[1]]], [single(0)])
    with pytest.raises(avbio.LimitError):
        avbio.CoupledHMM((100, 100))
    with pytest.raises(avbio.NotFittedError):
        avbio.CoupledHMM().score([np.zeros((1, 1))] * 2)


@pytest.mark.parametrize("states", [(3,), (5, 5), (2, 3, 4)])
def test_recordings_that_share_the_lanes_score_as_each_does_alone(states):
    rng = np.random.default_rng(0)
    model = random_model(rng, states, [2] * len(states))
    recordings = [model.sample(frames, rng)[0] for frames in rng.integers(1, 70, 60)]
    peer = product_space_hmm(model)
    expected = [peer.score(np.hstack(each)) for each in recordings]
    assert_allclose(model.score_many(recordings), expected, rtol=1e-5)
