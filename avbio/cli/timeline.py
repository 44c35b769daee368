"""The sync and speakers commands."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import avbio
from avbio.cli import options
from avbio.cli.printing import Exit, printable, progress_bars
from avbio.core.extras import require_extra
from avbio.core.files import check_output, replacing
from avbio.media.damage import DAMAGE
from avbio.media.retiming import check_target
from avbio.reporting.formats import check_picture
from avbio.timeline.tolerances import TOLERANCES, checked_tolerance
from avbio.timeline.turns import Turns

_LEAST_COVERAGE = 0.7  # without a tolerance, since edited video has cutaways


def _surveying(command: Any) -> Any:
    for add in (
        click.option("--progress/--no-progress", default=None, help="By default, on a terminal."),
        options.as_json,
        options.timeout,
        options.threads,
        options.limits,
        options.model,
        options.overwrite,
        click.option("--plot", type=options.PATH, help="Draw it to a .png, .svg or .pdf file."),
        click.option("--max-offset", default=2.0, help="Seconds to search each way."),
        options.audio,
        click.argument("file"),
    ):
        command = add(command)
    return command


def _check_outputs(output: Path | None, plot: Path | None, overwrite: bool) -> None:
    if plot:
        require_extra("plot", "matplotlib")
        check_picture(plot)
    for path in filter(None, (output, plot)):
        check_output(path, overwrite)


def _status(result: avbio.SyncResult, tolerance: str | None, is_repaired: bool) -> Exit:
    if not result.pieces:
        return Exit.REFUSED if result.reason == "mismatch" else Exit.UNDECIDED
    if tolerance and not replace(result, unmatched=(), unmeasured=()).is_within(tolerance):
        return Exit.OUT_OF_STEP
    if result.coverage < (1 if tolerance else _LEAST_COVERAGE):
        return Exit.UNDECIDED
    return Exit.PASSED if result or is_repaired or tolerance else Exit.OUT_OF_STEP


@click.command()
@_surveying
@click.option(
    "--output", "-o", type=options.PATH, help="Write the corrected sound (.wav, .flac) or video."
)
@click.option("--tolerance", help=f"Fail beyond it: {', '.join(TOLERANCES)}, or seconds each way.")
def sync(
    file: str,
    output: Path | None,
    plot: Path | None,
    overwrite: bool,
    tolerance: str | None,
    as_json: bool,
    progress: bool | None,
    **settings: Any,
) -> None:
    """Measure how far the sound is out of step over time, and optionally correct it.

    Exit codes: 0 one offset, or corrected; 1 no match; 2 error; 3 no face or speech, or a part
    that cannot be measured; 4 beyond --tolerance or, without that, an offset that changes.
    """
    checked_tolerance(1 if tolerance is None else tolerance)
    if output:
        check_target(output)
    _check_outputs(output, plot, overwrite)
    with progress_bars(sys.stderr.isatty() if progress is None else progress) as bars:
        result = avbio.sync_offset(file, progress=bars, **settings)
        if output and result.pieces:
            avbio.write_synced(file, output, result, settings["audio"], progress=bars)
    if plot:
        result.plot(plot, title=Path(file).name)
    if as_json:
        within = {name: result.is_within(name) for name in TOLERANCES}
        print(json.dumps({"file": file, **result.to_dict(details=False), "within": within}))
    else:
        figures = (
            f"offset {result.offset:+.3f} s, confidence {result.confidence:.2f}. " if result else ""
        )
        print(f"{printable(file)}: {figures}{result.message}")
    sys.exit(_status(result, tolerance, output is not None))


def _text(turns: Turns, kind: str, file: str) -> str:
    if kind == "json":
        rows = [each.to_dict() for each in turns]
        return json.dumps({"file": file, "turns": rows, "damage": turns.damage}) + "\n"
    if kind == "text":
        lines = [f"{each.start:8.2f} to {each.end:8.2f}  {each.label}" for each in turns]
        notes = [DAMAGE[turns.damage]] if turns.damage else []
        return "\n".join([*(lines or ["No speech was heard."]), *notes, ""])
    return turns.to_rttm(printable(Path(file).stem)) if kind == "rttm" else turns.to_webvtt()


@click.command()
@_surveying
@click.option("--output", "-o", type=options.PATH, help="Write a .json, .rttm or .vtt file.")
@click.option(
    "--format", "kind", type=click.Choice(["text", "json", "rttm", "vtt"], False), default="text"
)
def speakers(
    file: str,
    output: Path | None,
    plot: Path | None,
    overwrite: bool,
    kind: str,
    as_json: bool,
    progress: bool | None,
    **settings: Any,
) -> None:
    """Print who speaks when. Exit codes: 0 some speech, 2 error, 3 none."""
    if output and output.suffix.lower() not in (".json", ".rttm", ".vtt"):
        raise avbio.InputError(f"{output} must end in .json, .rttm or .vtt")
    _check_outputs(output, plot, overwrite)
    with progress_bars(sys.stderr.isatty() if progress is None else progress) as bars:
        turns = avbio.speaker_turns(file, progress=bars, **settings)
    if output:
        with replacing(output) as scratch:
            scratch.write_text(_text(turns, output.suffix.lower()[1:], file), "utf-8")
    if plot:
        turns.plot(plot, title=Path(file).name)
    print(_text(turns, "json" if as_json else kind, file), end="")
    sys.exit(Exit.PASSED if turns else Exit.UNDECIDED)
