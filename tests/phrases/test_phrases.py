import math
import string

import numpy as np
import pytest
from clips import DEMO, FPS, RATE, SPEAKER_LEFT, demo_frames, demo_samples, recording, shared

import avbio
from avbio.phrases.listening import transcript_holds
from avbio.phrases.spotting import ALPHABET, is_spoken, spot
from avbio.phrases.words import WORDS


def test_phrases_are_fresh_and_worth_20_bits_at_the_least():
    assert len(set(WORDS)) == len(WORDS)
    assert set("".join(WORDS)) <= set(string.ascii_lowercase)
    assert math.perm(len(WORDS), 4) > 2**20
    assert len({avbio.draw_phrase() for _ in range(50)}) == 50
    with pytest.raises(avbio.InputError):
        avbio.draw_phrase(3)


def test_a_phrase_is_eight_digits_or_the_callers_own_words():
    digits = [avbio.draw_phrase().split() for _ in range(200)]
    assert {len(each) for each in digits} == {8}
    assert {digit for each in digits for digit in each} == set(string.digits)
    own = [f"wort{letter}" for letter in "abcdefghij"]
    assert set(avbio.draw_phrase(words=own).split()) <= set(own)
    with pytest.raises(avbio.InputError, match="10 different"):
        avbio.draw_phrase(words=["a", "A", "á"] * 9)


@pytest.mark.parametrize(
    "options",
    [
        {"phrase": "2 7 1 1", "language": "es"},
        {"phrase": "dos siete uno uno"},
        {"phrase": "苹果 香蕉"},
        {"phrase": "manzana pera", "language": "es"},
        {"phrase": "2 7 1 1", "language": "sw", "recogniser": str},
    ],
)
def test_a_language_that_the_recogniser_does_not_know_is_an_error(options):
    with pytest.raises(avbio.InputError, match="train_digits"):
        avbio.check_phrase(DEMO, **options)


@pytest.mark.parametrize(
    ("phrase", "transcript", "holds"),
    [
        ("bin blue at F 2 now", "Bin, blue at F-two. Now!", True),
        ("two five seven", "257", True),
        ("four two café", "42 Cafe", True),
        ("42 sunflower", "forty-two sun flower", True),
        ("tiger lemon river", "okay, tiger lemon river, thanks", True),
        ("tiger lemon river", "tiger river lemon", False),
        ("tiger lemon river", "tiger lemon rivers", False),
        ("tiger lemon river", "tiger apple lemon river", False),
        ("काला माला", "कुल मील", False),
        ("2 7", "Dos, siete.", True),
        ("dos siete", "27", True),
        ("2 7", "siete dos", False),
        ("2 7", "dos sieben", False),
        ("7 3 0 9", "seven three oh nine", True),
        ("7 3 0 9 4 1 8 2", "好的，七三零九，四幺八二。", True),
        ("7 3 0 9 4 1 8 2", "七三零九，四八一二", False),
        ("苹果 香蕉 老虎", "好的苹果，香蕉老虎", True),
        ("7 3 0", "칠삼영", True),
        ("7 3 0", "٧٣٠", True),
        ("7 3 0", "七三零" + "一二三四五六", False),
        ("apple autumn baby", " ".join(WORDS), False),
    ],
)
def test_transcripts(phrase, transcript, holds):
    assert transcript_holds(transcript, phrase) == holds


def heard(text):
    """Letter probabilities of a recogniser that is sure of `text`."""
    columns = [ALPHABET.index(letter) for character in f" {text} " for letter in (character, " ")]
    return np.where(np.arange(27) == np.array(columns)[:, None], 0, -9.0)


@pytest.mark.parametrize("seed", range(4))
def test_spotting_takes_odd_spelling_and_extra_words_but_no_wrong_or_missing_one(seed):
    *words, other = np.random.default_rng(seed).choice(WORDS, 6, replace=False).tolist()
    text = " ".join(words)
    found = spot(heard(f"well {text[:9]}x{text[10:]} there"), words)
    assert is_spoken(found, 5)
    assert (found.first_frame, found.last_frame) == (12, 11 + 2 * len(text))
    wrong = [[other, *words[1:]], [*words[:2], other, *words[3:]], words[:-1], words[::-1], WORDS]
    assert [is_spoken(spot(heard(" ".join(each)), words), 5) for each in wrong] == [False] * 5
    assert spot(heard("a"), words) is None


