"""The check, explain, phrase, check-phrase, sync and demo commands."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click
import numpy as np

import avbio
from avbio.batches.checking import Job, check_each
from avbio.batches.items import batch_items
from avbio.batches.journal import CSV_HEADER, journal, line_of, row_of
from avbio.batches.result import Checked
from avbio.cli import options
from avbio.cli.printing import EXIT_OF, printable, progress_bars, report_error, worst
from avbio.core.extras import require_extra
from avbio.core.files import check_output
from avbio.liveness.loading import ModelChoice
from avbio.liveness.result import describe_offset
from avbio.media import SAMPLE_RATE, Reader
from avbio.weights.bundled import DATA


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
    if style != "text":
        print(line_of(row_of(checked, style, evidence), style), end="", flush=True)
    elif checked.result is not None:
        print(f"{printable(checked.file)}: {_summary(checked.result)}", flush=True)


def _chosen_model(model: str, test: int | None) -> ModelChoice:
    if test is None:
        return model
    if not isinstance(loaded := avbio.load_model(model), avbio.ClassicModel):
        raise avbio.InputError("--test needs --model classic")
    return loaded.with_test(test)


@click.command()
@click.argument("files", metavar="FILE_OR_FOLDER...", nargs=-1, required=True)
@options.audio
@click.option("--phrase", help="Words that must be spoken.")
@options.language
@options.recogniser
@options.model
@click.option("--test", type=int, help="With a classic model: the paper's test, 1 to 4.")
@options.rate
@options.thresholds
@options.limits
@options.timeout
@options.as_json
@options.flag("--csv", "as_csv", help="Print CSV.")
@options.flag("--evidence", help="Add face boxes and evidence to the JSON.")
@click.option("--output", "-o", type=options.PATH, help="Write to a .jsonl or .csv file instead.")
@options.flag("--resume", help="Skip the files that the output already has.")
@options.overwrite
@options.threads
@options.scheduler
def check(
    files: tuple[str, ...],
    model: str,
    test: int | None,
    as_json: bool,
    as_csv: bool,
    evidence: bool,
    output: Path | None,
    resume: bool,
    overwrite: bool,
    threads: int | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Judge whether a live person is speaking in each file.

    Exit codes: 0 live, 1 spoof, 2 error, 3 undecided. With several files, an error comes before
    a spoof, and a spoof before undecided.
    """
    if as_csv and (as_json or evidence):
        raise avbio.InputError("--csv cannot go with --json or --evidence")
    if output and (as_csv or as_json or evidence) and as_csv != (output.suffix.lower() == ".csv"):
        raise avbio.InputError(f"the name of {output} chooses another format than the options do")
    style = "csv" if as_csv else "jsonl" if as_json or evidence else "text"
    job = Job.of(_chosen_model(model, test), **settings)
    items, verdicts = batch_items(files), Counter[str]()
    with (
        journal(output, resume, overwrite, evidence) as written,
        options.cluster(scheduler) as executor,
        progress_bars(len(items) > 1 and sys.stderr.isatty()) as progress,
    ):
        if as_csv and output is None:
            print(CSV_HEADER, end="")
        for checked in check_each(items, job, written, threads, executor, progress):
            verdicts[checked.verdict] += 1
            if checked.verdict == "error":
                report_error(checked.message)
            if output is None:
                _print(checked, style, evidence)
    if output is not None:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
        print(f"Wrote {printable(output)}: {counts}")
    sys.exit(worst(EXIT_OF[verdict] for verdict in verdicts))


@click.command()
@click.argument("file")
@click.option(
    "--output", "-o", type=options.PATH, help="A .png, .svg or .pdf; by default NAME.explained.png."
)
@options.overwrite
@options.audio
@options.model
@options.rate
@options.thresholds
@options.limits
@options.timeout
def explain(file: str, output: Path | None, overwrite: bool, **settings: Any) -> None:
    """Draw why a file gets its verdict. The exit codes are those of check."""
    require_extra("plot", "matplotlib")
    output = output or Path(f"{Path(file).stem}.explained.png")
    check_output(output, overwrite)
    result = avbio.check_liveness(file, **settings)
    result.plot(output, title=printable(Path(file).name))
    print(f"{printable(file)}: {_summary(result)}\nWrote {printable(output)}")
    sys.exit(EXIT_OF[result.verdict])


@click.command()
@click.option("--words", "n_words", type=int, help="How many; by default 8 digits or 5 words.")
@options.vocabulary
def phrase(**settings: Any) -> None:
    """Print a random phrase, for `avbio check --phrase`."""
    print(avbio.draw_phrase(**settings))


@click.command("check-phrase")
@click.argument("recording", metavar="FILE")
@click.argument("phrase")
@options.language
@options.recogniser
@options.limits
@options.timeout
@options.as_json
def check_phrase(as_json: bool, **settings: Any) -> None:
    """Check the words alone. Exit codes: 0 spoken, 1 not spoken, 2 error, 3 undecided."""
    result = avbio.check_phrase(**settings)
    print(json.dumps(result.to_dict()) if as_json else f"{result.verdict}. {result.message}")
    sys.exit(EXIT_OF[result.verdict])


@click.command()
@options.model
def demo(model: str) -> None:
    """Judge a bundled clip, then the same clip with its sound out of place."""
    clip = DATA / "obama_speech.mp4"
    with Reader(clip) as reader:
        samples = reader.sound().samples
    swapped = avbio.Recording(samples=np.roll(samples, len(samples) // 2), sample_rate=SAMPLE_RATE)
    print(f"A White House address, judged with the {avbio.simd_level()} kernels.")
    for title, audio in (("As recorded", None), ("With the halves of its sound swapped", swapped)):
        print(f"{title}: {_summary(avbio.check_liveness(clip, audio=audio, model=model))}")
