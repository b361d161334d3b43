"""Check `config.json` and `generation_config.json` against the tokenizer that their model gets."""

import json
import re
from collections.abc import Collection, Iterator

from tokviz.analysis.chat.control_tokens import is_control
from tokviz.analysis.lint.finding import ConfigFix, Finding, Severity
from tokviz.analysis.lint.inspecting import first_giving
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees
from tokviz.model.backend import Backend
from tokviz.model.config_files import GENERATION_CONFIG, MODEL_CONFIG, ConfigFiles, as_ids
from tokviz.runtime.wording import counted, listing

_CONSEQUENCES = {
    "bos": "Code that goes by the config starts a sequence with another token than the tokenizer.",
    "eos": "Code that goes by the config does not stop where the tokenizer ends a sequence.",
    "pad": "Code that goes by the config takes another token for padding than the tokenizer.",
}
_PLACEHOLDER = re.compile(r"[<\[].*(mask|image|audio|video|vision).*[>\]]", re.IGNORECASE)
"""Published models lack rows for such tokens, which a processor replaces or only training uses."""


def role_ids(handle: TokenizerHandle, reported: Collection[str] = ()) -> Iterator[Finding]:
    """Report a BOS, EOS or padding id that is not the tokenizer's.

    `reported` names the files whose EOS ids have a finding already.
    """
    config_files = handle.backend.config_files
    if config_files is None:
        return
    for role, consequence in _CONSEQUENCES.items():
        key = f"{role}_token_id"
        files_by_ids: dict[tuple[int, ...], list[str]] = {}
        for file in (MODEL_CONFIG, GENERATION_CONFIG):
            ids = as_ids(config_files.file(file).get(key))
            if ids and not (role == "eos" and file in reported):
                files_by_ids.setdefault(ids, []).append(file)
        for ids, files in files_by_ids.items():
            view = as_its_model_sees(handle).backend
            token = handle.info.named_tokens.get(f"{role}_token")
            actual = view.find(token) if token else None
            if actual in ids or (actual is None and all(map(view.piece, ids))):
                continue
            truth = "" if actual is None else f", but AutoTokenizer's is {name_ids(view, [actual])}"
            moves_positions = role == "pad" and config_files.counts_positions_from_padding
            never_stops = role == "eos" and _never_stops(view, config_files, ids)
            value = (
                _stop_ids(handle, ids, actual) if role == "eos" and actual is not None else actual
            )
            yield Finding(
                "config-id-mismatch",
                "error" if never_stops else "warning",
                f"In {listing(files)}, {key} is {name_ids(view, ids)}{truth}.",
                "Generation does not stop at the end of a text." if never_stops else consequence,
                f"Set {key} to {json.dumps(value)}.",
                example=None if actual is None else token,
                inspect_text=first_giving(handle, [token] if token else [], actual),
                fix=None if moves_positions else ConfigFix(tuple(files), key, value),
            )


def no_stop_ids(handle: TokenizerHandle) -> Iterator[Finding]:
    """Report a generation config without an EOS id. `generate` then reads no other file for one."""
    config_files, token = handle.backend.config_files, handle.info.named_tokens.get("eos_token")
    if not (token and config_files and GENERATION_CONFIG in config_files.files):
        return
    stated = config_files.file(GENERATION_CONFIG)
    id = as_its_model_sees(handle).backend.find(token)
    if id is not None and not as_ids(stated.get("eos_token_id")) and "stop_strings" not in stated:
        yield Finding(
            "config-id-mismatch",
            "warning",
            f"{GENERATION_CONFIG} has no id under eos_token_id, but {token} is {id}.",
            "transformers' generate does not stop at the end of a text, unless it is told to.",
            f"Set eos_token_id to {id}.",
            example=token,
            inspect_text=first_giving(handle, [token], id),
            fix=ConfigFix((GENERATION_CONFIG,), "eos_token_id", id),
        )


def vocabulary_size(handle: TokenizerHandle) -> Iterator[Finding]:
    """Report ids past the model's `vocab_size`. A larger size is padding, and no fault."""
    config_files = handle.backend.config_files
    size = config_files.file(MODEL_CONFIG).get("vocab_size") if config_files else None
    if type(size) is not int:
        return
    beyond = [piece for piece in as_its_model_sees(handle).backend.pieces if piece.id >= size]
    if not beyond:
        return
    assert config_files
    stated = {token.content for token in (*config_files.added, *config_files.named_tokens.values())}
    # A class can add tokens of its own, which no text of its users holds.
    in_use = [
        piece
        for piece in beyond
        if (piece.spelling in stated or handle.backend.find(piece.spelling) is not None)
        and not _PLACEHOLDER.fullmatch(piece.spelling)
    ]
    severity: Severity = "error" if in_use else "warning"
    first = (in_use or beyond)[0]
    example = first.surface.decode(errors="ignore") or None
    yield Finding(
        "embedding-rows",
        severity,
        f"{MODEL_CONFIG} has a vocab_size of {size:,}, which leaves {counted(len(beyond), 'id')} "
        f"without a row: {listing([f'{piece.spelling} ({piece.id})' for piece in beyond])}.",
        "Such an id crashes the model, if it is ever looked up in the embeddings.",
        f"Resize the embeddings to at least {beyond[-1].id + 1:,} rows, and save the model again.",
        example,
        inspect_text=first_giving(handle, [example] if example else [], first.id),
    )


def name_ids(backend: Backend, ids: Collection[int]) -> str:
    """List ids with their pieces, as in `2 (</s>) and 9 (no token)`."""
    pieces = {id: backend.piece(id) for id in ids}
    return listing([f"{id} ({p.spelling if p else 'no token'})" for id, p in pieces.items()], 6)


def _stop_ids(handle: TokenizerHandle, stated: tuple[int, ...], eos: int) -> int | list[int]:
    """Return the EOS id, with those of the stated ids that a model may well end a text with."""
    view, named = as_its_model_sees(handle).backend, handle.info.named_tokens
    # GPT-2's one special token has every role, and still ends the texts of its chat models.
    starts, unknown = (named.get(f"{role}_token") for role in ("bos", "unk"))
    others = {view.find(token) for token in (starts, unknown) if token and starts != unknown}
    kept = [id for id in stated if is_control(view, id) and id not in others]
    return [*kept, eos] if kept else eos


def _never_stops(view: Backend, config_files: ConfigFiles, ids: tuple[int, ...]) -> bool:
    """Tell whether `generate` goes by these EOS ids, and none of them can end a text.

    Without a generation config, the model may be an encoder that never generates.
    """
    setting = config_files.generation.get("eos_token_id")
    if setting is None or as_ids(setting.value) != ids:
        return False
    if setting.file == GENERATION_CONFIG:
        return not any(is_control(view, id) for id in ids)
    return not any(map(view.piece, ids))
