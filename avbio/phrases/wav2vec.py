"""The larger recogniser: a pretrained network that gives letter probabilities over time."""

import importlib.util
import json
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.errors import InstallationError, StoredFileError
from avbio.core.forks import no_fork
from avbio.media import SAMPLE_RATE
from avbio.phrases.words import spoken_words
from avbio.weights.hub import quiet_hub, silent_bar

Outcome = TypeVar("Outcome")

DEFAULT_RECOGNISER = "facebook/wav2vec2-base-960h"
# The threshold for phrases was chosen with these weights.
_REVISIONS = {DEFAULT_RECOGNISER: "22aad52d435eb6dbaf354bdad9b0da84ce7d6156"}
_FEWEST_LETTERS = 12
_WEIGHTS = "model*.safetensors"  # the other format is a pickle
_LOCAL: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_loading = threading.Lock()  # transformers changes process-wide state while it loads


def _on_new_thread(work: Callable[[], Outcome]) -> Outcome:
    """PyTorch's thread pool belongs to the thread that starts it. A forked child would wait for
    ever on one that it inherited, so none is used twice."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def model_folder(name: str) -> Path:
    """Transformers is only ever given a folder, so that it never talks to the hub itself."""
    if os.path.isdir(name):
        return Path(name)
    repository, _, revision = name.partition("@")
    options = {
        "revision": revision or _REVISIONS.get(repository),
        "allow_patterns": ["*.json", _WEIGHTS],
        "ignore_patterns": ["*/*"],
        "tqdm_class": silent_bar(),
    }
    with quiet_hub() as hub:
        with suppress(OSError):  # once it is cached, the network is never touched again
            cached = Path(hub.snapshot_download(repository, local_files_only=True, **options))
            if any(cached.glob(_WEIGHTS)):
                return cached
        return Path(hub.snapshot_download(repository, **options))


def _check_self_contained(folder: Path) -> None:
    """Settings can name weights in other places, and in other formats."""
    named = [json.loads((folder / "config.json").read_bytes()).get("transformers_weights")]
    for index in folder.glob("*.safetensors.index.json"):
        named += json.loads(index.read_bytes())["weight_map"].values()
    own = {path.name for path in folder.glob(_WEIGHTS)}
    if not own or not set(filter(None, named)) <= own or (folder / "adapter_config.json").exists():
        raise ValueError("its weights must all be safetensors files in its own folder")


@contextmanager
def _as_guest() -> Iterator[Any]:
    """Transformers, without its output or its draws from the host's random numbers."""
    import torch
    import transformers

    logs: Any = transformers.utils.logging
    verbosity, had_bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            yield transformers
    finally:
        logs.set_verbosity(verbosity)
        if had_bars:
            logs.enable_progress_bar()


def _own_random_numbers() -> Any:
    """Each layer draws whether to drop out, even in use. The mode holds for one thread only."""
    import torch

    class Mode(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            own = {"generator": torch.Generator()} if func is torch.rand else {}
            return func(*args, **(kwargs or {}) | own)

    return Mode()


def _letter_columns(vocabulary: dict[str, int]) -> dict[str, list[int]]:
    """Each plain letter's tokens, with and without accents."""
    columns = defaultdict(list)
    for text, index in vocabulary.items():
        if (
            len(text) == 1
            and not text.isdecimal()
            and len(letter := "".join(spoken_words(text))) == 1
        ):
            columns[letter].append(index)
    if len(columns) < _FEWEST_LETTERS or len(vocabulary) > 2 * sum(map(len, columns.values())):
        raise ValueError("its tokens are not letters")
    return dict(sorted(columns.items()))


class CtcRecogniser:
    def __init__(self, name: str) -> None:
        if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
            raise InstallationError(
                "a phrase of words needs the larger recogniser. In avbio's checkout, run: "
                'pip install ".[phrase]", or pass your own function as the recogniser.'
            )
        self._name = name
        with self._blamed():
            folder = model_folder(name)
            _check_self_contained(folder)
            _on_new_thread(lambda: self._load(folder))

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the libraries' errors have no other common base
            raise StoredFileError(
                f"the recogniser {self._name} cannot be loaded as a letter-level CTC model: {error}"
            ) from error

    def _load(self, folder: Path) -> None:
        with _as_guest() as transformers:
            vocabulary = transformers.AutoTokenizer.from_pretrained(folder, **_LOCAL).get_vocab()
            self._columns = _letter_columns(vocabulary)
            self.alphabet = " " + "".join(self._columns)
            # A model's settings could otherwise name attention code to fetch from the hub.
            self._network = transformers.AutoModelForCTC.from_pretrained(
                folder, use_safetensors=True, attn_implementation="eager", **_LOCAL
            ).eval()
            self._features = None
            if self._network.main_input_name != "input_values":
                self._features = transformers.AutoFeatureExtractor.from_pretrained(folder, **_LOCAL)

    def _logits(self, samples: Floats) -> Floats:
        import torch

        with torch.inference_mode(), _own_random_numbers():
            if self._features is None:
                standard = (samples - samples.mean()) / (samples.std() + 1e-9)
                inputs = {"input_values": torch.from_numpy(standard)[None].float()}
            else:
                inputs = self._features(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
            logs: Floats = self._network(**inputs).logits[0].float().log_softmax(1).numpy()
        return logs

    def __call__(self, samples: Floats) -> Floats:
        """(frames, letters) log-probabilities over `alphabet`, whose space is anything else."""
        with no_fork(), self._blamed():
            logs = _on_new_thread(lambda: self._logits(samples))
            letters = list(self._columns.values())
            parts = np.delete(logs, np.concatenate(letters), axis=1), *(logs[:, c] for c in letters)
            return np.column_stack([np.logaddexp.reduce(part, axis=1) for part in parts])


_cached = lru_cache(maxsize=2)(CtcRecogniser)


def ctc_recogniser(name: str) -> CtcRecogniser:
    with no_fork(), _loading:
        return _cached(name)
