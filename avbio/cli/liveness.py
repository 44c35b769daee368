"""The check, phrase, sync and demo commands."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import avbio
from avbio.batches.checking import Job, check_each, listed
from avbio.batches.journal import CSV_HEADER, journal, line_of
from avbio.batches.result import Checked
from avbio.cli.output import (
    EXIT_OF,
    Audio,
    Exit,
    Fitted,
    Json,
    Limit,
    Model,
    Overwrite,
    Rate,
    Recogniser,
    Scheduler,
    Threads,
    Timeout,
    cluster,
    limits_of,
    printable,
    progress_bars,
    report_error,
    worst,
)
from avbio.extras import require_extra
from avbio.files import check_output
from avbio.liveness.api import DATA, ModelChoice
from avbio.liveness.model import DEFAULT_FALSE_ACCEPT_RATE
from avbio.liveness.result import describe_offset
from avbio.media import SAMPLE_RATE, Reader
from avbio.media.retiming import check_target


def _summary(result: avbio.LivenessResult) -> str:
    details = (
        []
        if result.score is None
        else [f"score {result.score:.1f}, threshold {result.threshold:.1f}"]
    )
    if result and result.offset is not None:
        details.append(f"sound {describe_offset(result.offset)}")
    if result.speaker is not None and len(result.faces) > 1:
        x, y = np.median(result.faces[result.speaker].boxes[:, :2], axis=0)
        details.append(f"of {len(result.faces)} faces the one at x={x:.0f}, y={y:.0f} speaks")
    bracket = f" ({'; '.join(details)})" if details else ""
    return f"{result.verdict}{bracket}. {result.message}"


def _print(checked: Checked, style: str, evidence: bool) -> None:
    if checked.verdict == "error":
        report_error(checked.message)
    if style != "text":
        print(line_of(checked, style, evidence), end="", flush=True)
    elif checked.result is not None:
        print(f"{printable(checked.file)}: {_summary(checked.result)}", flush=True)


def _chosen_model(model: str, test: int | None) -> ModelChoice:
    if test is None:
        return model
    if not isinstance(loaded := avbio.load_model(model), avbio.ClassicModel):
        raise avbio.InputError("--test needs --model classic")
    return loaded.with_test(test)


def check(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Videos with sound, or folders of them.")
    ],
    audio: Audio = None,
    phrase: Annotated[str | None, typer.Option(help="Words that must be spoken.")] = None,
    recogniser: Recogniser = None,
    model: Model = "default",
    test: Annotated[
        int | None, typer.Option(help="With a classic model: the paper's test, 1 to 4.")
    ] = None,
    false_accept_rate: Rate = DEFAULT_FALSE_ACCEPT_RATE,
    thresholds: Fitted = None,
    limit: Limit = None,
    timeout: Timeout = None,
    as_json: Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    evidence: Annotated[
        bool, typer.Option("--evidence", help="Add face boxes and evidence to the JSON.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write to a .jsonl or .csv file instead.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Skip the files that the output already has.")
    ] = False,
    overwrite: Overwrite = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Judge whether a live person is speaking in each file.

    Exit codes: 0 live, 1 spoof, 2 error, 3 undecided. With several files, an error comes before
    a spoof, and a spoof before undecided.
    """
    if as_csv and (as_json or evidence):
        raise avbio.InputError("--csv cannot go with --json or --evidence")
    style = "csv" if as_csv else "jsonl" if as_json or evidence else "text"
    job = Job.of(
        _chosen_model(model, test),
        audio,
        phrase,
        recogniser,
        false_accept_rate,
        thresholds,
        limits_of(limit),
        timeout,
    )
    entries, verdicts = listed(files), Counter[str]()
    written = journal(output, resume, overwrite, evidence)
    with (
        cluster(scheduler) as executor,
        progress_bars(len(entries) > 1 and sys.stderr.isatty()) as progress,
    ):
        if as_csv and output is None:
            print(CSV_HEADER, end="")
        for checked in check_each(entries, job, written, threads, executor, progress):
            verdicts[checked.verdict] += 1
            if output is None:
                _print(checked, style, evidence)
    if output is not None:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
        print(f"Wrote {printable(output)}: {counts}")
    raise typer.Exit(worst(EXIT_OF[verdict] for verdict in verdicts))


def explain(
    file: Annotated[str, typer.Argument(help="A video with sound.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .png, .svg or .pdf. [default: NAME.explained.png]"),
    ] = None,
    overwrite: Overwrite = False,
    audio: Audio = None,
    model: Model = "default",
    false_accept_rate: Rate = DEFAULT_FALSE_ACCEPT_RATE,
    thresholds: Fitted = None,
    limit: Limit = None,
    timeout: Timeout = None,
) -> None:
    """Draw why a file gets its verdict. The exit codes are those of check."""
    require_extra("plot", "matplotlib")
    output = output or Path(f"{Path(file).stem}.explained.png")
    check_output(output, overwrite)
    result = avbio.check_liveness(
        file,
        audio=audio,
        model=model,
        false_accept_rate=false_accept_rate,
        thresholds=thresholds,
        limits=limits_of(limit),
        timeout=timeout,
    )
    result.plot(output, title=printable(Path(file).name))
    print(f"{printable(file)}: {_summary(result)}\nWrote {printable(output)}")
    raise typer.Exit(EXIT_OF[result.verdict])


def sync(
    file: Annotated[str, typer.Argument(help="A video of someone speaking.")],
    audio: Audio = None,
    max_offset: Annotated[float, typer.Option(help="Seconds to search each way.")] = 2.0,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write the corrected sound (.wav, .flac) or video."),
    ] = None,
    overwrite: Overwrite = False,
    model: Model = "default",
    limit: Limit = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> None:
    """Measure how far the sound is out of step, and optionally correct it.

    Exit codes: 0 matched, 1 no match, 2 error, 3 no face or speech to measure.
    """
    if output:
        check_target(output)
        check_output(output, overwrite)
    result = avbio.sync_offset(
        file,
        audio=audio,
        max_offset=max_offset,
        model=model,
        limits=limits_of(limit),
        timeout=timeout,
    )
    if as_json:
        print(json.dumps({"file": file, **result.to_dict(details=False)}))
    else:
        figures = (
            f"offset {result.offset:+.3f} s, confidence {result.confidence:.2f}. " if result else ""
        )
        print(f"{printable(file)}: {figures}{result.message}")
    if result.offset is None:
        raise typer.Exit(Exit.REFUSED if result.reason == "mismatch" else Exit.UNDECIDED)
    if output:
        avbio.write_synced(file, output, result.offset, audio)


def phrase(words: Annotated[int, typer.Option(help="How many.")] = 5) -> None:
    """Print a random phrase, for `avbio check --phrase`."""
    print(avbio.draw_phrase(words))


def demo(model: Model = "default") -> None:
    """Judge a bundled clip, then the same clip with its sound out of place."""
    clip = DATA / "obama_speech.mp4"
    with Reader(clip) as reader:
        samples = reader.sound().samples
    swapped = avbio.Recording(samples=np.roll(samples, len(samples) // 2), sample_rate=SAMPLE_RATE)
    print(f"A White House address, judged with the {avbio.simd_level()} kernels.")
    for title, audio in (("As recorded", None), ("With the halves of its sound swapped", swapped)):
        print(f"{title}: {_summary(avbio.check_liveness(clip, audio=audio, model=model))}")
