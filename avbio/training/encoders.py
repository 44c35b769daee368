"""Train the lip and voice encoders against each other."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from avbio.core.arrays import Floats
from avbio.features.encoder_inputs import VOICE_RATE
from avbio.training.batches import GENUINE, LAGS, Batch, Sampler
from avbio.training.fitting import fast_precision, learning_ramp
from avbio.training.material import Material
from avbio.training.members import Member, phonetic_encoder
from avbio.training.networks import LipFrames
from avbio.training.optimiser import Optimiser

_WEIGHT_DECAY = 0.2
_SHARPNESS = 10.0  # multiplies cosines in the contrastive losses
_POOLED_FRAMES = 7
_ARTICULATION_WEIGHT = 1.5


class _Offsets:
    """Each clip's audio offset, estimated again from the encoders as they learn."""

    _CANDIDATES = np.arange(-12, 13) / VOICE_RATE
    _MEMORY, _SPEAKER_SHARE, _TEMPERATURE, _PRIOR_SECONDS = 0.9, 0.15, 8.0, 0.15

    def __init__(self, materials: Sequence[Material]) -> None:
        self.seconds = np.zeros(len(materials))
        self._evidence = np.zeros((len(materials), len(self._CANDIDATES)))
        self._speakers = np.unique([m.clip.speaker for m in materials], return_inverse=True)[1]

    def note(self, batch: Batch, curves: Floats) -> None:
        lags = np.arange(-LAGS, LAGS + 1) / VOICE_RATE
        for source, speed, curve in zip(batch.sources, batch.speeds, curves, strict=True):
            seen = np.interp(self._CANDIDATES, self.seconds[source] + lags * speed, curve)
            self._evidence[source] = self._MEMORY * self._evidence[source] + seen

    def update(self) -> None:
        pooled = np.zeros((self._speakers.max() + 1, len(self._CANDIDATES)))
        np.add.at(pooled, self._speakers, self._evidence)  # one speaker often means one camera
        logs = (self._evidence + self._SPEAKER_SHARE * pooled[self._speakers]) / self._TEMPERATURE
        odds = np.exp(
            logs - logs.max(axis=1, keepdims=True) - (self._CANDIDATES / self._PRIOR_SECONDS) ** 2
        )
        seconds = odds @ self._CANDIDATES / odds.sum(axis=1)
        self.seconds = seconds - np.median(seconds)  # nothing else would stop all drifting together


def _directions(embeddings: Tensor) -> Tensor:
    """As in use, so that an embedding's length comes to say how sure it is."""
    centred = embeddings - embeddings.mean(1, keepdim=True)
    energy = centred.square().sum(2, keepdim=True)
    return centred * ((energy + energy.mean(1, keepdim=True)) / 2 + 1e-9).rsqrt()


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1e-3)


def _synchrony_loss(lips: Tensor, voice: Tensor, usable: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and each example's match at each lag."""
    lips, voice = _directions(lips) * _SHARPNESS, _directions(voice)
    match = lips @ voice.mT
    own_step = LAGS + 2 * torch.arange(lips.shape[1])
    around = (own_step[:, None] + torch.arange(-LAGS, LAGS + 1)).expand(len(lips), -1, -1)
    by_lag, near = match.gather(2, around), slice(LAGS - 1, LAGS + 2)
    # Each frame against other moments of its clip; a step either way is right too.
    within = match.logsumexp(2) - by_lag[..., near].logsumexp(2)
    # Each frame against moments of all clips.
    rivals = torch.cat([by_lag[..., LAGS, None], lips @ voice[:, ::8].flatten(0, 1).T], dim=2)
    across = rivals.logsumexp(2) - by_lag[..., LAGS]
    # Short runs of frames against other lags, which sharpens the offset.
    by_lag = by_lag * usable[..., None]
    runs = functional.avg_pool1d(by_lag.mT, _POOLED_FRAMES, 2).log_softmax(1)
    pooled = -(0.7 * runs[:, near].logsumexp(1) + 0.3 * runs[:, LAGS]).mean()
    return _weighted_mean(within + 0.5 * across, usable) + 0.3 * pooled, by_lag.detach().sum(1)


def _articulation_loss(log_odds: Tensor, weights: Tensor) -> Tensor:
    """Judges each frame, and each example's mean, which is what the verdict uses."""
    signed = torch.cat([-log_odds[:GENUINE], log_odds[GENUINE:]])
    means = (signed * weights).sum(1, keepdim=True) / (weights.sum(1, keepdim=True) + 1e-3)
    losses = 0.3 * functional.softplus(signed) + 0.7 * functional.softplus(means)
    real, fake = slice(GENUINE), slice(GENUINE, None)
    return _weighted_mean(losses[real], weights[real]) + _weighted_mean(losses[fake], weights[fake])


def train_encoders(
    member: Member,
    materials: Sequence[Material],
    steps: int,
    seed: int,
    on_step: Callable[[], object],
) -> Floats:
    """Train in place, and return the seconds by which each material's sound is late."""
    sampler, offsets = Sampler(materials, np.random.default_rng(seed)), _Offsets(materials)
    optimiser = Optimiser(nn.ModuleList([member.lips, member.voice]).train(), _WEIGHT_DECAY)
    lip_frames = LipFrames()
    for step in range(steps):
        batch = sampler.draw(offsets.seconds)
        with fast_precision():
            lips = member.lips(lip_frames(batch.lips)).float()
            voice = member.voice(phonetic_encoder()(batch.voices)).float()
        loss, curves = _synchrony_loss(
            lips[:GENUINE, :, :-1], voice[:GENUINE, :, :-1], batch.usable
        )
        loss = loss + _ARTICULATION_WEIGHT * _articulation_loss(
            lips[..., -1], batch.articulation_weights
        )
        loss = loss + functional.binary_cross_entropy_with_logits(voice[..., -1], batch.speech)
        optimiser.descend(loss, member.learning_rate * learning_ramp(step, steps))
        offsets.note(batch, curves.numpy())
        if step >= 100 and step % 20 == 0:
            offsets.update()
        on_step()
    return offsets.seconds
