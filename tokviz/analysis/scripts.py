"""Tell which Unicode script, such as Latin or Han, a text is written in."""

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

UNSPACED = {
    "Han",
    "Hiragana",
    "Katakana",
    "Thai",
    "Lao",
    "Khmer",
    "Myanmar",
    "Tibetan",
    "Yi",
    "Javanese",
    "Balinese",
}
"""The scripts that are written without spaces between words."""

_DIGIT = regex.compile(r"\d")


def script_of(text: str) -> str:
    """Return the script of the text's first letter, or else what it has in place of letters.

    >>> [script_of(text) for text in ("(да)", "3.14", "?!", " ")]
    ['Cyrillic', 'digits', 'signs', 'white space']
    """
    for character in text:
        if script := letter_script(character):
            return script
    if _DIGIT.search(text):
        return "digits"
    return "signs" if text.strip() else "white space"


@cache
def letter_script(character: str) -> str | None:
    """Return the script of a letter or a mark, or `other scripts` for one that is not listed.

    None for any other character, and for one that many scripts share, such as a combining accent.
    """
    match = _letter_pattern().match(character)
    return str(match.lastgroup).replace("_", " ") if match else None


@cache
def _letter_pattern() -> "regex.Pattern[str]":
    """Compile a pattern that matches a letter or a mark, in a group named for its script."""
    listed = "|".join(rf"(?P<{name}>\p{{Script={name}}})" for name in _SCRIPTS)
    other = r"(?P<other_scripts>[^\p{Script=Common}\p{Script=Inherited}])"
    return regex.compile(rf"(?=[\p{{L}}\p{{M}}])(?:{listed}|{other})")
