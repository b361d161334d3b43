"""Parts of a `tokenizer.json`."""

from collections.abc import Sequence

from tokviz.model.definition import Step

SEQUENCE_KEYS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}


def sequence(stage: str, steps: Sequence[Step]) -> Step | None:
    if len(steps) > 1:
        return {"type": "Sequence", SEQUENCE_KEYS[stage]: steps}
    return steps[0] if steps else None


def split(pattern: str) -> Step:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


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


def template(ids: Sequence[int | None]) -> Step:
    """Make a post-processor that adds these ids. None stands for the text."""

    def parts(text: str) -> list[Step]:
        return [
            {"Sequence": {"id": text, "type_id": 0}}
            if id is None
            else {"SpecialToken": {"id": str(id), "type_id": 0}}
            for id in ids
        ]

    names = {str(id): id for id in ids if id is not None}
    return {
        "type": "TemplateProcessing",
        "single": parts("A"),
        "pair": parts("A") + parts("B"),
        "special_tokens": {n: {"id": n, "ids": [id], "tokens": [""]} for n, id in names.items()},
    }


def around(before: Sequence[int], after: Sequence[int]) -> Step | None:
    return template([*before, None, *after]) if before or after else None
