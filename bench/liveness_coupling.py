"""What the coupled HMM adds against dubs of the same sentence, trained in three ways.

    python bench/liveness_coupling.py ../shared/data/talking/open

Each member of the bundled model is taken alone. Its HMMs are trained on its own speakers, and tried
on the Javanese speakers that it left out. The fusions are fitted on the other speakers' trials.
"""

import argparse
from collections import defaultdict

import numpy as np
import torch
from held_out import offsets_of, same_sentence, split_model

from avbio import CoupledHMM, GaussianMixture, metrics
from avbio.features.encoder_inputs import relative_mel_power, voice_bands
from avbio.liveness.coupling import Coupling, paired_streams
from avbio.liveness.learned import USUAL_LAGS, measure, shortfall
from avbio.liveness.synchrony import STEPS_PER_FRAME, Pairing
from avbio.stats.calibration import Calibration
from avbio.training.corpus import read_clips
from avbio.training.members import phonetic_encoder
from avbio.training.trials import embedded

STEPS, BATCH, FRAMES, RIVALS = 400, 24, 60, (-12, -6, 6, 12)


def tied_to_sounds(plain, pairings, powers, offsets, n_states):
    """Both streams' states are clusters of the phonetic encoder's output, and stay so."""
    sounds, recordings = [], []
    for pairing, power, late in zip(pairings, powers, offsets, strict=True):
        bands = np.pad(voice_bands(power), ((16, 16), (0, 0)), "symmetric")
        steps = phonetic_encoder()(torch.from_numpy(bands)[None])[0].T.numpy()
        rows = (STEPS_PER_FRAME * pairing.at(0)[0][:, None] + np.arange(STEPS_PER_FRAME)).ravel()
        recordings.append(plain.coinertia.transform(*paired_streams(pairing, 0)))
        sounds.append(steps.take(rows + late, axis=0, mode="clip")[: len(recordings[-1][0])])
    codebook = GaussianMixture(n_states, n_iterations=10).fit(np.concatenate(sounds))
    states = [codebook.posteriors(each).argmax(axis=1)[:, None].repeat(2, 1) for each in sounds]
    model = CoupledHMM((n_states,) * 2, 1, n_iterations=0, variance_floor=1e-2)
    return Coupling(plain.coinertia, model.fit(recordings, states))


def log_likelihoods(streams, means, log_variances, log_moves):
    """The forward recursion, for (batch, frames, dimensions) streams."""
    lips, voice = (
        -0.5 * ((x[:, :, None] - m).square() / v.exp() + v).sum(3)
        for x, m, v in zip(streams, means, log_variances, strict=True)
    )
    first, second = log_moves.softmax(-1)
    moves = (first[..., :, None] * second[..., None, :]).flatten(2).flatten(0, 1)
    emissions = (lips[..., :, None] + voice[..., None, :]).flatten(2)
    peaks = emissions.amax(2, keepdim=True)
    belief, total = moves.mean(0), peaks.sum((1, 2))
    for likelihoods in (emissions - peaks).exp().unbind(1):
        belief = belief @ moves * likelihoods + 1e-20
        scale = belief.sum(1, keepdim=True)
        belief, total = belief / scale, total + scale.log()[:, 0]
    return total


