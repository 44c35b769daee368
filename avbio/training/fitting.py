"""What every PyTorch recipe shares: seeding, precision, the learning schedule, and export."""

import io
import itertools
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import onnx
import torch
from torch import Tensor, nn

from avbio.core.parallel.threads import ordered_map
from avbio.core.progress import Progress
from avbio.weights.network import Network

Outcome = TypeVar("Outcome")
OnStep = Callable[[], object]

_WARM_UP_SHARE, _LARGEST_GRADIENT = 0.08, 5.0


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For drawing initial weights, without disturbing the host's generator."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


@contextmanager
def one_thread_each() -> Iterator[None]:
    """The networks are too small to share out, and one thread sums in one order."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def train_together(
    jobs: Sequence[Callable[[OnStep], Outcome]],
    steps: int,
    stage: str,
    threads: int | None,
    progress: Progress,
) -> list[Outcome]:
    """Run trainings side by side. Each calls its argument after every step, `steps` times in
    all."""
    done, lock, stop = itertools.count(1), threading.Lock(), threading.Event()

    def on_step() -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        with lock:
            progress(stage, next(done), steps)

    return list(ordered_map(lambda job: job(on_step), jobs, threads, on_exit=stop.set))


def fast_precision() -> torch.autocast:
    """bfloat16 where the processor has it; elsewhere it would be slower."""
    return torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported())


def learning_ramp(step: int, steps: int) -> float:
    """Rises to 1, then falls to nothing."""
    rising = (step + 1) / (_WARM_UP_SHARE * steps)
    falling = (steps - step) / ((1 - _WARM_UP_SHARE) * steps)
    return min(rising, falling, 1)


def exported(network: nn.Module, example: Tensor, free_axes: int = 1) -> Network:
    """The first `free_axes` after the batch's may have any length in use."""
    file, axes = io.BytesIO(), range(1, free_axes + 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the newer exporter renames weights
        torch.onnx.export(
            network.eval(),
            (example,),
            file,  # type: ignore[arg-type]
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={end: {n: f"{end} {n}" for n in axes} for end in ("input", "output")},
            opset_version=17,
            do_constant_folding=False,  # keeps each weight under its name, for fine-tuning
            dynamo=False,
        )
    return Network(file.getvalue())


def stored_weights(graph: bytes) -> dict[str, Tensor]:
    """The reverse of `exported`."""
    stored = onnx.load_from_string(graph).graph
    weights = {
        item.name: torch.tensor(onnx.numpy_helper.to_array(item)) for item in stored.initializer
    }
    # Equal weights are stored once.
    copies = (
        node for node in stored.node if node.op_type == "Identity" and node.input[0] in weights
    )
    return weights | {node.output[0]: weights[node.input[0]] for node in copies}


def minimise(
    loss: Callable[[], Tensor],
    network: nn.Module,
    steps: int,
    learning_rate: float,
    weight_decay: float,
    on_step: OnStep,
) -> None:
    """`loss` draws a new batch at each call."""
    optimiser = torch.optim.AdamW(
        network.train().parameters(), weight_decay=weight_decay, fused=True
    )
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = learning_rate * learning_ramp(step, steps)
        optimiser.zero_grad()
        loss().backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), _LARGEST_GRADIENT)
        optimiser.step()
        on_step()
