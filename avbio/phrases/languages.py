"""What the ten digits are called, in each language that avbio knows."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from avbio.core.errors import InputError
from avbio.phrases.words import spoken_words

# From 0 to 9. A slash joins the names and the spellings of one digit, the usual one first.
_NAMES = {
    "en": "zero/oh/o one/won two/to/too three four/for five six seven eight/ate nine",
    "ar": "صفر واحد اثنان/اثنين/اتنين ثلاثة/تلاتة أربعة/اربعة خمسة ستة سبعة ثمانية/تمانية تسعة",
    "de": "null eins zwei/zwo drei vier fünf sechs sieben acht neun",
    "es": "cero uno/una dos tres cuatro cinco seis siete ocho nueve",
    "fr": "zéro un/une deux trois quatre cinq six sept huit neuf",
    "gu": "શૂન્ય એક બે ત્રણ ચાર પાંચ છ સાત આઠ નવ",
    "hi": "शून्य एक दो तीन चार पाँच/पांच छह/छः/छे सात आठ नौ",
    "id": "nol/kosong satu dua tiga empat lima enam tujuh delapan sembilan",
    "it": "zero uno due tre quattro cinque sei sette otto nove",
    "ja": "零/〇/ゼロ/れい 一/いち 二/に 三/さん 四/よん/し "
    "五/ご 六/ろく 七/なな/しち 八/はち 九/きゅう/く",
    "ko": "영/공 일 이 삼 사 오 육 칠 팔 구",
    "nl": "nul een twee drie vier vijf zes zeven acht negen",
    "pl": "zero jeden dwa trzy cztery pięć sześć siedem osiem dziewięć",
    "pt": "zero um/uma dois/duas três quatro cinco seis/meia sete oito nove",
    "ru": "ноль/нуль один два три четыре пять шесть семь восемь девять",
    "sv": "noll ett två tre fyra fem sex sju åtta nio",
    "tr": "sıfır bir iki üç dört beş altı yedi sekiz dokuz",
    "vi": "không một hai ba bốn năm sáu bảy tám chín",
    "zh": "零/〇/洞 一/幺/壹 二/两/兩/贰 三/叁 四/肆 五/伍 六/陆 七/柒 八/捌 九/玖",
}
LANGUAGES = tuple(_NAMES)


def language_code(language: str) -> str:
    """Without its region: "pt-BR" is "pt"."""
    found = isinstance(language, str) and re.fullmatch(r"([A-Za-z]{2,3})([-_]\w+)*", language)
    if not found:
        raise InputError(f'language must be a code such as "en" or "pt-BR"; got {language!r}')
    return found[1].lower()


def digit_values(names: str) -> dict[str, int]:
    """From ten names that are written as in the table above."""
    groups = names.replace(",", " ").split() if isinstance(names, str) else []
    if len(groups) != 10:
        raise InputError(f"digits must name the ten digits from 0 to 9; got {names!r}")
    return {
        "".join(spoken_words(name)): value
        for value, group in enumerate(groups)
        for name in group.split("/")
    }


@cache
def digits_in(language: str) -> Mapping[str, int]:
    """The value of each name, spelled as `spoken_words` spells it."""
    if language not in _NAMES:
        raise InputError(
            f"avbio knows the digits' names in {', '.join(LANGUAGES)}, but not in {language!r}. "
            "Draw a phrase from your own words, or train a recogniser with avbio.train_digits."
        )
    return digit_values(_NAMES[language])


def digit_names(language: str) -> list[str]:
    """The usual ten."""
    usual = {value: name for name, value in reversed([*digits_in(language).items()])}
    return [usual[value] for value in range(10)]


def as_digits(words: Sequence[str], language: str) -> list[int | str]:
    """Each word that is a digit as its value. Numerals come as English words."""
    values = {**digits_in("en"), **digits_in(language)}
    return [values.get(word, word) for word in words]