def test_a_wrong_phrase_is_a_spoof_whose_score_passes_no_threshold():
    options = {"recogniser": lambda samples: "tiger lemon river"}
    right = avbio.check_liveness(DEMO, phrase="Tiger, lemon, river.", **options)
    assert (right.verdict, right.score) == ("live", avbio.liveness_score(DEMO))
    result = avbio.check_liveness(DEMO, phrase="tiger lemon apple", **options)
    assert (result.verdict, result.reason) == ("spoof", "wrong_phrase")
    assert avbio.liveness_score(DEMO, phrase="apple", **options) == result.score < 0
    for phrase in ("", "?!", 42):
        with pytest.raises(avbio.InputError, match="phrase"):
            avbio.check_liveness(DEMO, phrase=phrase, **options)


def spliced(*parts):
    """Of (frames, start, end), each with the bundled clip's own sound."""
    frames = [each[round(start * FPS) : round(end * FPS)] for each, start, end in parts]
    samples = [demo_samples()[round(start * RATE) : round(end * RATE)] for _, start, end in parts]
    return recording(np.concatenate(frames), np.concatenate(samples))


@pytest.mark.parametrize(("shift", "every"), [(25, 4), (6, 0.75)], ids=["one cut", "many jumps"])
def test_a_phrase_that_is_edited_together_is_not_one_take(shift, every):
    frames = demo_frames()[:, :, SPEAKER_LEFT:]
    moved = [frames, np.roll(frames, -shift, axis=2)]
    parts = [(moved[n % 2], n * every, (n + 1) * every) for n in range(round(7.5 / every))]
    assert avbio.check_liveness(spliced(*parts))
    result = avbio.check_liveness(spliced(*parts), phrase="word", recogniser=lambda _: "word")
    assert (result.verdict, result.reason) == ("undecided", "broken_take")


def test_a_phrase_does_not_vouch_for_another_face_that_is_spliced_to_it():
    speaker = demo_frames()[:, :160, SPEAKER_LEFT:][:, :, :SPEAKER_LEFT]
    victim = demo_frames()[:, :160, :SPEAKER_LEFT]
    for first, reason in ((speaker, "in_step"), (victim, "broken_take")):
        samples = np.r_[np.zeros(2 * RATE, "f4"), demo_samples()[2 * RATE :]]
        clip = recording(np.concatenate([first[: 2 * FPS], speaker[2 * FPS :]]), samples)
        assert avbio.check_liveness(clip, phrase="a", recogniser=lambda _: "a").reason == reason


def test_the_recogniser_does_not_hear_speech_while_the_face_is_hidden():
    frames, given = demo_frames(), []
    for _ in range(2):
        avbio.check_liveness(
            recording(frames), phrase="word", recogniser=lambda s: given.append(s) or ""
        )
        frames[12:28] = 128
    silent_seconds = [np.count_nonzero(samples == 0) / RATE for samples in given]
    assert silent_seconds[1] - silent_seconds[0] > 1


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("transformers", reason='needs the "phrase" extra')


@pytest.mark.usefixtures("transformers")
def test_the_pretrained_recogniser_hears_a_grid_sentence_and_no_other():
    clip = shared("talking/open/grid/s2/bbaf3p.mp4")
    assert avbio.check_liveness(clip, phrase="Bin blue at F 3, please!")
    assert avbio.check_liveness(clip, phrase="bin red at F 7 please").reason == "wrong_phrase"
    assert (
        avbio.check_liveness(clip, phrase=avbio.draw_phrase(words="english")).reason
        == "wrong_phrase"
    )


@pytest.mark.usefixtures("transformers")
def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(avbio.StoredFileError, match="cannot be loaded"):
        avbio.check_liveness(DEMO, phrase="word", recogniser=tmp_path)
