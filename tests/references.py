"""Slow, plain versions of the models' mathematics, which share no code with avbio."""

import itertools

import numpy as np
from hmmlearn.hmm import GMMHMM
from scipy.special import logsumexp
from scipy.stats import norm

import avbio


def random_mixture(rng, components, dimensions, spread=2.0):
    return avbio.GaussianMixture.from_parameters(
        rng.dirichlet(np.full(components, 3.0)),
        rng.normal(0, spread, (components, dimensions)),
        rng.uniform(0.5, 2, (components, dimensions)),
    )


def random_model(rng, states, dimensions, components=2, zeros=0.0):
    def distributions(shape, size):
        rows = rng.dirichlet(np.ones(size), shape)
        rows *= (rng.random(rows.shape) >= zeros) | (rows == rows.max(axis=-1, keepdims=True))
        return rows / rows.sum(axis=-1, keepdims=True)

    return avbio.CoupledHMM.from_parameters(
        [distributions((), size) for size in states],
        [distributions(states, size) for size in states],
        [
            [random_mixture(rng, components, d) for _ in range(size)]
            for size, d in zip(states, dimensions, strict=True)
        ],
    )


def component_terms(mixture, frames):
    densities = norm.logpdf(frames[:, None], mixture.means, np.sqrt(mixture.variances))
    with np.errstate(divide="ignore"):
        return densities.sum(axis=2) + np.log(mixture.weights)


def enumerate_paths(model, recording):
    """Every (frames, streams) path, and its joint log-probability with the recording."""
    joint = list(itertools.product(*map(range, model.n_states)))
    paths = np.array(list(itertools.product(joint, repeat=len(recording[0]))))
    logs = np.zeros(len(paths))
    for i, frames in enumerate(recording):
        gaps, frames = np.ma.getmaskarray(frames).any(axis=1), np.ma.filled(frames, 0)
        emitted = np.array([logsumexp(component_terms(m, frames), 1) for m in model.emissions[i]])
        emitted[:, gaps] = 0  # a density integrates to one
        with np.errstate(divide="ignore"):
            logs += np.log(model.initial[i][paths[:, 0, i]])
            for t in range(1, len(frames)):
                logs += np.log(model.transitions[i][(*paths[:, t - 1].T, paths[:, t, i])])
        logs += emitted[paths[:, :, i], np.arange(len(frames))].sum(axis=1)
    return paths, logs


def enumerated_posteriors(model, recording):
    paths, logs = enumerate_paths(model, recording)
    shares = np.exp(logs - logsumexp(logs))
    return [
        np.tensordot(shares, np.eye(size)[paths[:, :, i]], 1)
        for i, size in enumerate(model.n_states)
    ]


def product_space_hmm(model):
    """The same model as one hmmlearn GMMHMM over joint states and stacked streams."""
    joint = list(itertools.product(*map(range, model.n_states)))
    streams = range(len(model.n_states))
    peer = GMMHMM(len(joint), int(np.prod(model.n_components)), covariance_type="diag")
    peer.startprob_ = np.array([np.prod([model.initial[i][s[i]] for i in streams]) for s in joint])
    columns = np.array(joint)
    peer.transmat_ = np.array(
        [np.prod([model.transitions[i][r][columns[:, i]] for i in streams], axis=0) for r in joint]
    )
    weights, means, variances = [], [], []
    for state in joint:
        mixtures = [model.emissions[i][state[i]] for i in streams]
        choices = list(itertools.product(*(zip(*m.parameters, strict=True) for m in mixtures)))
        weights.append([np.prod([part[0] for part in choice]) for choice in choices])
        means.append([np.concatenate([part[1] for part in choice]) for choice in choices])
        variances.append([np.concatenate([part[2] for part in choice]) for choice in choices])
    peer.weights_, peer.means_, peer.covars_ = map(np.array, (weights, means, variances))
    return peer


def frames_of(samples, framing):
    emphasised = np.r_[samples[0], samples[1:] - framing.pre_emphasis * samples[:-1].astype(float)]
    padded = np.pad(emphasised, (framing.length // 2, framing.length))
    return np.array([padded[i : i + framing.length] for i in range(0, len(samples), framing.hop)])


def gabor_kernels():
    """(2, 40, 17, 17): the even and the odd ones, written out in two dimensions."""
    (y, x), kernels = np.mgrid[-8:9, -8:9], []
    for wavelength in 4 * 2 ** (np.arange(5) / 2):
        envelope = np.exp(-(x**2 + y**2) / (2 * (0.5 * wavelength) ** 2))
        for angle in np.pi * np.arange(8) / 8:
            wave = np.exp(2j * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / wavelength)
            kernel = envelope * (wave - np.average(wave, weights=envelope))
            kernels.append(kernel / np.linalg.norm(kernel))
    return np.array([np.real(kernels), np.imag(kernels)], np.float32)