def discriminative(start, pairings):
    """Maximum mutual information: each stretch in step, against the same one shifted."""
    recordings = [start.coinertia.transform(*paired_streams(each, 0)) for each in pairings]
    lips, voice = (torch.tensor(np.concatenate(e)).float() for e in zip(*recordings, strict=True))
    model, rng = start.coupled, np.random.default_rng(0)
    values = (
        [[state.means[0] for state in stream] for stream in model.emissions],
        np.log([[state.variances[0] for state in stream] for stream in model.emissions]),
        np.log(np.array(model.transitions) + 1e-4),
    )
    weights = [torch.tensor(np.array(each)).float().requires_grad_() for each in values]
    optimiser = torch.optim.Adam(weights, 0.02)
    for _ in range(STEPS):
        rows = torch.from_numpy(
            rng.integers(len(lips) - FRAMES, size=(BATCH, 1)) + np.arange(FRAMES)
        )
        heard = torch.cat([voice[rows.roll(shift, 1)] for shift in (0, *RIVALS)])
        streams = lips[rows].repeat(1 + len(RIVALS), 1, 1), heard
        scores = log_likelihoods(streams, *weights).reshape(-1, BATCH) / 8
        optimiser.zero_grad()
        (-scores.log_softmax(0)[0].mean()).backward()
        optimiser.step()
    means, variances, moves = (each.detach().double().numpy() for each in weights)
    emissions = [
        [GaussianMixture.from_parameters([1], [m], [np.exp(v)]) for m, v in zip(*own, strict=True)]
        for own in zip(means, variances, strict=True)
    ]
    moves = np.exp(moves) / np.exp(moves).sum(-1, keepdims=True)
    return Coupling(start.coinertia, CoupledHMM.from_parameters(model.initial, moves, emissions))


def couplings(encoders, clips, offsets):
    powers = [relative_mel_power(clip.sound.samples) for clip in clips]
    pairings = [
        embedded(encoders, c.track, p, offsets[c]) for c, p in zip(clips, powers, strict=True)
    ]
    starts = [round(50 * (clip.track.times[0] + offsets[clip])) for clip in clips]
    plain = Coupling.fit(pairings, 0, None)
    tied = {n: tied_to_sounds(plain, pairings, powers, starts, n) for n in (8, 16)}
    return {
        "Baum-Welch, 8 states": plain,
        "Tied to 8 sounds": tied[8],
        "Tied to 16 sounds": tied[16],
        "Discriminative, 8 states": discriminative(plain, pairings),
        "Discriminative, from 16 sounds": discriminative(tied[16], pairings),
    }


def fused_error(trials, columns):
    """Each speaker's trials are scored by a fusion of the others'."""
    scores = [], []
    for speaker, own in trials.items():
        rest = [np.vstack([t[k] for s, t in trials.items() if s != speaker]) for k in (0, 1)]
        fusion = Calibration.fit(*(each[:, columns] for each in rest))
        for found, rows in zip(scores, own, strict=True):
            found.extend(fusion(np.array(rows)[:, columns]))
    return f"{100 * metrics.equal_error_rate(*scores):.1f}%"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    clips = read_clips(parser.parse_args().folder)
    offsets, trials = offsets_of(clips), defaultdict(lambda: ([], []))
    for model, seen, held_out in split_model(clips, offsets):
        tried = couplings(model.encoders, [c for c in seen if len(c.track.times) > 40], offsets)
        for clip, heard in same_sentence(held_out):
            voice = model.encoders.voice(relative_mel_power(heard.sound.samples))
            pairing = Pairing(model.encoders.lips(clip.track, -(-len(voice.speech) // 2)), voice)
            curve = pairing.curve(USUAL_LAGS)
            if not shortfall(pairing) and (
                m := measure(model.coupling, pairing, USUAL_LAGS, curve)
            ):
                matches = [each.match(pairing, m.lag) for each in tried.values()]
                row = [*matches, *m.retake_features().values()]
                trials[clip.speaker][heard is not clip].append(row)
    counts = [sum(len(own[kind]) for own in trials.values()) for kind in (0, 1)]
    print(f"{len(trials)} speakers, {counts[0]} genuine clips, {counts[1]} dubs\n")
    others = list(range(len(tried), len(row)))
    print("| EER | Alone | With the correlation | With all other evidence |\n|---|---|---|---|")
    print(f"| No HMM | | {fused_error(trials, others[:1])} | {fused_error(trials, others)} |")
    for place, name in enumerate(tried):
        cells = (fused_error(trials, [place, *more]) for more in ([], others[:1], others))
        print(f"| {name} | {' | '.join(cells)} |")
