"""The word check on the GRID clips, whose names spell their sentences. Needs the phrase extra.

    python bench/phrases.py ../shared/data/talking/open/grid [--whisper openai/whisper-tiny]

Speakers count equally. It compares scoring the expected words with comparing transcripts.
"""

import argparse
import itertools
import string
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from avbio.media import SAMPLE_RATE, Reader
from avbio.phrases.listening import listen_for, transcript_holds
from avbio.phrases.spotting import ALPHABET, is_spoken, spot
from avbio.phrases.wav2vec import DEFAULT_RECOGNISER, ctc_recogniser
from avbio.phrases.words import DIGITS

FIELDS = [
    *(
        {word[0]: word for word in field.split()}
        for field in ("bin lay place set", "blue green red white", "at by in with")
    ),
    {letter: letter for letter in string.ascii_lowercase if letter != "w"},
    dict(zip("z123456789", DIGITS, strict=True)),
    {word[0]: word for word in ("again", "now", "please", "soon")},
]
CLIPS_PER_SPEAKER, WRONG_PER_CLIP = 12, 6


def with_two_changed(words, rng):
    changed = list(words)
    for place in rng.choice(len(words), 2, replace=False):
        changed[place] = str(rng.choice([w for w in FIELDS[place].values() if w != words[place]]))
    return changed


def whisper(name):
    from transformers import pipeline

    recognise = pipeline("automatic-speech-recognition", name)
    return lambda samples: recognise(samples, generate_kwargs={"language": "en"})["text"]


def methods(samples, transcribe):
    """For each method, a function from words to whether it passes them."""
    letters = ctc_recogniser(DEFAULT_RECOGNISER)(samples)
    spelled = "".join(ALPHABET[column] for column, _ in itertools.groupby(letters.argmax(axis=1)))
    found = {
        "wav2vec2, scored against alternatives": lambda words: is_spoken(
            spot(letters, words), len(words)
        ),
        "wav2vec2, transcript": lambda words: "".join(words) in spelled.replace(" ", ""),
    }
    if transcribe:
        transcript = transcribe(samples)
        found["Whisper, transcript"] = lambda words: transcript_holds(transcript, " ".join(words))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("grid", type=Path)
    parser.add_argument("--whisper")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    transcribe = options.whisper and whisper(options.whisper)
    passes = defaultdict(lambda: defaultdict(list))
    clips = 0
    for speaker in sorted(options.grid.iterdir()):
        named = [path for path in sorted(speaker.iterdir()) if len(path.stem) == len(FIELDS)]
        for path in rng.permutation(named)[:CLIPS_PER_SPEAKER]:
            words, clips = (
                [field[code] for field, code in zip(FIELDS, path.stem, strict=True)],
                clips + 1,
            )
            wrong = [with_two_changed(words, rng) for _ in range(WRONG_PER_CLIP)]
            with Reader(path) as reader:
                samples = reader.sound().samples
            for name, holds in methods(samples, transcribe).items():
                passes[name][speaker].append(
                    (holds(words), np.mean([holds(each) for each in wrong]))
                )
    print(f"{clips} clips, each with {WRONG_PER_CLIP} wrong phrases\n")
    print(
        "| Method | Speakers | Right phrase passes | Two words changed passes |\n|---|---|---|---|"
    )
    for name, speakers in passes.items():
        right, changed = 100 * np.mean([np.mean(own, axis=0) for own in speakers.values()], axis=0)
        print(f"| {name} | {len(speakers)} | {right:.1f}% | {changed:.2f}% |")
    listener, start = listen_for(" ".join(words), None), time.perf_counter()
    for _ in range(5):
        listener.find(np.resize(samples, 5 * SAMPLE_RATE))
    print(f"\nThe word check on 5 s takes {(time.perf_counter() - start) / 5:.2f} s")
