r"""Make texts that a regex is likely to match.

>>> examples(r"\d{3}-\d{2}")[0]
'111-11'
>>> sorted(set(examples(r"(?i:'s|'ll)(?!x)")))
["'ll", "'s"]

They are only probes, so a construct that is not followed, such as a back-reference, does no harm.
"""

import random
import re
from functools import cache, lru_cache
from typing import NamedTuple

import regex

_TRIES = 60
_LONGEST = 5000
_DEEPEST = 40
_COMMON = "a1 A-.é\n_zZ9/@:'中\t\u0301🦙"

_TOKEN = re.compile(
    r"""(?P<flags> \(\?[a-zA-Z-]+\) )
    | (?P<open> \( (?: \?<?[=!] | \?P?<\w+> | \?[a-zA-Z-]*[:>] )? )
    | (?P<repeat> (?: [?*+] | \{ (?P<least>[0-9]{0,6}) (?P<most>,[0-9]{0,6})? \} ) [?+]? )
    | (?P<anchor> [$^] | \\[AbBGzZ1-9] )
    | \[ \^? \]? (?: \\. | \[:\^?\w+:\] | [^]\\] )* \]
    | \\[pPx]\{[^}]*\} | \\x[0-9a-fA-F]{2} | \\u[0-9a-fA-F]{4} | \\. | .""",
    re.VERBOSE | re.DOTALL,
)


class _Part(NamedTuple):
    """One character out of some, or one of a group's alternatives, repeated."""

    choices: "str | list[list[_Part]]"
    least: int = 1
    most: int = 1


def examples(pattern: str) -> list[str]:
    """Return the same few texts on every run. The first is the plainest."""
    root = _Part(_parse([*_TOKEN.finditer(pattern)][::-1], depth=0))
    choose = random.Random(0)
    texts = [_write(root, None, _LONGEST), *(_write(root, choose, _LONGEST) for _ in range(_TRIES))]
    return [*dict.fromkeys(filter(None, texts))]


def _parse(tokens: list[re.Match[str]], depth: int) -> list[list[_Part]]:
    """Take the tokens up to the end of a group from the list's end, and return its alternatives."""
    alternatives: list[list[_Part]] = [[]]
    while tokens and depth < _DEEPEST:
        token, parts = tokens.pop(), alternatives[-1]
        if token[0] == ")" and depth:
            break
        if token[0] == "|":
            alternatives.append([])
        elif token["open"]:
            group = _Part(_parse(tokens, depth + 1))
            parts.append(_Part("") if token[0].endswith("!") else group)
        elif token["repeat"] and parts:
            parts[-1] = _Part([[parts[-1]]], *_counts(token))
        elif not (token["flags"] or token["anchor"]):
            parts.append(_Part(_characters(token[0])))
    return alternatives


def _counts(repeat: re.Match[str]) -> tuple[int, int]:
    if repeat["least"] is None:
        return {"?": (0, 1), "*": (0, 2), "+": (1, 3)}[repeat[0][0]]
    least = int(repeat["least"] or 0)
    if repeat["most"] is None:
        return least, least
    return least, max(least, int(repeat["most"][1:] or least + 1))


@lru_cache(maxsize=1000)
def _characters(atom: str) -> str:
    """Return some characters that a class, an escape or a literal matches."""
    if len(atom) == 1 and atom != ".":
        return atom
    in_python = re.sub(r"\\x\{([0-9a-fA-F]{1,6})\}", lambda code: rf"\U{code[1]:0>8}", atom)
    try:
        compiled = regex.compile(in_python)
    except regex.error:
        return ""
    if common := "".join(compiled.findall(_COMMON)):
        return common
    first = compiled.search(_all_characters())
    return first[0] if first else ""


@cache
def _all_characters() -> str:
    return "".join(map(chr, [*range(0xD800), *range(0xE000, 0x20000)]))


def _write(part: _Part, choose: random.Random | None, room: int) -> str:
    """Write a match of at most about `room` characters. Without `choose`, take first choices."""
    count = choose.choice([part.least, part.most]) if choose else part.least
    text = ""
    for _ in range(count if part.choices else 0):
        before = len(text)
        place = choose.randrange(len(part.choices)) if choose else 0
        if isinstance(part.choices, str):
            text += part.choices[place]
        else:
            for inner in part.choices[place]:
                text += _write(inner, choose, room - len(text))
        if len(text) >= room or len(text) == before:
            break
    return text
