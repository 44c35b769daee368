"""Train a liveness model, one of avbio's experts, or a recogniser of digits."""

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
from avbio.phrases.digits import DigitRecogniser
from avbio.phrases.languages import digit_values, digits_in, language_code
from avbio.phrases.words import DIGITS
from avbio.training.classic import train_classic
from avbio.training.corpus import read_clips
from avbio.training.experts import read_people
from avbio.training.face import train_face
from avbio.training.transcripts import read_utterances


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
        clips = read_clips(folder, threads, progress, executor, thorough=False)
        return train_classic(clips, seed, threads, progress, executor)
    if kind != "default":
        raise InputError(f'kind must be "default" or "classic"; got {kind!r}')
    require_extra("train", "torch")
    from avbio.training.learned import train_learned

    start = None if base is None else load_learned_model(base, "fine-tuning")
    steps = None if steps is None else positive_integer(steps, "steps")
    return train_learned(
        read_clips(folder, threads, progress, executor), start, steps, seed, threads, progress
    )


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


def train_digits(
    table: StrPath,
    language: str = "en",
    *,
    digits: str | None = None,
    steps: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> DigitRecogniser:
    """Train the recogniser of digit phrases for a language. It needs the `train` extra.

    table: a CSV or TSV file with the columns "file" and "words", and optionally "speaker".
    digits: their ten names from 0 to 9, for a language that avbio does not know. A slash joins
        the names of one digit: "zero/oh one two ...".
    """
    language, seed = language_code(language), positive_integer(seed, "seed", least=0)
    values = {name: value for value, name in enumerate(DIGITS)}  # which numerals are read as
    values |= digits_in(language) if digits is None else digit_values(digits)
    steps = None if steps is None else positive_integer(steps, "steps")
    require_extra("train", "torch")
    from avbio.training.digits import DEFAULT_STEPS, train_digit_network

    utterances = read_utterances(table, threads, progress)
    heard = {values.get(word) for each in utterances for word in each.words}
    if missing := sorted(set(range(10)) - heard):
        raise InputError(f"nothing in {table} says the digit {missing[0]}")
    network = train_digit_network(
        utterances, values, steps or DEFAULT_STEPS, seed, threads, progress
    )
    return DigitRecogniser(network, language)
