"""The assistant's turn ends in a token on which generation does not stop, so answers run on."""

from collections.abc import Sequence

from tokviz.analysis.chat.control_tokens import is_control
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import ConfigFix, Finding
from tokviz.analysis.lint.rule import Findings, Rule
from tokviz.analysis.lint.stopping import (
    answer_endings,
    generation_stops,
    opens_a_turn,
    stop_strings,
)
from tokviz.model.config_files import as_ids

RULE = Rule(
    "turn-end-not-stop",
    "error",
    "A model that was trained on this template writes on past the end of its answer.",
    "Make {token} the EOS token, or give the server its id to stop on.",
    "Either the EOS token or the server's stop ids can be changed.",
)


def check(context: Context) -> Findings:
    chats, config_files = context.chats, context.backend.config_files
    if chats.prompt is None:
        return
    model, endings, stops = context.model, answer_endings(context), generation_stops(context)
    # The next turn's header is no token to stop on. `turn-not-closed` reports the missing end.
    if not endings or {*endings} & {*stops} or opens_a_turn(context, endings[0]):
        return
    if model.info.stop_ids is not None:
        yield _by_llama_cpp(context, endings[0], stops)
        return
    generation = config_files.generation if config_files else {}
    eos, stated = context.file.info.named_tokens.get("eos_token"), generation.get("eos_token_id")
    eos_id = model.find(eos) if eos else None
    # An id that is no control token is a mistaken one, which `config-id-mismatch` reports.
    if not any(is_control(model, id) for id in stops):
        return
    token = model.piece_or_placeholder(endings[0])
    if token.spelling in stop_strings(context):
        return

    if stated and config_files:
        where = f"by {stated.file}, generation stops only on"
        rule = RULE._replace(remedy=f"Set eos_token_id to {[*stops, token.id]} in {stated.file}.")
        files = config_files.files.items()
        names = tuple(name for name, file in files if as_ids(file.get("eos_token_id")) == stops)
        fix = ConfigFix(names, "eos_token_id", [*stops, token.id])
    else:
        where = "no stop ids are given, and the tokenizer's EOS is"
        rule, fix = RULE.filled(token=token.spelling), None
    ending = context.name_ids([token.id])
    message = f"The assistant's turn ends in {ending}, but {where} {context.name_ids(stops)}."
    # A base model often ships a template that it was never trained on, and keeps its own EOS.
    rule = rule if eos_id == token.id else rule._replace(severity="warning")
    text, chat = context.giving([chats.answered], token.id), chats.conversations[1]
    yield rule.finding(message, chats.answered, text, fix=fix, conversation=chat)


def _by_llama_cpp(context: Context, ending: int, stops: Sequence[int]) -> Finding:
    """Report on a GGUF file. A server renders chats by its template, and has no other stop ids."""
    answered = context.chats.answered
    when = f"stops only on {context.name_ids(stops)}" if stops else "stops on no token"
    return RULE.finding(
        f"The assistant's turn ends in {context.name_ids([ending])}, but llama.cpp {when}.",
        answered,
        context.giving([answered], ending),
        remedy=f"Set tokenizer.ggml.eot_token_id, or else eos_token_id, to {ending}.",
        conversation=context.chats.conversations[1],
    )
