"""Check each of many recordings, so that a bad one costs only itself."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from avbio.batches.items import (
    Item,
    batch_items,
    can_move,
    contents,
    portable_source,
)
from avbio.batches.journal import Journal, journal
from avbio.batches.result import Checked
from avbio.batches.resuming import Named
from avbio.batches.stamps import Stamp, hashed, state_of
from avbio.check import check_liveness, load_model, portable
from avbio.core.deadlines import checked_timeout
from avbio.core.errors import AvbioError
from avbio.core.files import StrPath
from avbio.core.parallel.executors import Executor, check_workers, on_processes
from avbio.core.progress import Progress, no_progress
from avbio.liveness.loading import ModelChoice, as_fitted, fitted_thresholds, load_learned_model
from avbio.media import Limits, Source
from avbio.media.recording import checked_limits
from avbio.phrases.choices import RecogniserChoice
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, checked_rate
from avbio.stats.fitted import FittedThresholds, ThresholdsChoice, load_thresholds

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """`check_liveness` with its settings, in a form that can be sent to a worker."""

    model: ModelChoice
    audio: Source | None
    phrase: str | None
    language: str | None
    recogniser: RecogniserChoice
    rate: float
    thresholds: FittedThresholds
    limits: Limits
    timeout: float
    threads: int | None = 1

    @classmethod
    def of(
        cls,
        model: ModelChoice,
        audio: Source | None,
        phrase: str | None,
        language: str | None,
        recogniser: RecogniserChoice,
        false_accept_rate: float,
        thresholds: ThresholdsChoice,
        limits: Limits | None,
        timeout: float | None,
    ) -> "Job":
        """A wrong setting raises here, once, and not for each recording."""
        fitted = load_thresholds(thresholds)
        model = portable(as_fitted(model, fitted))
        if fitted.curves:
            fitted_thresholds(load_model(model), fitted)
        if phrase is not None:
            from avbio.phrases.listening import listen_for

            load_learned_model(model, "checking a phrase")
            listen_for(phrase, recogniser, language)
        dub = None if audio is None else portable_source(audio)
        if isinstance(dub, str) and not can_move(dub):
            dub = contents(dub)
        return cls(
            model,
            dub,
            phrase,
            language,
            recogniser,
            checked_rate(false_accept_rate),
            fitted,
            checked_limits(limits),
            checked_timeout(timeout),
        )

    def stamp(self) -> str:
        fitted = [curve.scores.tolist() for curve in self.thresholds.curves.values()]
        model = load_model(self.model).name
        hearing = getattr(self.recogniser, "__qualname__", None) or str(self.recogniser)
        hearing += self.language or ""
        # The suffix is in the stamps of outputs that are stored already.
        return hashed(model, f"{state_of(self.audio)}-0", self.phrase, hearing, self.rate, fitted)

    def __call__(self, item: Item) -> Checked:
        try:
            result = check_liveness(
                item.source,
                audio=self.audio,
                phrase=self.phrase,
                language=self.language,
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
                logger.exception("internal error on %s", item.name)
            return _failed(item, error)
        return Checked.of(item.name, result)


def _failed(item: Item, error: Exception) -> Checked:
    failure = Checked.of(item.name, error)
    if isinstance(item.source, str) and item.source in failure.message:
        return replace(failure, message=failure.message.replace(item.source, item.name))
    return replace(failure, message=f"{item.name}: {failure.message}")


def check_each(
    items: Sequence[Item],
    job: Job,
    written: Journal | None,
    workers: int | None,
    executor: Executor | None,
    progress: Progress,
) -> Iterator[Checked]:
    """In the order of `items`. Each is written as soon as it is known."""
    check_workers(workers, executor)
    stamps: list[Stamp] = []
    done: dict[int, Checked] = {}
    if written:
        settings = job.stamp()
        stamps = [Stamp.of(item.source, settings, job.limits) for item in items]
        held = written.start(
            settings, [Named(i.name, s) for i, s in zip(items, stamps, strict=True)]
        )
        done = {place: held[each.place] for place, each in enumerate(stamps) if each.place in held}
    waiting = [place for place in range(len(items)) if place not in done]
    counts = itertools.count(len(items) - len(waiting))

    def on_ready(index: int, checked: Checked) -> None:
        if written:
            written.add(checked, stamps[waiting[index]])
        progress("Checking", next(counts), len(items))

    if len(waiting) == 1 and executor is None:
        job = replace(job, threads=workers)
    work = [items[place] for place in waiting]
    movable = not callable(job.recogniser) and all(can_move(item.source) for item in work)
    progress("Checking", next(counts), len(items))
    with closing(
        on_processes(job, work, workers, executor, _failed, movable, on_ready)
    ) as outcomes:
        for place, item in enumerate(items):
            yield replace(done[place], file=item.name) if place in done else next(outcomes)


def check_many(
    recordings: Source | Iterable[Source],
    *,
    phrase: str | None = None,
    language: str | None = None,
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
    details: keep each whole `result`, which is some 100 kB. Resumed recordings have none.
    workers: processes; by default one a core. With 1, the work stays in this process.
    executor: a `concurrent.futures` executor or a Dask client, to use instead.
    progress: called with a stage's name, the recordings done, and the recordings in all.
    """
    job = Job.of(
        model, None, phrase, language, recogniser, false_accept_rate, thresholds, limits, timeout
    )
    items = batch_items(recordings)
    with journal(output, resume, overwrite) as written:
        each = check_each(items, job, written, workers, executor, progress)
        return [checked if details else replace(checked, result=None) for checked in each]
