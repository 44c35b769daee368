"""English words for phrases, and one spelling for any text."""

import re
import unicodedata

from avbio.core.errors import InputError

# Everyday words of two syllables or more that have one spelling each.
_WORDS = """
    animal apple autumn baby balloon banana basket bottle brother butter cabin camel candle captain
    carpet castle chicken circle city coffee copper cotton country curtain desert diamond doctor
    dragon eagle elephant engine evening family farmer feather finger forest fountain garden giant
    golden hammer happy horizon hospital husband island jacket journey jungle kitchen ladder lemon
    letter library lion machine market meadow mirror monkey morning music napkin needle number
    ocean office orange palace paper pencil picture pillow planet pocket potato purple rabbit river
    saddle season shadow silver sister soldier spider station sugar summer table teacher thunder
    tiger travel umbrella valley village window winter yellow
"""
WORDS = tuple(_WORDS.split())
MOST_WORDS = 40
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# Chinese characters and Korean syllables, which need no space between words. Each counts as one.
UNSPACED = re.compile(r"[\u3007\u3400-\u9fff\uac00-\ud7a3]")
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"


def _number_words(digits: str, one_by_one: bool) -> list[str]:
    values = [int(digit) for digit in digits]
    if one_by_one or len(values) != 2 or not values[0]:
        return [DIGITS[value] for value in values]
    tens, units = values
    if tens == 1:
        return [_TEENS.split()[units]]
    return [_TENS.split()[tens - 2], DIGITS[units]][: 2 if units else 1]


def spoken_words(text: str, digits_one_by_one: bool = False) -> list[str]:
    """Lower-case words without accents or punctuation. "42" is "forty two"; longer numbers are
    read digit by digit."""
    spaced = UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))
    latin = re.sub(r"[\u0300-\u036f'\u2019]", "", unicodedata.normalize("NFKD", spaced).casefold())
    # Vowel signs and other marks are part of a word, though `re` does not count them as letters.
    plain = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in latin)
    tokens = re.findall(r"\d+|[^\d ]+", plain)
    return [
        word
        for token in tokens
        for word in (_number_words(token, digits_one_by_one) if token.isdecimal() else [token])
    ]


def phrase_words(phrase: str, digits_one_by_one: bool = False) -> list[str]:
    words = spoken_words(phrase, digits_one_by_one) if isinstance(phrase, str) else []
    if not 1 <= len(words) <= MOST_WORDS:
        raise InputError(f"a phrase must be text of 1 to {MOST_WORDS} words; got {phrase!r}")
    return words
