"""CTC vocabularies, as of wav2vec2: characters, with `|` for a space."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tokviz.formats.assumptions import Assumptions
from tokviz.formats.bare.builder import TokenizerJsonBuilder, checked_ids
from tokviz.formats.config_files import CONFIG, ConfigFiles, ConfigToken
from tokviz.formats.huggingface import steps
from tokviz.model.backend import Backend


def is_ctc(ids: dict[str, int], config_files: ConfigFiles) -> bool:
    """Nothing but characters and tokens in brackets, and not the byte-level alphabet."""
    plain = all(len(piece) == 1 or piece[:1] in "<[" for piece in ids)
    return "ctc" in config_files.family()[0] or (plain and not {"Ġ", "Ċ"} <= ids.keys())


def choose_language(
    path: Path, languages: dict[str, Any], config_files: ConfigFiles, assume: Assumptions
) -> dict[str, int]:
    """One of the vocabularies in a multilingual file."""
    usual, reason = str(config_files.config.get("target_lang")), f"from {CONFIG}"
    if usual not in languages:
        usual, reason = next(iter(languages)), "the first in the file"
    return checked_ids(path, languages[assume.choose("language", usual, reason, [*languages])])


def open_ctc(
    path: Path, ids: dict[str, int], config_files: ConfigFiles, assume: Assumptions
) -> Backend:
    builder = TokenizerJsonBuilder(path, ids, config_files)
    for piece in ids:
        if len(piece) > 1:
            flags = {"lstrip": True, "rstrip": True, "normalized": False}
            builder.add(ConfigToken(piece, path.name, flags=flags))
    usual, reason = config_files.config.get("word_delimiter_token"), f"from {CONFIG}"
    if not isinstance(usual, str) or len(usual) != 1:
        usual, reason = next((c for c in "| ▁" if c in ids), " "), "by its pieces"
    choices = [*dict.fromkeys([usual, *(c for c in "| ▁_" if c in ids)])]
    space = assume.choose("space", usual, reason, choices)
    builder.added.pop(space, None)

    # In this family, `do_lower_case` upper-cases the text and lower-cases what is decoded.
    upper = assume.flag("uppercase", *config_files.setting("do_lower_case", False, "as is usual"))
    cases = [(c.lower(), c) for c in ids if upper and len(c) == 1 and c.lower() != c]
    decoder = steps.replace_text(space, " ")
    if assume.flag("collapse-repeats", False, "as for labels, not for a model's output"):
        blank = builder.role("pad") or "<pad>"
        collapse = {"pad_token": blank, "word_delimiter_token": space, "cleanup": False}
        decoder = {"type": "Sequence", "decoders": [{"type": "CTC", **collapse}, decoder]}
    marker = steps.metaspace("never", marker=space)
    backend = builder.open(
        "ctc",
        {"type": "BPE", "merges": [], "unk_token": builder.role("unk")},
        normalizer={
            "type": "Sequence",
            "normalizers": [steps.replace_text(*case) for case in cases],
        },
        pre_tokenizer=marker if space != " " else None,
        decoder=decoder,
    )
    backend.info = replace(backend.info, algorithm="Characters")
    return backend
