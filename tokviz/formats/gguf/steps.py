"""Parts of a `tokenizer.json`."""

from typing import Any

Json = dict[str, Any]


def split(pattern: str) -> Json:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def replace(pattern: str, content: str) -> Json:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def byte_level(use_regex: bool) -> Json:
    settings = {"add_prefix_space": False, "trim_offsets": False, "use_regex": use_regex}
    return {"type": "ByteLevel", **settings}


def metaspace(prepend_scheme: str, split: bool = False) -> Json:
    settings = {"replacement": "\u2581", "prepend_scheme": prepend_scheme, "split": split}
    return {"type": "Metaspace", **settings}


def sequence(key: str, steps: list[Json]) -> Json | None:
    if len(steps) > 1:
        return {"type": "Sequence", key: steps}
    return steps[0] if steps else None


def template(before: dict[str, int], after: dict[str, int]) -> Json | None:
    if not before and not after:
        return None

    def around(text: str) -> list[Json]:
        def specials(names: dict[str, int]) -> list[Json]:
            return [{"SpecialToken": {"id": name, "type_id": 0}} for name in names]

        return [*specials(before), {"Sequence": {"id": text, "type_id": 0}}, *specials(after)]

    return {
        "type": "TemplateProcessing",
        "single": around("A"),
        "pair": around("A") + around("B"),
        "special_tokens": {
            name: {"id": name, "ids": [id], "tokens": [name]}
            for name, id in (before | after).items()
        },
    }
