"""Read a table of recordings and what they say."""

from dataclasses import dataclass
from pathlib import Path

from avbio.core.arrays import Floats
from avbio.core.files import StrPath
from avbio.core.parallel.threads import ordered_map
from avbio.core.progress import Progress, reported
from avbio.evaluation.lists import listed_path
from avbio.evaluation.sheets import read_sheet
from avbio.media import Reader
from avbio.phrases.words import spoken_words

_COLUMNS = {
    "file": ("path", "filename", "audio", "recording"),
    "words": ("text", "transcript", "transcription", "sentence"),
    "speaker": ("person", "client id"),
}


@dataclass(frozen=True, eq=False)
class Utterance:
    speaker: str
    samples: Floats
    words: list[str]


def samples_of(path: StrPath) -> Floats:
    with Reader(path, threads=1) as reader:
        return reader.sound().samples


def read_utterances(table: StrPath, threads: int | None, progress: Progress) -> list[Utterance]:
    """Without a column of speakers, each folder is one."""
    rows = list(read_sheet(table, _COLUMNS, ("file", "words")))
    paths = [listed_path(row, "file", Path(table).absolute().parent) for row in rows]
    texts = [spoken_words(row.needed("words"), digits_one_by_one=True) for row in rows]
    sounds = reported(ordered_map(samples_of, paths, threads), len(rows), "Reading", progress)
    return [
        Utterance(row.cells.get("speaker") or path.parent.name, samples, words)
        for samples, row, path, words in zip(sounds, rows, paths, texts, strict=True)
    ]
