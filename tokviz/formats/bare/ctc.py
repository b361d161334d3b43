"""CTC vocabularies, as of wav2vec2: characters, with `|` for a space."""

from dataclasses import replace

from tokviz.formats.bare.builder import TokenizerJsonBuilder, checked_ids
from tokviz.formats.file_format import TokenizerFile
from tokviz.formats.huggingface import steps
from tokviz.model.backend import Backend
from tokviz.model.config_files import CONFIG, ConfigFiles, ConfigToken


def is_ctc(ids: dict[str, int], config_files: ConfigFiles) -> bool:
    """Tell whether the config names CTC, or the pieces are only characters and bracketed tokens.

    The byte-level alphabet does not count as characters.
    """
    plain = all(len(piece) == 1 or piece[:1] in "<[" for piece in ids)
    return "ctc" in config_files.model_type()[0] or (plain and not {"Ġ", "Ċ"} <= ids.keys())


def choose_language(file: TokenizerFile) -> dict[str, int]:
    """Return one of the vocabularies in a file that has one for each language."""
    languages = file.json
    default, reason = str(file.config_files.config.get("target_lang")), f"from {CONFIG}"
    if default not in languages:
        default, reason = next(iter(languages)), "the first in the file"
    language = file.assume.choose("language", default, reason, [*languages])
    return checked_ids(file.path, languages[language])


def open_ctc(file: TokenizerFile, ids: dict[str, int]) -> Backend:
    """Open a vocab.json that has these ids as a tokenizer that gives an id per character."""
    path, config_files, assume = file.path, file.config_files, file.assume
    builder = TokenizerJsonBuilder(path, ids, config_files, "ctc")
    for piece in ids:
        if len(piece) > 1:
            flags = {"lstrip": True, "rstrip": True, "normalized": False}
            builder.add(ConfigToken(piece, path.name, flags=flags))
    default, reason = config_files.config.get("word_delimiter_token"), f"from {CONFIG}"
    if not isinstance(default, str) or len(default) != 1:
        default, reason = next((c for c in "| ▁" if c in ids), " "), "by its pieces"
    choices = [*dict.fromkeys([default, *(c for c in "| ▁_" if c in ids)])]
    space = assume.choose("space", default, reason, choices)
    builder.added.pop(space, None)

    # In this family, `do_lower_case` upper-cases the text and lower-cases what is decoded.
    upper = assume.flag("uppercase", *config_files.setting("do_lower_case", False, "as is usual"))
    upper_casing = [(c.lower(), c) for c in ids if upper and len(c) == 1 and c.lower() != c]
    decoder = [steps.replace_text(space, " ")]
    if assume.flag("collapse-repeats", False, "as for labels, not for a model's output"):
        blank = builder.role("pad") or "<pad>"
        collapse = {"pad_token": blank, "word_delimiter_token": space, "cleanup": False}
        decoder.insert(0, {"type": "CTC", **collapse})
    backend = builder.open(
        {"type": "BPE", "merges": [], "unk_token": builder.role("unk")},
        normalizer=[steps.replace_text(*case) for case in upper_casing],
        pre_tokenizer=[steps.metaspace("never", marker=space)] if space != " " else [],
        decoder=decoder,
    )
    backend.info = replace(backend.info, algorithm="Characters")
    return backend
