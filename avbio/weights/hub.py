"""Hugging Face's client, told to report nothing and to print nothing."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from avbio.core.forks import no_fork
from avbio.core.progress import Progress, no_progress

# It otherwise tells the hub which packages are installed and which program runs it. Its Xet
# downloader keeps threads and logs of its own.
_SETTINGS = {"HF_HUB_DISABLE_TELEMETRY": True, "HF_HUB_DISABLE_XET": True}
_in_use = threading.Lock()  # the settings belong to the whole process


@contextmanager
def quiet_hub() -> Iterator[Any]:
    """The `huggingface_hub` module. The host's own settings are put back afterwards."""
    with no_fork(), _in_use:
        import huggingface_hub
        from huggingface_hub import constants

        before = {name: getattr(constants, name) for name in _SETTINGS}
        vars(constants).update(_SETTINGS)
        try:
            yield huggingface_hub
        finally:
            vars(constants).update(before)


def silent_bar(stage: str = "", progress: Progress = no_progress) -> type:
    """For the client's `tqdm_class`: it draws nothing, and tells `progress`."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # no thread

        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*arguments, **options | {"disable": True})

        def update(self, count: float = 1) -> None:
            self.n += count
            progress(stage, int(self.n), int(self.total or 0))

    return Bar
