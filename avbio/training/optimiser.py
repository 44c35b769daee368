"""Muon (Jordan and others, 2024) for a network's inner layers, and AdamW for the rest. On these
small networks it errs less than AdamW in as many steps. PyTorch's own takes no convolutions."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from avbio.training.fitting import OnStep, fast_precision, learning_ramp

_MOMENTUM, _LEAST_ROWS = 0.95, 12
_NEWTON_SCHULZ, _ROUNDS = (3.4445, -4.775, 2.0315), 5


def _orthogonal(matrix: Tensor) -> Tensor:
    """With all its singular values brought near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    result: Tensor = matrix / (matrix.norm() + 1e-12)
    with fast_precision():
        for _ in range(_ROUNDS):
            gram = result @ result.T
            result = a * result + (b * gram + c * gram @ gram) @ result
    return result


class Optimiser:
    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        weights = list(network.parameters())
        self._momenta = {
            w: torch.zeros_like(w) for w in weights if w.dim() > 1 and len(w) >= _LEAST_ROWS
        }
        self._network, self._decay = network, weight_decay
        rest = [each for each in weights if each not in self._momenta]
        self._adam = torch.optim.AdamW(rest, weight_decay=0, fused=True)

    def descend(self, loss: Tensor, learning_rate: float) -> None:
        self._network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._adam.param_groups[0]["lr"] = learning_rate
        self._adam.step()
        with torch.no_grad():
            for weight, momentum in self._momenta.items():
                assert weight.grad is not None
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                step = _orthogonal(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
                weight.mul_(1 - learning_rate * self._decay)
                # Scaled to the size of AdamW's steps, so that one rate serves both.
                size = 0.2 * max(step.shape) ** 0.5
                weight.sub_(step.reshape(weight.shape), alpha=learning_rate * size)


def descend_for(
    steps: int,
    loss: Callable[[], Tensor],
    network: nn.Module,
    learning_rate: float,
    weight_decay: float,
    on_step: OnStep = lambda: None,
) -> None:
    """`loss` draws a new batch at each call."""
    optimiser = Optimiser(network.train(), weight_decay)
    for step in range(steps):
        optimiser.descend(loss(), learning_rate * learning_ramp(step, steps))
        on_step()
