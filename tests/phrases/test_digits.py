import csv
import itertools
import math

import numpy as np
import pytest
from clips import DATA, DEMO, RATE, demo_samples, encode, shared

import avbio
from avbio.media import Reader
from avbio.phrases.digit_spotting import allowed_edits, spot_digits
from avbio.phrases.digits import BLANK, N_COLUMNS, OTHER_WORD
from avbio.phrases.words import DIGITS

PHRASE = [7, 3, 0, 9, 4, 4, 8, 2]


def sure_of(words):
    columns = [column for word in words for column in (BLANK, word, word, BLANK)]
    return np.eye(N_COLUMNS)[columns]


@pytest.mark.parametrize(
    ("heard", "passes"),
    [
        (PHRASE, True),
        ([OTHER_WORD] * 4 + PHRASE + [2, OTHER_WORD], True),
        ([7, 1, 0, 9, 4, 8, 2], True),
        ([7, 1, 0, 5, 4, 4, 6, 2], False),
        (PHRASE[:5], False),
        (PHRASE[::-1], False),
        ([OTHER_WORD] * 8, False),
        (list(range(10)) * 8, False),
        ([1, 5] * 12 + PHRASE, False),
    ],
)
def test_two_faults_and_a_few_other_words_pass_but_no_long_list_of_guesses(heard, passes):
    assert (spot_digits(sure_of(heard), PHRASE)[0] <= allowed_edits(8)) == passes


def test_the_span_leaves_out_the_words_around_it():
    first, last = spot_digits(sure_of([OTHER_WORD] * 3 + PHRASE + [OTHER_WORD]), PHRASE)[1:]
    assert (first, last) == pytest.approx((4 * 3 + 1.5, 4 * 10 + 1.5), abs=0.5)


@pytest.mark.parametrize("seed", range(5))
def test_the_score_is_the_sum_over_every_path(seed, monkeypatch):
    """With edits all but forbidden, that is CTC's own probability."""
    for name in ("_EDIT", "_EXTRA_INSIDE", "_EXTRA_DIGIT", "_EXTRA_WORD"):
        monkeypatch.setattr(f"avbio.phrases.digit_spotting.{name}", 1e-9)
    rng, columns = np.random.default_rng(seed), [0, 1, BLANK]
    probabilities, digits = np.zeros((7, N_COLUMNS)), rng.integers(2, size=3).tolist()
    probabilities[:, columns] = rng.dirichlet(np.ones(3), 7)
    expected = sum(
        probabilities[range(7), path].prod()
        for path in itertools.product(columns, repeat=7)
        if [column for column, _ in itertools.groupby(path) if column != BLANK] == digits
    )
    edits = spot_digits(probabilities, digits)[0]
    assert edits == pytest.approx(math.log(expected) / math.log(1e-9), rel=1e-4)


def test_other_speech_and_silence_pass_no_phrase(cli):
    assert (DATA / "digits-en.npz").stat().st_size < 3e6
    assert {avbio.check_phrase(DEMO, avbio.draw_phrase()).reason for _ in range(9)} == {
        "wrong_phrase"
    }
    assert cli("check-phrase", DEMO, "7 3 0 9 4 1 8 2").code == 1
    for samples, reason in (
        (np.zeros(RATE), "no_speech"),
        (np.tile(demo_samples(), 4), "too_long"),
    ):
        result = avbio.check_phrase(avbio.Recording(samples=samples, sample_rate=RATE), "1 2 3 4")
        assert (result.verdict, result.reason) == ("undecided", reason)


def test_real_digits_pass_with_pauses_and_words_around_them():
    with open(shared("words/test/words.tsv")) as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if "an4-fcaw" in row["file"]]
    parts = []
    for row in rows[:2]:
        with Reader(shared("words/test") / row["file"]) as reader:
            parts += [reader.sound().samples, np.zeros(RATE, "f4")]
    talk = demo_samples()[RATE : 2 * RATE] * parts[0].std() / demo_samples().std()
    answer = avbio.Recording(samples=np.concatenate([talk, *parts, talk]), sample_rate=RATE)
    digits = [str(DIGITS.index(word)) for row in rows[:2] for word in row["words"].split()]
    result = avbio.check_phrase(answer, " ".join(digits))
    assert result
    assert 1 < result.span[0] < result.span[1] < len(answer.samples) / RATE - 1
    assert not avbio.check_phrase(answer, " ".join(digits[::-1]))


def test_the_recipe_gives_a_recogniser_for_another_language(tmp_path, cli):
    pytest.importorskip("torch", reason='needs the "train" extra')
    (tmp_path / "a.wav").write_bytes(encode(samples=demo_samples()[: 3 * RATE], container="wav"))
    (tmp_path / "words.csv").write_text("File;Text\na.wav;cero uno dos tres cuatro\na.wav;56789")
    options = "--language", "es", "--steps", 2, "-o", tmp_path / "es.npz"
    assert cli("train-digits", tmp_path / "words.csv", *options).code == 0
    check = {"recogniser": tmp_path / "es.npz", "phrase": "dos siete uno uno"}
    assert avbio.check_phrase(DEMO, **check).reason == "wrong_phrase"
    with pytest.raises(avbio.InputError, match="knows 'es', not 'en'"):
        avbio.check_phrase(DEMO, "2 7 1 1", language="en", recogniser=tmp_path / "es.npz")
