"""Check each of many recordings, so that a bad one costs only itself."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

from avbio.batches.journal import Journal, journal
from avbio.batches.result import Checked
from avbio.deadlines import checked_timeout
from avbio.errors import AvbioError, InputError
from avbio.files import StrPath
from avbio.folders import recordings_below
from avbio.liveness.api import ModelChoice, check_liveness, fitted_thresholds, load_model, portable
from avbio.liveness.model import DEFAULT_FALSE_ACCEPT_RATE
from avbio.media import Limits, Recording, Source, sources_in
from avbio.media.container import open_binary
from avbio.models.calibration import checked_rate
from avbio.models.fitted import FittedThresholds, ThresholdsChoice, load_thresholds
from avbio.parallel.executors import Executor, on_processes
from avbio.phrases.listening import RecogniserChoice
from avbio.progress import Progress, no_progress, reported

logger = logging.getLogger(__name__)


class Entry(NamedTuple):
    name: str
    source: Source  # a path is absolute, since a worker may have another working folder


def _portable_source(source: Source) -> Source:
    if isinstance(source, str | os.PathLike):
        return os.path.join(os.getcwd(), source)
    if isinstance(source, bytes | Recording):
        return source
    with open_binary(source) as file:
        return file.read()


def listed(recordings: Source | Iterable[Source]) -> list[Entry]:
    """Folders are searched. A recording that is not a path is named by its place, as "#3"."""
    entries: list[Entry] = []
    for source in sources_in(recordings):
        if not isinstance(source, str | os.PathLike):
            entries.append(Entry(f"#{len(entries)}", _portable_source(source)))
        elif not (paths := recordings_below(source) if os.path.isdir(source) else [source]):
            raise InputError(f"{source} holds no recordings")
        else:
            entries += [Entry(os.fspath(path), _portable_source(path)) for path in paths]
    return entries


def _hashed(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def _file_stamp(source: Source | None) -> str:
    if isinstance(source, Recording):
        return os.urandom(8).hex()  # arrays are never taken to be those of an earlier run
    if not isinstance(source, str):
        return _hashed(isinstance(source, bytes) and hashlib.sha256(source).digest())
    try:
        status = os.stat(source)
    except (OSError, ValueError):
        return _hashed(source)
    return _hashed(os.path.realpath(source), status.st_size, status.st_mtime_ns)


@dataclass(frozen=True)
class Job:
    """`check_liveness` with its settings, in a form that can be sent to a worker."""

    model: ModelChoice
    audio: Source | None
    phrase: str | None
    recogniser: RecogniserChoice
    rate: float
    thresholds: FittedThresholds
    limits: Limits | None
    timeout: float
    threads: int | None = 1

    @classmethod
    def of(
        cls,
        model: ModelChoice,
        audio: Source | None,
        phrase: str | None,
        recogniser: RecogniserChoice,
        false_accept_rate: float,
        thresholds: ThresholdsChoice,
        limits: Limits | None,
        timeout: float | None,
    ) -> "Job":
        """A wrong setting raises here, once, and not for each recording."""
        model, fitted = portable(model), load_thresholds(thresholds)
        if fitted.curves:
            fitted_thresholds(load_model(model), fitted)
        dub = None if audio is None else _portable_source(audio)
        return cls(
            model,
            dub,
            phrase,
            recogniser,
            checked_rate(false_accept_rate),
            fitted,
            limits,
            checked_timeout(timeout),
        )

    def stamp(self) -> str:
        fitted = [curve.scores.tolist() for curve in self.thresholds.curves.values()]
        model = load_model(self.model).name
        return _hashed(model, _file_stamp(self.audio), self.phrase, self.rate, fitted)

    def __call__(self, entry: Entry) -> Checked:
        try:
            result = check_liveness(
                entry.source,
                audio=self.audio,
                phrase=self.phrase,
                recogniser=self.recogniser,
                model=self.model,
                false_accept_rate=self.rate,
                thresholds=self.thresholds,
                limits=self.limits,
                threads=self.threads,
                timeout=self.timeout,
            )
        except Exception as error:
            if not isinstance(error, AvbioError):
                logger.exception("internal error on %s", entry.name)
            return _failed(entry, error)
        return Checked.of(entry.name, result)


def _failed(entry: Entry, error: Exception) -> Checked:
    failure = Checked.of(entry.name, error)
    if isinstance(entry.source, str) and entry.source in failure.message:
        return replace(failure, message=failure.message.replace(entry.source, entry.name))
    return replace(failure, message=f"{entry.name}: {failure.message}")


def check_each(
    entries: Sequence[Entry],
    job: Job,
    written: Journal | None,
    workers: int | None,
    executor: Executor | None,
    progress: Progress,
) -> Iterator[Checked]:
    """In the order of `entries`, each as soon as it is known and written."""
    stamps, done = [""] * len(entries), {}
    if written:
        settings = job.stamp()
        stamps = [f"{settings}-{_file_stamp(entry.source)}" for entry in entries]
        done = written.start(settings, [(e.name, s) for e, s in zip(entries, stamps, strict=True)])
    waiting = [entry for entry, stamp in zip(entries, stamps, strict=True) if stamp not in done]
    if len(waiting) == 1 and executor is None:
        job = replace(job, threads=workers)
    outcomes = on_processes(job, waiting, workers, executor, _failed, not callable(job.recogniser))
    with closing(outcomes):
        pairs = zip(entries, stamps, strict=True)
        for entry, stamp in reported(pairs, len(entries), "Checking", progress):
            if stamp in done:
                yield replace(Checked(**done[stamp]), file=entry.name)
                continue
            checked = next(outcomes)
            if written:
                written.add(checked, stamp)
            yield checked


def check_many(
    recordings: Source | Iterable[Source],
    *,
    phrase: str | None = None,
    recogniser: RecogniserChoice = None,
    model: ModelChoice = "default",
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    thresholds: ThresholdsChoice = None,
    limits: Limits | None = None,
    timeout: float | None = None,
    output: StrPath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    details: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> list[Checked]:
    """`check_liveness` on recordings and folders of them, in order. A file that cannot be read
    gets the verdict "error".

    timeout: seconds for each recording.
    output: a .jsonl or .csv file that gets a line as each recording is done.
    resume: take from `output` the recordings that an earlier run has done.
    details: keep each whole `result`, which is some 100 kB.
    workers: processes; by default one a core. With 1, the work stays in this process.
    executor: a `concurrent.futures` executor or a Dask client, to use instead.
    progress: called with a stage's name, the recordings done, and the recordings in all.
    """
    job = Job.of(model, None, phrase, recogniser, false_accept_rate, thresholds, limits, timeout)
    entries, written = listed(recordings), journal(output, resume, overwrite)
    each = check_each(entries, job, written, workers, executor, progress)
    return [checked if details else replace(checked, result=None) for checked in each]
