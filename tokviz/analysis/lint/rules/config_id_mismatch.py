"""A config lacks the EOS id, or has other BOS, EOS or padding ids, so answers can run on."""

import json
from itertools import chain

from tokviz.analysis.chat.control_tokens import TAG, is_control
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import ConfigFix, Finding
from tokviz.analysis.lint.rule import Findings, Rule
from tokviz.analysis.lint.rules import turn_end_not_stop
from tokviz.analysis.lint.stopping import answer_endings, generation_stops, is_ordinary
from tokviz.formats.gguf.roles import ROLE_KEYS
from tokviz.model.backend import Backend
from tokviz.model.config_files import GENERATION_CONFIG, MODEL_CONFIG, ConfigFiles, as_ids
from tokviz.runtime.wording import listing

RULE = Rule(
    "config-id-mismatch",
    "warning",
    "Code that goes by the config {effect}.",
    "Set {key} to {value}.",
    "This model numbers its positions from the padding id on.",
)
_NEVER_STOPS = RULE._replace(
    severity="error", consequence="Generation does not stop at the end of a text."
)
_NO_STOP_ID = RULE._replace(
    consequence="transformers' generate does not stop at the end of a text, unless it is told to."
)
_IN_GGUF = RULE._replace(
    consequence="An answer ends wherever the model writes that piece.",
    remedy="Give the key the id of the right control token, or convert the model again.",
    why_not_fixed="tokviz does not write GGUF files.",
)
_STOPS_EARLY = _IN_GGUF._replace(
    remedy="Take {id} out of eos_token_id, unless answers are meant to end there.",
    why_not_fixed="Only the model's author knows whether answers are meant to end there.",
)
_SUPPRESSED = _NEVER_STOPS._replace(
    remedy="Take the stop ids out of suppress_tokens. min_new_tokens keeps an answer from ending "
    "too soon.",
    why_not_fixed="Only the model's author knows why they are suppressed.",
)
_UNSET = 2**32 - 1
"""How converters have written "no such token"."""
_EFFECTS = {
    "bos": "starts a sequence with another token than the tokenizer",
    "eos": "does not stop where the tokenizer ends a sequence",
    "pad": "takes another token for padding than the tokenizer",
}


def check(context: Context) -> Findings:
    if config_files := context.backend.config_files:
        yield from _no_stop_id(context, config_files)
        yield from _ordinary_stops(context, config_files)
        yield from _suppressed_stops(context, config_files)
        for role in _EFFECTS:
            yield from _wrong_ids(context, config_files, role)
    elif context.model.info.stop_ids is not None:
        yield from _ids_in_a_gguf_file(context)


def _ids_in_a_gguf_file(context: Context) -> Findings:
    """Report a role's id that is out of range, and an ordinary piece that ends generation."""
    model, info = context.model, context.file.info
    for key in chain(*ROLE_KEYS.values()):
        id = info.unread_keys.get(key)
        if type(id) is int and info.vocab_size <= id < _UNSET:
            yield _IN_GGUF.finding(
                f"{key} is {id}, but there are only {info.vocab_size:,} tokens.",
                consequence="llama.cpp passes over the key, and uses its default id if it has one.",
            )
    for id in info.stop_ids or ():
        if is_ordinary(model.piece_or_placeholder(id)):
            yield _stops_on_text(context, _IN_GGUF, "llama.cpp", id)


def _ordinary_stops(context: Context, config_files: ConfigFiles) -> Findings:
    """Report ordinary pieces among the stop ids. If those lack the EOS, `_wrong_ids` does."""
    model, stated = context.model, config_files.generation.get("eos_token_id")
    token, stops = context.file.info.named_tokens.get("eos_token"), generation_stops(context)
    if not stated or not token or (eos := model.find(token)) not in stops:
        return
    for id in dict.fromkeys(stops):
        piece = model.piece(id)
        if piece and id != eos and is_ordinary(piece) and not TAG.fullmatch(piece.spelling):
            who = f"By {stated.file}, generation"
            yield _stops_on_text(context, _STOPS_EARLY.filled(id=id), who, id)


