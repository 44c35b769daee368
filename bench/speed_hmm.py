"""The coupled HMM beside hmmlearn, dynamax and NumPy."""

import copy
import logging
import math

import jax
import numpy as np
from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother
from hmm_peers import COMPONENTS, DIMENSIONS, ProductSpace, gmmhmm, joined, random_model
from kernel_table import header, row
from numpy.testing import assert_allclose

import avbio

FRAMES = 6000  # a minute, at the paper's rate
SCORING = 4 * COMPONENTS * DIMENSIONS  # operations for one state's mixture on one frame


def same(ours, theirs):
    assert_allclose(ours, theirs, rtol=1e-4)


def recursions(states):
    model = random_model(states, np.random.default_rng(0))
    peer, joint = ProductSpace(model), math.prod(states)
    tables = peer.emissions(model.sample(FRAMES, 0)[0])
    logs = joined(tables, np.add)
    densities, path = np.exp(logs), model.viterbi(tables)[1]
    arrays = [jax.numpy.asarray(each) for each in (peer.initial, peer.transitions, logs)]
    step = 2 * joint**2 * FRAMES

    def same_counts(ours, theirs):
        same(ours.log_likelihood, theirs[0])
        first = np.reshape(theirs[1], (*states, *states)).sum(axis=-1)
        assert_allclose(ours.transitions[0], first, atol=0.02, rtol=1e-3)

    def smoothed():
        posterior = jax.block_until_ready(hmm_smoother(*arrays))
        return posterior.marginal_loglik, posterior.trans_probs

    def same_path(ours, theirs):
        assert np.mean(np.ravel_multi_index(path.T, states) == theirs) > 0.99

    def viterbi():
        return model.viterbi(tables)[0]

    def counts():
        return model.forward_backward(tables)

    targets = {"hmmlearn": (6, 8), "dynamax": (2, 2)}
    for name, decode, check, expect in (
        ("hmmlearn", lambda: peer.viterbi(logs), same, lambda: peer.forward_backward(densities)),
        ("dynamax", lambda: hmm_posterior_mode(*arrays).block_until_ready(), same_path, smoothed),
    ):
        first, second = targets[name]
        row(f"Viterbi, {joint} states", first, viterbi, {name: decode}, check, step)
        row(
            f"Forward-backward, {joint} states",
            second,
            counts,
            {name: expect},
            same_counts,
            3 * step,
        )
    same(hmm_filter(*arrays).marginal_loglik, counts().log_likelihood)


def iteration(peer, initial, transitions, frames):
    """A function that runs one, from the peer's parameters."""
    peer.startprob_, peer.transmat_, peer.n_features = initial, transitions, frames.shape[1]
    peer.n_iter, peer.implementation = 1, "scaling"
    peer._init = lambda *arguments: None  # it would run k-means, and throw the result away
    peer._init_covar_priors()
    peer._fix_priors_shape()
    return lambda: copy.deepcopy(peer).fit(frames)


def baum_welch(model, recording):
    """hmmlearn cannot tie its parameters as a coupled HMM does, so it runs the two nearest things,
    each on a model for which its numbers are ours."""
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    frames = len(recording[0])
    operations, work = frames * (2 * 10 * SCORING + 6 * 25**2), f"Baum-Welch, {frames:,} frames"

    # One GMMHMM over 25 joint states and both streams' 16 dimensions. Eight Gaussians a state are
    # exact if the second stream's components are all alike.
    alike = [
        avbio.GaussianMixture.from_parameters(
            each.weights, each.means[[0] * 8], each.variances[[0] * 8]
        )
        for each in model.emissions[1]
    ]
    tied = avbio.CoupledHMM.from_parameters(
        model.initial, model.transitions, [model.emissions[0], alike]
    )
    pairs = [
        avbio.GaussianMixture.from_parameters(
            a.weights, np.hstack([a.means, b.means]), np.hstack([a.variances, b.variances])
        )
        for a in tied.emissions[0]
        for b in alike
    ]
    space, own = ProductSpace(tied), tied.sample(frames, 2)[0]
    both = iteration(gmmhmm(pairs), space.initial, space.transitions, np.hstack(own))
    row(
        f"{work}: both streams in one GMMHMM",
        100,
        lambda: copy.copy(tied).refine([own], 1),
        {"hmmlearn": both},
        lambda ours, theirs: same(ours.history[0] * frames, theirs.monitor_.history[0]),
        operations,
    )

    # A GMMHMM for each stream, which leaves the coupling out.
    apart = model.uncouple()
    moves = apart.transitions[0][:, 0].copy(), apart.transitions[1][0].copy()
    each = [
        iteration(*given)
        for given in zip(map(gmmhmm, apart.emissions), apart.initial, moves, recording, strict=True)
    ]

    def same_means(ours, peers):
        for mixtures, peer in zip(ours.emissions, peers, strict=True):
            assert_allclose([mixture.means for mixture in mixtures], peer.means_, atol=5e-3)

    row(
        f"{work}: a GMMHMM a stream, uncoupled",
        100,
        lambda: copy.copy(apart).refine([recording], 1),
        {"hmmlearn": lambda: [run() for run in each]},
        same_means,
        operations,
    )


def uncoupling(model):
    (first, second), start = model.transitions, model.initial
    rows = np.concatenate([first, second], axis=-1).reshape(25, 10)

    def in_numpy():
        both = np.concatenate(start)
        while True:
            following = (np.outer(both[:5], both[5:]).ravel() @ rows).reshape(2, 5)
            following = (following / following.sum(axis=1, keepdims=True)).ravel()
            settled, both = (np.abs(following - both) < 1e-6 * following + 1e-15).all(), following
            if settled:
                return np.einsum("abc,b->ac", first, both[5:]), np.einsum(
                    "abc,a->bc", second, both[:5]
                )

    def check(ours, theirs):
        same([ours.transitions[0][:, 0], ours.transitions[1][0]], theirs)

    work = f"Steady state ({model.steady_state().iterations} iterations) and uncoupling"
    row(work, 20, model.uncouple, {"NumPy": in_numpy}, check)


def main(data):
    header()
    model = random_model((5, 5), np.random.default_rng(0))
    peer, recording = ProductSpace(model), model.sample(FRAMES, 0)[0]
    operations = FRAMES * (10 * SCORING + 2 * 25**2)
    for work, ours, theirs in (
        ("`decode`", lambda: model.decode(recording)[0], lambda: peer.decode(recording)),
        ("`score`", lambda: model.score(recording), lambda: peer.score(recording)),
    ):
        row(work, 40, ours, {"hmmlearn": theirs}, same, operations)
    for states in ((5, 5), (16, 16)):
        recursions(states)
    tables = peer.emissions([stream[:1500] for stream in recording])
    logs, work = joined(tables, np.add), "Viterbi, 25 states, 1,500 frames"
    row(work, 10, lambda: model.viterbi(tables)[0], {"hmmlearn": lambda: peer.viterbi(logs)}, same)
    many = [
        [stream[first : first + 150] for stream in recording] for first in range(0, FRAMES, 150)
    ]
    peers = {"hmmlearn": lambda: [peer.score(each) for each in many]}
    row(
        "`score_many`, 40 of 150 frames",
        "-",
        lambda: model.score_many(many),
        peers,
        same,
        operations,
    )
    baum_welch(model, model.sample(5 * FRAMES, 1)[0])
    uncoupling(avbio.load_model("classic").tests.coupled)
