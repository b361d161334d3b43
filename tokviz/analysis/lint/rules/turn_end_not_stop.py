"""The assistant's turn ends in a token on which generation does not stop, so answers run on."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile

from tokviz.analysis.chat.control_tokens import is_control
from tokviz.analysis.lint.context import FIRST_ANSWER, Context
from tokviz.analysis.lint.finding import ConfigFix
from tokviz.analysis.lint.rule import Findings, Rule
from tokviz.model.backend import Backend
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
    model = context.model
    # Some templates end the last answer with another token than the earlier ones.
    last, earlier = (_after_the_answer(model, t) for t in (chats.answered, chats.second_prompt))
    endings = [*last[:1], *earlier] if earlier else last
    if model.info.stop_ids is not None:
        yield from _by_llama_cpp(context, endings, model.info.stop_ids)
        return
    generation = config_files.generation if config_files else {}
    eos, stated = context.file.info.named_tokens.get("eos_token"), generation.get("eos_token_id")
    eos_id = model.find(eos) if eos else None
    stops = as_ids(stated.value if stated else eos_id)
    # An id that is no control token is a mistaken one, which `config-id-mismatch` reports.
    if not endings or {*endings} & {*stops} or not any(is_control(model, id) for id in stops):
        return
    token = model.piece_or_placeholder(endings[0])
    strings = generation["stop_strings"].value if "stop_strings" in generation else []
    if token.spelling in (strings if isinstance(strings, list) else [strings]):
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


def _by_llama_cpp(context: Context, endings: list[int], stops: Sequence[int]) -> Findings:
    """Check a GGUF file. A server renders chats by its template, and has no other stop ids."""
    if endings and not {*endings} & {*stops}:
        answered, ending = context.chats.answered, context.name_ids(endings[:1])
        when = f"stops only on {context.name_ids(stops)}" if stops else "stops on no token"
        yield RULE.finding(
            f"The assistant's turn ends in {ending}, but llama.cpp {when}.",
            answered,
            context.giving([answered], endings[0]),
            remedy=f"Set tokenizer.ggml.eot_token_id, or else eos_token_id, to {endings[0]}.",
            conversation=context.chats.conversations[1],
        )


def _after_the_answer(model: Backend, text: str | None) -> list[int]:
    """Return the control tokens that directly follow the first answer in a rendered chat."""
    _, answer, rest = (text or "").partition(FIRST_ANSWER)
    ids = model.encode(rest.lstrip(), specials=False).tolist() if answer else []
    if ids and not (is_control(model, ids[0]) or model.piece_or_placeholder(ids[0]).bytes.strip()):
        del ids[0]  # A prefix space.
    return [*takewhile(partial(is_control, model), ids)]