def _stops_on_text(context: Context, rule: Rule, who: str, id: int) -> Finding:
    """It is an error, but for a line break, which can be meant, and a tag, which no prose has."""
    text = context.model.piece_or_placeholder(id).bytes.decode(errors="ignore")
    is_prose = text.strip("\r\n") and not TAG.fullmatch(text)
    return rule.finding(
        f"{who} stops on {context.name_ids([id])}, which is an ordinary piece.",
        text or None,
        context.giving([text], id),
        severity="error" if is_prose else "warning",
    )


def _suppressed_stops(context: Context, config_files: ConfigFiles) -> Findings:
    """Report that the model may not write any stop id, or none of those that end its turn."""
    if not (suppressed := config_files.generation.get("suppress_tokens")):
        return
    stops, endings = generation_stops(context), answer_endings(context)
    needed = [id for id in stops if id in endings] or stops
    if needed and {*needed} <= {*as_ids(suppressed.value)}:
        held = context.name_ids([id for id in stops if id in as_ids(suppressed.value)])
        yield _SUPPRESSED.finding(
            f"In {suppressed.file}, suppress_tokens has {held}, on which generation should stop."
        )


def _no_stop_id(context: Context, config_files: ConfigFiles) -> Findings:
    """Report a generation config without an EOS id. `generate` then reads no other file for one."""
    key, token = "eos_token_id", context.file.info.named_tokens.get("eos_token")
    stated = config_files.files.get(GENERATION_CONFIG)
    if not token or stated is None or as_ids(stated.get(key)) or "stop_strings" in stated:
        return
    if (id := context.model.find(token)) is not None:
        message = f"{GENERATION_CONFIG} has no id under {key}, but {token} is {id}."
        rule, fix = _NO_STOP_ID.filled(key=key, value=id), ConfigFix((GENERATION_CONFIG,), key, id)
        yield rule.finding(message, token, context.giving([token], id), fix=fix)


def _wrong_ids(context: Context, config_files: ConfigFiles, role: str) -> Findings:
    key, token = f"{role}_token_id", context.file.info.named_tokens.get(f"{role}_token")
    fixes = [finding.fix for finding in turn_end_not_stop.check(context)] if role == "eos" else []
    reported = [file for fix in fixes if isinstance(fix, ConfigFix) for file in fix.files]
    files_by_ids: dict[tuple[int, ...], list[str]] = {}
    for file in (MODEL_CONFIG, GENERATION_CONFIG):
        if (ids := as_ids(config_files.file(file).get(key))) and file not in reported:
            files_by_ids.setdefault(ids, []).append(file)
    for ids, files in files_by_ids.items():
        actual = context.model.find(token) if token else None
        if actual in ids or (actual is None and all(map(context.model.piece, ids))):
            continue
        truth = "" if actual is None else f", but AutoTokenizer's is {context.name_ids([actual])}"
        is_eos = role == "eos"
        rule = _NEVER_STOPS if is_eos and _never_stops(context.model, config_files, ids) else RULE
        value = _stop_ids(context, ids, actual) if is_eos and actual is not None else actual
        moves_positions = role == "pad" and config_files.counts_positions_from_padding
        yield rule.filled(effect=_EFFECTS[role], key=key, value=json.dumps(value)).finding(
            f"In {listing(files)}, {key} is {context.name_ids(ids)}{truth}.",
            None if actual is None else token,
            context.giving([token], actual),
            fix=None if moves_positions else ConfigFix(tuple(files), key, value),
        )


def _stop_ids(context: Context, stated: tuple[int, ...], eos: int) -> int | list[int]:
    """Return the EOS id, after the stated ids that a model may well end a text with."""
    model, named = context.model, context.file.info.named_tokens
    # GPT-2's one special token has every role, and still ends the texts of its chat models.
    starts, unknown = (named.get(f"{role}_token") for role in ("bos", "unk"))
    others = {model.find(token) for token in (starts, unknown) if token and starts != unknown}
    kept = [id for id in stated if is_control(model, id) and id not in others]
    return [*kept, eos] if kept else eos


def _never_stops(model: Backend, config_files: ConfigFiles, ids: tuple[int, ...]) -> bool:
    """Tell whether `generate` goes by these EOS ids, and none of them can end a text.

    Without a generation config, the model may be an encoder that never generates.
    """
    setting = config_files.generation.get("eos_token_id")
    if setting is None or as_ids(setting.value) != ids:
        return False
    if setting.file == GENERATION_CONFIG:
        return not any(is_control(model, id) for id in ids)
    return not any(map(model.piece, ids))
