"""Parts of a `tokenizer.json`."""

from collections.abc import Sequence

from tokviz.model.definition import TEXT_SLOT, Step

SEQUENCE_KEYS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}
EMPTY: Step = {"version": "1.0", "truncation": None, "padding": None, "added_tokens": []}
"""A `tokenizer.json` without a model, and with every other key in the library's order."""
EMPTY |= dict.fromkeys(SEQUENCE_KEYS)


def sequence(stage: str, steps: Sequence[Step]) -> Step | None:
    if len(steps) > 1:
        return {"type": "Sequence", SEQUENCE_KEYS[stage]: steps}
    return steps[0] if steps else None


def stages(**steps: Sequence[Step]) -> dict[str, Step | None]:
    """Return the top-level keys of a `tokenizer.json` for these stages' steps."""
    return {stage: sequence(stage, listed) for stage, listed in steps.items()}


def split(pattern: str) -> Step:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def only_matches(pattern: str) -> Step:
    """Make a pre-tokenizer that drops all text between the pattern's matches."""
    return split(pattern) | {"behavior": "Removed", "invert": True}


def bert_normalizer(lowercase: bool, strip_accents: bool | None, split_chinese: bool) -> Step:
    settings = {"handle_chinese_chars": split_chinese, "strip_accents": strip_accents}
    return {"type": "BertNormalizer", "clean_text": True, **settings, "lowercase": lowercase}


def word_piece(unknown: str | None, prefix: str = "##", longest_word: int = 100) -> Step:
    settings = {"continuing_subword_prefix": prefix, "max_input_chars_per_word": longest_word}
    return {"type": "WordPiece", "unk_token": unknown, **settings}


def replace(pattern: str, content: str) -> Step:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def replace_text(text: str, content: str) -> Step:
    return {"type": "Replace", "pattern": {"String": text}, "content": content}


def byte_level(use_regex: bool = False, prefix_space: bool = False) -> Step:
    settings = {"add_prefix_space": prefix_space, "trim_offsets": False, "use_regex": use_regex}
    return {"type": "ByteLevel", **settings}


def metaspace(prepend_scheme: str, split: bool = False, marker: str = "▁") -> Step:
    settings = {"replacement": marker, "prepend_scheme": prepend_scheme, "split": split}
    return {"type": "Metaspace", **settings}


def template_parts(tokens: Sequence[str], text: str, type_id: int = 0) -> list[Step]:
    """Write a template's tokens as the library does, with the sequence `text` for `TEXT_SLOT`."""
    return [
        {"Sequence": {"id": text, "type_id": type_id}}
        if token == TEXT_SLOT
        else {"SpecialToken": {"id": token, "type_id": type_id}}
        for token in tokens
    ]


def template(ids: Sequence[int | None]) -> Step:
    """Make a post-processor that adds these ids. None stands for the text."""
    tokens = [TEXT_SLOT if id is None else str(id) for id in ids]
    names = {str(id): id for id in ids if id is not None}
    return {
        "type": "TemplateProcessing",
        "single": template_parts(tokens, "A"),
        "pair": template_parts(tokens, "A") + template_parts(tokens, "B"),
        "special_tokens": {n: {"id": n, "ids": [id], "tokens": [""]} for n, id in names.items()},
    }


def around(before: Sequence[int], after: Sequence[int]) -> Step | None:
    return template([*before, None, *after]) if before or after else None
