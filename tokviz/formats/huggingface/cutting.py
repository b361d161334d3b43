"""Cut a long text at places where the pipeline cuts it anyway, so that it needs less memory.

The library takes over 100 bytes for each byte that it encodes in one call. A cut lies before a
single space between two letters:

>>> list(parts("one two, three four", length=5))
['one two, three', ' four']
"""

import re
from collections.abc import Iterable, Iterator

from tokenizers import AddedToken, Tokenizer

from tokviz.formats.huggingface.spelling import step_settings
from tokviz.formats.patterns import known_pattern
from tokviz.model.definition import Step

PART_LENGTH = 200_000
# Letters of long-settled scripts, which every Unicode table knows and no normalizer drops.
# Han is left out, since BERT's normalizer puts further spaces around it.
_LETTER = "[A-Za-zΑ-Ρα-ωА-яא-תب-غक-हก-ฮぁ-ん가-힣]"
_CUT = re.compile(f"(?<={_LETTER}) (?={_LETTER})")
_BY_CHARACTER = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "BertNormalizer"}
_CUT_AT_SPACES = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}


def can_cut(native: Tokenizer) -> bool:
    """Tell whether the tokens of a text's `parts` are certain to be those of the whole."""
    if native.truncation or native.padding:
        return False
    by_character = all(step["type"] in _BY_CHARACTER for step in step_settings(native.normalizer))
    added = native.get_added_tokens_decoder().values()
    return (
        by_character
        and _cuts(step_settings(native.pre_tokenizer))
        and all(_is_apart(native, token) for token in added)
    )


def parts(text: str, length: int = PART_LENGTH) -> Iterator[str]:
    """Yield the text in parts of at least this length, but for the last."""
    start = 0
    while cut := _CUT.search(text, start + length):
        yield text[start : cut.start()]
        start = cut.start()
    yield text[start:]


def id_parts(native: Tokenizer, ids: list[int]) -> Iterator[list[int]]:
    """Yield the ids in parts that decode to the parts of their text.

    The byte-level decoder's bytes can be cut before any space. Other decoders get all ids at once.
    """
    start, end = 0, PART_LENGTH
    if len(ids) > end and [s["type"] for s in step_settings(native.decoder)] == ["ByteLevel"]:
        added = native.get_added_tokens_decoder()
        while end < len(ids):
            if ids[end] not in added and (native.id_to_token(ids[end]) or "").startswith("Ġ"):
                yield ids[start:end]
                start, end = end, end + PART_LENGTH
            else:
                end += 1
    yield ids[start:]


def _cuts(pre_tokenizer: Iterable[Step]) -> bool:
    """Tell whether a pre-tokenizer splits at each cut, and adds nothing at a part's start."""
    does_cut, steps = False, list(pre_tokenizer)
    for place, step in enumerate(steps, 1):
        match step:
            case {"type": "ByteLevel", "use_regex": use_regex}:
                return (does_cut or bool(use_regex)) and place == len(steps)
            case {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}:
                if not known_pattern(pattern, in_tiktoken=False):
                    return False
                does_cut = True
            case {"type": kind} if kind in _CUT_AT_SPACES:
                does_cut = True
            case {"type": kind} if kind != "Digits":
                return False
    return does_cut


def _is_apart(native: Tokenizer, token: AddedToken) -> bool:
    """Tell whether an added token can neither span a cut nor swallow the space after one."""
    text = token.content
    if token.normalized and native.normalizer:
        text = native.normalizer.normalize_str(text)
    is_indent = text.isspace() and len(text) > 1
    return (is_indent or not any(map(str.isspace, text))) and not token.rstrip
