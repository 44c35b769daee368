"""What a label in a user's list means. Any name will do for a kind of attack, so one that might
mean an honest recording has to be caught here."""

import difflib
import re

GENUINE = "genuine"
_GENUINE_LABELS = ("genuine", "live", "real", "bona fide", "bonafide", "authentic")


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# These mean genuine in some data sets, and an attack or nothing in others.
_UNCLEAR_LABELS = _words("""
    true false t f yes no y n positive negative pos neg n/a na nan null none unknown unsure unclear
    unlabelled unlabeled undecided maybe tbd todo
""")
_HONEST_WORDS = _words("""
    human person people valid legit legitimate honest actual alive living natural normal regular
    clean good ok okay fine pass passed accept accepted correct match matched target client user
    owner self selfie access benign safe trusted verified pristine unaltered unmodified unedited
    untouched orig raw control baseline reference bf gen bona liveness sync synced echt lebendig
    vrai réel vivant authentique auténtico autentico genuino verdadero vivo vero
""")
_ATTACK_STEMS = _words("""
    attack spoof fake deepfake dub replay photo print paper mask screen display puppet swap morph
    clone impost imperson forg synth generat animat tamper manipul splic inject mimic twin lip wrong
    other another different
""")
_DENIALS = ("no", "non", "not", "out")


def meaning(label: str) -> str | None:
    """GENUINE, the kind of attack, or None if it is unclear. `label` is `folded`."""
    if label in _GENUINE_LABELS:
        return GENUINE
    words = re.findall(r"[^\W\d_]+", label)
    if label in _UNCLEAR_LABELS or not words:
        return None
    names_attack = any(word.startswith(_ATTACK_STEMS) for word in words)
    if words[0] in _DENIALS:
        return None if names_attack else label  # "not fake" is honest, and "not human" is not
    close = difflib.get_close_matches(label, _GENUINE_LABELS, cutoff=0.8)
    is_like = close or any(f" {word} " in f" {label} " for word in (*_GENUINE_LABELS, "original"))
    if is_like and not label.startswith(("un", "in", "no")):
        return None
    seems_honest = any({word, word.removesuffix("s")} & set(_HONEST_WORDS) for word in words)
    return None if seems_honest and not names_attack else label
