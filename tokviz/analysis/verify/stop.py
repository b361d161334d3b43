"""The check `stop`: the target stops on the token that ends the model's turns."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from tokviz.analysis.chat.control_tokens import is_control, stop_ids
from tokviz.analysis.chat.conversation import Conversation
from tokviz.analysis.chat.examples import example
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.stopping import (
    answer_endings,
    generation_setting,
    generation_stops,
    is_ordinary,
    opens_a_turn,
    stop_strings,
)
from tokviz.analysis.verify.remedies import Kind
from tokviz.analysis.verify.result import Basis, Check, Failure
from tokviz.analysis.verify.targets import Target
from tokviz.formats.engines.program import RefusalError
from tokviz.formats.engines.servers.llama import LlamaServer
from tokviz.formats.engines.servers.ollama import Ollama
from tokviz.formats.engines.servers.vllm import Vllm
from tokviz.formats.gguf.converter import is_typed_control
from tokviz.formats.gguf.header import PREFIX
from tokviz.formats.gguf.token_types import CUSTOMARY_STOPS
from tokviz.loading.handle import TokenizerHandle, file_view
from tokviz.model.config_files import as_ids
from tokviz.model.piece import Piece, PieceKind
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing, quoted

_WENT_ON = "It went on when it was made to write that token."


class Ending(NamedTuple):
    """A token that the model writes when it is done."""

    token: Piece
    of: str
    """What it ends, in words."""
    chat: Conversation | None = None

    def __str__(self) -> str:
        return _named(self.token)


class Endings(NamedTuple):
    due: Sequence[Ending]
    inside_calls: Sequence[Piece] = ()
    """The control tokens of a tool call, after which the model has more to write."""


def endings_of(model: TokenizerHandle) -> Endings:
    """Find what ends an answer and a tool call. Without a template, that is the EOS."""
    context = _context(model)
    view, own_stops = context.model, generation_stops(context)
    stops = {*own_stops, *stop_ids(model)}
    after = answer_endings(context) if context.chats.prompt is not None else []
    first = [id for id in after[:1] if not opens_a_turn(context, id)]
    # Of `<|END_RESPONSE|><|END_OF_TURN|>`, the one on which the model's own config stops counts.
    if ids := [id for id in after if id in stops] or first:
        chat = context.chats.conversations[1]
        due = [Ending(view.piece_or_placeholder(ids[0]), "the model's turns", chat)]
    elif own_stops:
        id = view.info.eos if view.info.eos in own_stops else own_stops[0]
        return Endings([Ending(view.piece_or_placeholder(id), "the model's texts")])
    else:
        return Endings([])

    call = example("uc")
    rendered = context.render([example("u", has_tools=True), call])
    prompt, whole = (view.encode(r.text or "", specials=False).tolist() for r in rendered)
    written = [id for id in whole[len(prompt) :] if is_control(view, id)] if prompt else []
    end = next((at for at in reversed(range(len(written))) if written[at] in stops), None)
    if end is None or "Bern" not in (rendered[1].text or ""):
        return Endings(due)
    if due[0].token.id not in written:
        due.append(Ending(view.piece_or_placeholder(written[end]), "its tool calls", call))
    inside = [id for id in dict.fromkeys(written[:end]) if id not in stops]
    return Endings(due, [*map(view.piece_or_placeholder, inside)])


def check(target: Target, endings: Endings) -> Check:
    program, due = target.program, endings.due
    if target.kind is Kind.ENGINE:
        return Check.skipped("stop", target.name, "An engine gives only ids.")
    if not due:
        return Check.skipped("stop", target.name, "The model has no token that ends generation.")
    named = listing([f"{ending}, which ends {ending.of}" for ending in due])
    basis: Basis = "predicted"
    known: Sequence[int]
    eos = None
    if isinstance(program, LlamaServer | Vllm):
        try:
            missed = [ending for ending in due if not program.stops_on(ending.token.id)]
        except RefusalError as error:
            reason = f"The token {due[0]} could not be forced: {error.reason}."
            return Check.skipped("stop", target.name, reason)
        told, strings = list[int](), list[str]()
        if isinstance(program, LlamaServer):
            (told, strings), eos = program.all_stops(), _id_of(target, program.eos)
        basis, known = "ran", told or as_ids(eos)
        summary, instead = f"It stopped when it was made to write {named}.", _WENT_ON
        summary += "" if told else " It does not tell on what else it stops."
    elif isinstance(program, Ollama):
        keys, strings = program.modelfile.keys, program.modelfile.stop_strings
        known = (
            *as_ids(keys.get(f"{PREFIX}eos_token_id")),
            *as_ids(keys.get(f"{PREFIX}eos_token_ids")),
        )
        missed = [e for e in due if e.token.id not in known and e.token.spelling not in strings]
        others = [
            id for role in ("eot", "eom") for id in as_ids(keys.get(f"{PREFIX}{role}_token_id"))
        ]
        if missed and all(
            e.token.spelling in CUSTOMARY_STOPS or e.token.id in others for e in missed
        ):
            reason = (
                f"{missed[0]} is neither its EOS nor one of its stop strings. Only one of Ollama's "
                "two engines stops on it anyway, and Ollama cannot be made to write it."
            )
            return Check.skipped(
                "stop", target.name, reason, _remedy(target, "does-not-stop", missed[0])
            )
        summary = f"Its EOS or a stop string is {named}. Ollama cannot be made to write that."
        instead = _stops_only_on(target, known, [*map(json.dumps, strings)])
        eos, known = next(iter(known), None), (*known, *others)
    else:
        context = _context(target.model if program else target.handle)
        banned = as_ids(generation_setting(context, "suppress_tokens"))
        known = [id for id in generation_stops(context) if id not in banned]
        eos, strings = context.model.info.eos, stop_strings(context)
        missed = [e for e in due if e.token.id not in known and e.token.spelling not in strings]
        who = "llama.cpp" if target.kind is Kind.GGUF else "`generate`"
        summary, instead = f"{who} stops on {named}.", _stops_only_on(target, known)

    failures = [_does_not_stop(target, ending, instead) for ending in missed]
    failures += _stops_early(target, known, eos, due) + _stops_on_words(target, strings)
    if not (failures or due[0].chat) and target.model.info.chat_templates:
        reason = f"The model's template ends a turn with no token of its own. {summary}"
        return Check.skipped("stop", target.name, reason)
    return target.conclude("stop", basis, summary, failures, _inside_calls(target, endings))


def _context(handle: TokenizerHandle) -> Context:
    return Context(handle, file_view(handle))


def _named(token: Piece) -> str:
    return f"{token.spelling} (id {token.id})"


def _stops_only_on(target: Target, ids: Sequence[int], strings: Sequence[str] = ()) -> str:
    stops = [*(_named(target.view.piece_or_placeholder(id)) for id in ids), *strings]
    return f"It stops only on {listing(stops, 6)}." if stops else "It stops on no token."


def _id_of(target: Target, text: str) -> int | None:
    found = target.view.find(text) if text else None
    return (
        next(iter(target.view.encode(text, specials=False).tolist()), None)
        if found is None
        else found
    )


def _remedy(target: Target, code: str, ending: Ending, role: str = "eos") -> str:
    as_json = json.dumps(ending.token.spelling, ensure_ascii=False)
    return target.remedy(code, id=ending.token.id, quoted=as_json, role=role)


def _does_not_stop(target: Target, ending: Ending, instead: str) -> Failure:
    code = "does-not-stop"
    if isinstance(target.program, LlamaServer) and target.program.ignores_eos:
        code, instead = "ignores-eos", "It is set never to write such a token."
    summary = f"It does not stop on {ending}, which ends {ending.of}, so answers run on. {instead}"
    remedy = _remedy(target, code, ending)
    return Failure.of(code, summary, remedy, ending.token.spelling, conversation=ending.chat)


def _stops_early(
    target: Target, known: Sequence[int], eos: int | None, due: Sequence[Ending]
) -> list[Failure]:
    """Report a stop token that is ordinary text to the model, unless the model stops on it too."""
    own = {*generation_stops(_context(target.model)), *(ending.token.id for ending in due)}
    pieces = [target.view.piece(id) for id in known if id not in own]
    return [
        Failure.of(
            "stops-early",
            f"It stops on {_named(piece)}, which is ordinary text, so answers are cut short there.",
            _remedy(target, "stops-early", due[0], "eos" if piece.id == eos else "eot"),
            piece.bytes.decode(errors="replace"),
        )
        for piece in pieces
        if piece and _is_text(piece) and piece.spelling not in CUSTOMARY_STOPS
    ]


def _is_text(piece: Piece) -> bool:
    """Tell whether a model writes a piece in its answers, as it does a word or `<think>`."""
    is_added = piece.kind is PieceKind.ADDED and not is_typed_control(piece.spelling)
    return is_added or is_ordinary(piece)


def _stops_on_words(target: Target, strings: Sequence[str]) -> list[Failure]:
    """Report a stop string that is neither the model's own, nor any of its markup."""
    if not strings:
        return []
    context = _context(target.model)
    rendered = context.chats.second_prompt or ""
    markup = [*context.model.info.chat_templates.values()]

    def is_markup(string: str) -> bool:
        ids = target.view.encode(string, specials=False).tolist()
        has_control = any(not _is_text(target.view.piece_or_placeholder(id)) for id in ids)
        is_header = not string.strip().isalpha() and any(
            string in text for text in (rendered, *markup)
        )
        return has_control or string in CUSTOMARY_STOPS or (is_header and bool(string.strip()))

    sentence = "It stops on {}, which is ordinary text, so answers are cut short there."
    return [
        Failure.of("stop-string", sentence.format(quoted(s)), target.remedy("stop-string"), s)
        for s in strings
        if s and s not in stop_strings(context) and not is_markup(s)
    ]


def _inside_calls(target: Target, endings: Endings) -> list[Notice]:
    sentence = (
        "llama.cpp stops on {} for its spelling, and the model writes that inside a tool call."
    )
    early = [
        p for p in endings.inside_calls if p.spelling in CUSTOMARY_STOPS and target.is_llama_cpp
    ]
    return [Notice("stops-inside-a-call", sentence.format(_named(piece))) for piece in early]
