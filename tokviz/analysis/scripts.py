"""The script that a text is written in."""

from functools import cache

import regex  # Unlike `re`, it knows the scripts.

_SCRIPTS = [
    "Latin",
    "Cyrillic",
    "Han",
    "Arabic",
    "Devanagari",
    "Hangul",
    "Hiragana",
    "Katakana",
    "Greek",
    "Hebrew",
    "Thai",
    "Armenian",
    "Georgian",
    "Bengali",
    "Tamil",
    "Telugu",
    "Kannada",
    "Malayalam",
    "Gujarati",
    "Gurmukhi",
    "Oriya",
    "Sinhala",
    "Myanmar",
    "Khmer",
    "Lao",
    "Tibetan",
    "Ethiopic",
    "Mongolian",
    "Thaana",
    "Syriac",
    "Cherokee",
    "Tifinagh",
    "Nko",
    "Ol_Chiki",
    "Bopomofo",
    "Yi",
    "Javanese",
    "Balinese",
    "Canadian_Aboriginal",
]

UNSPACED = {"Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan", "Yi"}
UNSPACED |= {"Javanese", "Balinese"}

_DIGIT = regex.compile(r"\d")


def script_of(text: str) -> str:
    """That of its first letter; or else `digits`, `white space` or `signs`."""
    for character in text:
        if script := letter_script(character):
            return script
    return "digits" if _DIGIT.search(text) else "signs" if text.strip() else "white space"


@cache
def letter_script(character: str) -> str | None:
    """None for what many scripts share."""
    match = _pattern().match(character)
    return str(match.lastgroup).replace("_", " ") if match else None


@cache
def _pattern() -> "regex.Pattern[str]":
    named = "|".join(rf"(?P<{name}>\p{{Script={name}}})" for name in _SCRIPTS)
    return regex.compile(
        rf"(?=[\p{{L}}\p{{M}}])(?:{named}|(?P<other_scripts>[^\p{{Zyyy}}\p{{Zinh}}]))"
    )
