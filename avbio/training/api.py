"""Train a liveness model, or one of avbio's experts, on folders of recordings."""

from typing import Literal

from avbio.core.arrays import positive_integer
from avbio.core.errors import InputError
from avbio.core.extras import require_extra
from avbio.core.files import StrPath
from avbio.core.parallel.executors import Executor
from avbio.core.progress import Progress, no_progress
from avbio.identity.embedders import TRAITS, Trait
from avbio.identity.expert import Expert
from avbio.liveness.loading import ModelChoice, load_learned_model
from avbio.liveness.model import LivenessModel
from avbio.training.classic import train_classic
from avbio.training.corpus import read_clips
from avbio.training.experts import read_people
from avbio.training.face import train_face


def train_liveness(
    folder: StrPath,
    kind: Literal["default", "classic"] = "default",
    *,
    base: ModelChoice | None = None,
    steps: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> LivenessModel:
    """Train on the clips below `folder`, which has a sub-folder for each speaker.

    kind: the recipe. "default" needs the `train` extra.
    base: a model to fine-tune, instead of starting from nothing.
    steps: of the encoders' training; the time taken is about in proportion.
    executor: reads the clips, and runs the classic recipe's Baum-Welch. It may be a Dask client.
    progress: called with a stage's name, its steps done, and its steps in all.
    """
    positive_integer(seed, "seed", least=0)
    if kind == "classic":
        if base is not None or steps is not None:
            raise InputError('base and steps apply only to kind="default"')
        clips = read_clips(folder, threads, progress, executor)
        return train_classic(clips, seed, threads, progress, executor)
    if kind != "default":
        raise InputError(f'kind must be "default" or "classic"; got {kind!r}')
    require_extra("train", "torch")
    from avbio.training.learned import train_learned

    start = None if base is None else load_learned_model(base, "fine-tuning")
    steps = None if steps is None else positive_integer(steps, "steps")
    return train_learned(
        read_clips(folder, threads, progress, executor), start, steps, seed, threads, progress
    ).model


def train_expert(
    trait: Trait,
    *folders: StrPath,
    steps: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Expert:
    """Train avbio's own voice or face expert on folders that have a sub-folder for each person.

    The voice recipe needs the `train` extra; `steps` are those of its networks.
    """
    if trait not in TRAITS or (trait == "face" and steps is not None):
        raise InputError('trait must be "voice" or "face", and steps apply only to "voice"')
    positive_integer(seed, "seed", least=0)
    steps = None if steps is None else positive_integer(steps, "steps")
    if trait == "voice":
        require_extra("train", "torch")
    people = [
        files
        for folder in folders
        for files in read_people(folder, trait, threads, progress, executor).values()
    ]
    if trait == "face":
        return train_face(people, seed, threads, progress)
    from avbio.training.voice import train_voice

    return train_voice(
        [[parts[0] for parts in files] for files in people], steps, seed, threads, progress
    )
