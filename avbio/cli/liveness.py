"""The check, phrase, sync and demo commands."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import avbio
from avbio.cli.output import (
    EXIT_OF,
    Audio,
    Exit,
    Json,
    Model,
    Overwrite,
    Recogniser,
    Threads,
    check_output,
    printable,
    report_error,
    worst,
)
from avbio.liveness.api import DATA
from avbio.liveness.model import DEFAULT_FALSE_ACCEPT_RATE
from avbio.liveness.result import describe_offset
from avbio.media import SAMPLE_RATE, Reader
from avbio.media.retiming import check_target
from avbio.models.calibration import checked_rate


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


def check(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Videos with sound.")],
    audio: Audio = None,
    phrase: Annotated[str | None, typer.Option(help="Words that must be spoken.")] = None,
    recogniser: Recogniser = None,
    model: Model = "default",
    test: Annotated[
        int | None, typer.Option(help="With a classic model: the paper's test, 1 to 4.")
    ] = None,
    false_accept_rate: Annotated[
        float, typer.Option(help="The share of dubs that may pass.")
    ] = DEFAULT_FALSE_ACCEPT_RATE,
    as_json: Json = False,
    evidence: Annotated[
        bool, typer.Option("--evidence", help="Add face boxes and evidence to the JSON.")
    ] = False,
    threads: Threads = None,
) -> None:
    """Judge whether a live person is speaking in each file.

    Exit codes: 0 live, 1 spoof, 2 error, 3 undecided. With several files, an error comes before
    a spoof, and a spoof before undecided.
    """
    loaded, rate, codes = avbio.load_model(model), checked_rate(false_accept_rate), []
    if test is not None:
        if not isinstance(loaded, avbio.ClassicModel):
            raise avbio.InputError("--test needs --model classic")
        loaded = loaded.with_test(test)
    for file in files:
        try:
            result = avbio.check_liveness(
                file,
                audio=audio,
                phrase=phrase,
                recogniser=recogniser,
                model=loaded,
                false_accept_rate=rate,
                threads=threads,
            )
        except avbio.AvbioError as error:
            codes.append(Exit.ERROR)
            report_error(error)
            if as_json or evidence:
                print(
                    json.dumps({"file": file, "verdict": "error", "message": str(error)}),
                    flush=True,
                )
            continue
        codes.append(EXIT_OF[result.verdict])
        if as_json or evidence:
            print(json.dumps({"file": file, **result.to_dict(details=evidence)}), flush=True)
        else:
            print(f"{printable(file)}: {_summary(result)}", flush=True)
    raise typer.Exit(worst(codes))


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
    as_json: Json = False,
) -> None:
    """Measure how far the sound is out of step, and optionally correct it.

    Exit codes: 0 matched, 1 no match, 2 error, 3 no face or speech to measure.
    """
    if output:
        check_target(output)
        check_output(output, overwrite)
    result = avbio.sync_offset(file, audio=audio, max_offset=max_offset, model=model)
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
