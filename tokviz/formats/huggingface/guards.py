"""Refuse what would kill or stall the tokenizers library, before the library sees it."""

from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError


def check_vocabulary(path: Path, definition: dict[str, Any]) -> None:
    """Refuse ids and pieces past the limits. The library reports entries of the wrong type."""
    vocabulary, added = definition["model"].get("vocab"), definition.get("added_tokens")
    entries = [t for t in added if isinstance(t, dict)] if isinstance(added, list) else []
    pieces, ids = [t.get("content") for t in entries], [t.get("id") for t in entries]
    if isinstance(vocabulary, dict):
        pieces += vocabulary
        ids += vocabulary.values()
    elif isinstance(vocabulary, list):
        pieces += [entry[0] for entry in vocabulary if isinstance(entry, list) and entry]
        ids.append(len(vocabulary) - 1)
    limits.check_vocabulary(
        str(path),
        highest_id=max([id for id in ids if type(id) is int], default=0),
        longest_piece=max([len(piece) for piece in pieces if type(piece) is str], default=0),
    )


def check_lengths(path: Path, native: Tokenizer) -> None:
    padding = native.padding or {}
    length = max(padding.get("length") or 0, padding.get("pad_to_multiple_of") or 0)
    if length > limits.PADDED_LENGTH:
        raise TokvizError(
            f"{path}: it pads every text to {length:,} tokens; the limit is "
            f'{limits.PADDED_LENGTH:,}. Set "padding" to null.'
        )


def check_template(path: Path, processors: list[dict[str, Any]]) -> None:
    for step in processors:
        for part in step.get("single", []):
            name = part.get("SpecialToken", {}).get("id")
            if name is not None and name not in step["special_tokens"]:
                raise TokvizError(
                    f"{path}: its template uses {name}, which it does not define. Add that to the "
                    'post-processor\'s "special_tokens".'
                )


def check_words(path: Path, native: Tokenizer, *texts: str) -> None:
    """Refuse a word that would stall WordPiece, which takes cubic time in a word's length."""
    cap = getattr(native.model, "max_input_chars_per_word", 0)
    if cap > limits.WORD_CHARACTERS:
        for text in texts:
            if len(text) > limits.WORD_CHARACTERS:
                _check_longest_word(path, native, text, cap)


def _check_longest_word(path: Path, native: Tokenizer, text: str, cap: int) -> None:
    text = native.normalizer.normalize_str(text) if native.normalizer else text
    words = native.pre_tokenizer.pre_tokenize_str(text) if native.pre_tokenizer else [(text, ())]
    longest = max((len(word) for word, _ in words if len(word) <= cap), default=0)
    if longest > limits.WORD_CHARACTERS:
        raise TokvizError(
            f"{path}: the text has a word of {longest:,} characters, and WordPiece would take too "
            f'long; the limit is {limits.WORD_CHARACTERS:,}. Lower "max_input_chars_per_word".'
        )
