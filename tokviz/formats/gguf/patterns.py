r"""The cuts that llama.cpp makes, as patterns for the tokenizers library.

They say what llama.cpp does, which is not always what its own patterns say. Its engine takes
`\p{Lu}` and `\p{Ll}` for any letter, `\d` for ASCII digits, and never finds non-ASCII white space
in a range of characters.
"""

import re

CONTRACTION = r"(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])"
LEAD = r"[^\r\n\p{L}\p{N}]?"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
SIGNS = r" ?[^\s\p{L}\p{N}]+[\r\n]*"
SIGNS_AND_SLASHES = r" ?[^\s\p{L}\p{N}]+[\r\n/]*"
WORD = rf"{LEAD}\p{{L}}+"
MARKED_WORD = rf"{LEAD}[\p{{L}}\p{{M}}]+"
DIGIT = r"\p{N}"
NUMBER = r"\p{N}+"
THREE_DIGITS = r"\p{N}{1,3}"
THOUSANDS = r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"
# A cut after each of those groups, but none before a number. In one step it would be quadratic.
AFTER_THOUSANDS = (
    r"\P{N}*+\p{N}+|\P{N}+",
    r"\A\P{N}*+\p{N}{1,3}(?=(?:\p{N}{3})*+\z)",
    r"\P{N}*+\p{N}{1,3}|\P{N}+",
)
LINES = r"[^\n]+|\n+"

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
BLOOM = r" ?[^(\s|.,!?\x{2026}\x{3002}\x{ff0c}\x{3001}\x{964}\x{6d4}\x{60c})]+"
KANJI_AND_KANA = r"\x{4e00}-\x{9fa5}\x{3040}-\x{309f}\x{30a0}-\x{30ff}"
JAPANESE = f"[{KANJI_AND_KANA}]+"


def either(*patterns: str) -> str:
    return "|".join(patterns)


def like_gpt4(
    word: str = WORD, digits: str = DIGIT, signs: str = SIGNS, spaces: str = SPACES
) -> str:
    return either(CONTRACTION, word, digits, signs, spaces)


def by_case(letter: str = r"\p{L}", ending: str = "") -> str:
    """Match words that end where a small letter meets a capital. Only ASCII has a case."""
    upper, lower = f"[{letter}&&[^a-z]]", f"[{letter}&&[^A-Z]]"
    return either(f"{LEAD}{upper}*{lower}+{ending}", f"{LEAD}{upper}+{lower}*{ending}")


def like_gpt4o(word: str, digits: str) -> str:
    return either(word, digits, SIGNS_AND_SLASHES, SPACES)


LLAMA3 = like_gpt4(digits=THREE_DIGITS)
QWEN2 = like_gpt4()
TEKKEN = like_gpt4o(by_case(), DIGIT)
CONTRACTED_WORD = f"{MARKED_WORD}{CONTRACTION}?"
JAIS2_SPACES = either(
    r"\s*[\r\n]+",
    *(rf"\s{{{count}}}(?!\S)" for count in (512, 256, 128, 64, 32, 16, 8, 4, "1,2")),
    r"\s",
)

DEEPSEEK3_WORDS = r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"
LATER_DEEPSEEK3 = either(DEEPSEEK3_WORDS, r" ?[\p{P}\p{S}]+[\r\n]*", SPACES)
# Build 9222 does not count the tilde as a symbol.
DEEPSEEK3 = LATER_DEEPSEEK3.replace(r"\p{S}", r"[\p{S}&&[^~]]")
DEEPSEEK_ASIAN = r"[\x{800}-\x{9fa5}\x{ac00}-\x{d7ff}&&\S]+"
DEEPSEEK_SIGNS = r"\s?[!-/:-~\x{ff01}-\x{ff0f}\x{ff1a}-\x{ff5e}\x{2018}-\x{201f}\x{3001}\x{3002}]+"


def ranges(hexadecimal: str) -> str:
    """Turn hex ranges such as `41-5a b5` into the inside of a character class."""
    parts = (part.split("-") for part in hexadecimal.split())
    return "".join("-".join(rf"\x{{{code}}}" for code in part) for part in parts)


def for_python(pattern: str) -> str:
    r"""Write each `\x{41}` as its character, since Python's regexes lack that escape."""
    return re.sub(r"\\x\{(\w+)\}", lambda code: chr(int(code[1], 16)), pattern)


DEEPSEEK_LETTERS = ranges(
    "41-5a 61-7a b5 c0-d6 d8-f6 f8-1ba 1bc-1bf 1c4-293 295-2af 370-373 376 377 37b-37d 37f 386 "
    "388-38a 38c 38e-3a1 3a3-3f5 3f7-481 48a-52f 531-556 10a0-10c5 13a0-13f5 13f8-13fd 1c90-1cba "
    "1cbd-1cbf 1d00-1d2b 1d6b-1d77 1d79-1d9a 1e00-1f15 1f18-1f1d 1f20-1f45 1f48-1f4d 1f50-1f57 "
    "1f59 1f5b 1f5d 1f5f-1f7d 1f80-1fb4 1fb6-1fbc 1fbe 1fc2-1fc4 1fc6-1fcc 1fd0-1fd3 1fd6-1fdb "
    "1fe0-1fec 1ff2-1ff4 1ff6-1ffc 2102 2107 210a-2113 2115 2119-211d 2124 2126 2128 212a-212d "
    "212f-2134 2139 213c-213f 2145-2149 214e 2183 2184 2c00-2c7b 2c7e-2ce4 2ceb-2cee 2cf2 2cf3 "
    "a640-a66d a680-a69b a722-a76f a771-a787 a78b-a78e ab70-abbf fb00-fb06 fb13-fb17 ff21-ff3a "
    "ff41-ff5a 10400-1044f 104b0-104d3 104d8-104fb 10c80-10cb2 10cc0-10cf2 118a0-118df 1e900-1e943"
)
# 8c48 is llama.cpp's: it is what f900, the first compatibility ideograph, normalizes to.
AFMOE_ASIAN = ranges(
    "4e00-9fff 3400-4dbf 8c48-faff 3040-30ff ff65-ff9f 2f00-2fdf e40-eff 1780-17ff 1000-109f "
    "1100-11ff"
)
YOUTU_ASIAN = either(
    f"[{ranges('ac00-d7a3 3131-318e')}]+",
    f"[{ranges('ff01 2026 201c 201d 2018 2019 2014 ff1a ff1b ff0c 3001-303f fe30-fe4f')}]+",
    f"[{ranges('3105-312f')}]+",
    JAPANESE,
)
_HAN = "4e00-9fff 3400-4dbf f900-faff 20000-2a6df 2a700-2b81f 2f800-2fa1f"
BERT_ALONE = r"\p{P}$+<=>^`|~" + ranges(f"{_HAN} 2b920-2ceaf")
"""The characters that are each a word to WordPiece."""
_KIMI_HAN = ranges(f"{_HAN} 2b820-2ebef")
KIMI = either(
    f"[{_KIMI_HAN}]+",
    rf"{LEAD}[\p{{L}}&&[^{_KIMI_HAN}]]+{CONTRACTION}?",
    THREE_DIGITS,
    SIGNS,
    SPACES,
)
_RAON_WORD = rf"(?:[\p{{L}}&&[^{KANJI_AND_KANA}]]\p{{M}}*)+"
RAON = like_gpt4o(f" ?{JAPANESE}| ?{_RAON_WORD}(?: {_RAON_WORD})*", THOUSANDS)
