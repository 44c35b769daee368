"""Every example in the manual runs, on files that are made from the bundled clip."""

import importlib.util
import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import DEMO, FPS, RATE, SPEAKER_LEFT, demo_frames, demo_samples, encode
from people import EARLY, LATE, photo, voice

import avbio
from avbio.identity.result import Ranking

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


def cut(start, end):
    frames = demo_frames()[round(start * FPS) : round(end * FPS), :, SPEAKER_LEFT:]
    return encode(frames, demo_samples()[round(start * RATE) : round(end * RATE)])


def wav(span, speed=1.0):
    return encode(samples=voice(span, speed).samples, container="wav")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    files = {
        **dict.fromkeys(["selfie.mp4", "take.mov"], DEMO.read_bytes()),
        **{"ana.mp4": cut(*EARLY), "signup.mp4": cut(*EARLY), "login.mp4": cut(*LATE)},
        **{"ana.wav": wav(EARLY), "bea.wav": wav(EARLY, 1.3)},
        **dict.fromkeys(["call.wav", "probe.wav", "answer.wav"], wav(LATE)),
        **{
            f"{name}.jpg": photo(10 * n, suffix=".jpg")
            for n, name in enumerate(["ana", 1, 2, "probe"])
        },
        **{f"clips/{p}/{n}.mp4": cut(4 * n, 4 * n + 4) for p in ("ana", "bea") for n in (0, 1)},
        **{f"recordings/{p}/{n}.mp4": cut(n, n + 3) for p in "ab" for n in (0, 2, 4, 5)},
        "words.tsv": b"file\twords\nana.wav\t0 1 2 3 4 5 6 7 8 9\n",
        "id-card.jpg": photo(10, suffix=".jpg"),
        "twins.csv": b"person,twin\n0,1\n",
        "list.csv": blocks(ROOT / "docs/evaluation.md", "csv")[0].encode(),
    }
    for person in range(8):
        for take, span in enumerate((EARLY, LATE)):
            files[f"speakers/{person}/{take}.wav"] = wav(span, 0.65 * 1.12**person)
            files[f"people/{person}/{take}.png"] = photo(10 * person + 5 * take, person % 2)
    root = tmp_path_factory.mktemp("samples")
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


@pytest.fixture
def workshop(page, samples, tmp_path, monkeypatch):
    """The samples' folder, with short training. The bundled clip says no digits, so every phrase
    counts as heard from its start to its end."""
    if page.name == "training.md" and not importlib.util.find_spec("torch"):
        pytest.skip('needs the "train" extra')
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "samples"))
    monkeypatch.setattr("avbio.phrases.listening.spot_digits", lambda p, _: (0, 0, len(p) - 1))
    if page.name == "training.md":
        monkeypatch.setattr("avbio.training.learned._LEAST_FILMED_SECONDS", 12)
        monkeypatch.setattr("avbio.training.learned._LEAST_ROUNDS", 10)
    for name in ("train_liveness", "train_expert", "train_digits"):
        monkeypatch.setattr(avbio, name, partial(briefly, getattr(avbio, name)))


def briefly(train, *arguments, **options):
    return train(*arguments, **options | {"steps": 1})


def verdicts(values):
    for value in values:
        yield from verdicts(value[:1]) if isinstance(value, Ranking) else ()
        yield from [value.verdict] if hasattr(value, "verdict") else ()


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_examples_run_and_give_the_right_verdicts(page, workshop, capfd):
    names = {
        "my_function": lambda portrait: cv2.resize(portrait, (8, 8)).ravel(),
        "other_peoples_photos": [sorted(Path(f"people/{n}").iterdir()) for n in range(4)],
        "camera": [(each, n / FPS) for n, each in enumerate(demo_frames())],
        "microphone": iter(np.array_split(demo_samples(), len(demo_frames()))),
        "other_face_scores": [-3, -1],
        "other_voice_scores": [-1, 1],
    }
    given, found = set(names), set()
    for code in blocks(page, "python"):
        exec(code, names)
        found |= set(verdicts(names.values()))
    assert set(names) - given > {"avbio", "__builtins__"}
    assert found <= ({"undecided"} if page.name == "limits.md" else {"live", "accept"})
    assert capfd.readouterr().out.count("Welcome") == "".join(blocks(page, "python")).count(
        "Welcome"
    )


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    found = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("avbio ")]
    elsewhere = "download", "--upgrade", "serve", "postgresql://"  # they need a hub, or a server
    return [each for each in found if not any(word.startswith(elsewhere) for word in each)]


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda p: p.name)
def test_the_commands_run_and_pass(page, workshop, cli):
    for command in commands(page):
        ran = cli(*command)
        # A model of one training step can tell nothing.
        expected = (0, 1) if "mine.npz" in command and "check" in command else (0,)
        assert ran.code in expected, (command, ran.out, ran.err)
        assert ran.out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_heading(page):
    for name, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text("utf-8")):
        text = (page.parent / (name or page.name)).read_text("utf-8", "ignore")
        headings = re.findall(r"^#+ (.*)", text, re.M)
        assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)]
