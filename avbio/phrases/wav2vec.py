"""The built-in recogniser: a pretrained network that gives letter probabilities over time."""

import importlib.util
import threading
from functools import lru_cache
from typing import Any

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.errors import InstallationError, StoredFileError
from avbio.phrases.spotting import ALPHABET

DEFAULT_RECOGNISER = "facebook/wav2vec2-base-960h"
_loading = threading.Lock()  # transformers changes process-wide state while it loads


class LetterModel:
    def __init__(self, name: str) -> None:
        if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
            raise InstallationError(
                "checking a phrase needs a speech recogniser. In avbio's checkout, run: "
                'pip install ".[phrase]", or pass your own function as the recogniser.'
            )
        import transformers

        def load(local: bool) -> None:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, local_files_only=local)
            self._tokens = {text.lower(): index for text, index in tokenizer.get_vocab().items()}
            # Safetensors only: the other format is a pickle.
            self._network = transformers.AutoModelForCTC.from_pretrained(
                name, local_files_only=local, use_safetensors=True
            ).eval()

        logs: Any = transformers.utils.logging
        verbosity, had_bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
        logs.set_verbosity_error()
        logs.disable_progress_bar()
        try:
            try:
                load(local=True)  # once it is cached, the network is never touched again
            except (OSError, ValueError, TypeError):
                load(local=False)
            self._letters = [self._tokens[letter] for letter in ALPHABET[1:]]
        except (OSError, ValueError, KeyError) as error:
            raise StoredFileError(
                f"the recogniser {name} cannot be loaded as a letter-level CTC model: {error}"
            ) from error
        finally:
            logs.set_verbosity(verbosity)
            if had_bars:
                logs.enable_progress_bar()

    def __call__(self, samples: Floats) -> Floats:
        """(frames, 27) log-probabilities over ALPHABET."""
        import torch

        with torch.inference_mode():
            standard = torch.from_numpy((samples - samples.mean()) / (samples.std() + 1e-9))
            logs = self._network(standard[None].float()).logits[0].log_softmax(1).numpy()
        gaps = np.logaddexp.reduce(np.delete(logs, self._letters, axis=1), axis=1)
        return np.column_stack([gaps, logs[:, self._letters]])


_cached = lru_cache(maxsize=2)(LetterModel)


def letter_model(name: str) -> LetterModel:
    with _loading:
        return _cached(name)
