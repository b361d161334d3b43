"""The check `chat`: conversations become the same prompt."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import numpy as np

from tokviz.analysis.chat.control_tokens import is_control
from tokviz.analysis.chat.conversation import ChatFormat, Conversation
from tokviz.analysis.chat.shrinking import drop_parts, shrink_conversation
from tokviz.analysis.diff.report import witness_output
from tokviz.analysis.diff.result import NOT_RUN, Diff, WitnessOutput
from tokviz.analysis.lint.shapes import is_well_formed
from tokviz.analysis.verify import prompts, samples
from tokviz.analysis.verify.go_template import go_template
from tokviz.analysis.verify.ids import OWN_BEHAVIOUR, with_remark
from tokviz.analysis.verify.prompts import DATED, NOT_RENDERED, Compared
from tokviz.analysis.verify.remedies import Kind
from tokviz.analysis.verify.result import Basis, Check, Failure
from tokviz.analysis.verify.targets import Target
from tokviz.formats.engines.program import ProgramEngine, Prompt, RefusalError, failures_are_errors
from tokviz.formats.engines.servers.llama import LlamaServer
from tokviz.formats.engines.servers.ollama import NoRenderingError, Ollama
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees
from tokviz.model.config_files import TEMPLATE
from tokviz.model.text import first_difference
from tokviz.model.tokenization import Tokenization
from tokviz.offsets.from_ids import spans_from_ids
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted, quoted

_TAKE_REQUESTS = (Kind.GGUF, Kind.LLAMA_SERVER, Kind.VLLM, Kind.OLLAMA)
_BY_THE_IDS = ("chat-ids", "llama-cpp-chat")
_QUOTED = 30
_DATE = Notice(
    "template-depends-on-date",
    "It writes another date or time into the prompt than transformers does. That was not counted "
    "as a mismatch.",
)
_OTHER_SOURCE = Notice(
    "also-differs", "Its chat template is not the model's, but no conversation showed a difference."
)
_NO_TOOLS = " If you serve no tools, ignore the code tool-chat."


def check(
    target: Target,
    compared: Diff | None,
    examples: Sequence[Conversation],
    own: Iterable[list[Conversation]],
) -> Check:
    """Try `lint`'s `examples`, any conversation that `diff` found, and then the user's `own`."""
    if not target.model.info.chat_templates:
        return Check.skipped("chat", target.name, "The model has no chat template.")
    if (adapter := target.model.spec.adapter) and Path(str(adapter.path), TEMPLATE).is_file():
        reason = f"The adapter has a {TEMPLATE} of its own, but no tokenizer to read it with."
        return Check.skipped("chat", target.name, reason, "Save the tokenizer in its directory.")
    if target.kind is Kind.ENGINE:
        return Check.skipped("chat", target.name, "An engine gives only ids.")
    by_diff = [c.conversation for c in compared.causes if c.conversation] if compared else []
    try:
        tried = target.isolated(prompts.compare, [*_for(target, examples), *by_diff])
    except NoRenderingError:
        reason = "This version of Ollama does not show the prompts that it makes."
        return Check.skipped("chat", target.name, reason, "Update Ollama.")
    notices = [_DATE] if any(pair.outcome == DATED for pair in tried) else []
    program = target.program
    if isinstance(program, LlamaServer) and not any(pair.differs for pair in tried):
        telling = samples.telling_apart(target.model, program.template)
        tried += prompts.compare(target, telling or [])
        notices += [_OTHER_SOURCE] if telling == [] else []
    tried = [pair for pair in tried if pair.outcome != NOT_RENDERED]
    firsts = _first_of_each_kind(tried)
    total, differing = 0, 0
    for batch in own:
        found = target.isolated(prompts.compare, _for(target, batch, distinct=False))
        total += sum(pair.outcome != NOT_RENDERED for pair in found)
        differing += sum(pair.differs for pair in found)
        firsts = _first_of_each_kind([*firsts, *found])
    if not tried and not total:
        return Check.skipped("chat", target.name, "The model's template renders no conversation.")

    failures = [target.isolated(_failure, pair) for pair in firsts]
    failures += _by_length(target, tried)
    summary = f"{counted(len(tried), 'conversation')} become the same prompt"
    summary += (
        f", {sum(pair.chat.tools is not None for pair in tried) or 'none'} of them with tools."
    )
    if total:
        summary += f" So do your {total:,}."
        count = f" Of your {counted(total, 'conversation')}, {differing:,} differ."
        failures = [with_remark(failure, count) for failure in failures]
    basis: Basis = "ran" if target.program else "predicted"
    if compared and compared.verdict == "identical" and target.kind is Kind.FOLDER:
        is_same = target.model.info.chat_templates == target.handle.info.chat_templates
        basis = "proven" if is_same and not failures else basis
    elif target.kind is Kind.OLLAMA:
        summary += " For want of ids, their texts were compared."
    elif target.kind is Kind.GGUF:
        summary += " llama.cpp has a Jinja engine of its own, which only its server shows."
    return target.conclude("chat", basis, summary, failures, notices)


def _for(
    target: Target, chats: Sequence[Conversation], distinct: bool = True
) -> list[Conversation]:
    if target.kind in _TAKE_REQUESTS:
        chats = [*filter(None, map(samples.as_request, chats))]
    return [*{repr(chat): chat for chat in chats}.values()] if distinct else [*chats]


def _first_of_each_kind(tried: Iterable[Compared]) -> list[Compared]:
    """Keep a chat for each outcome that differs, and one without tools if there is one."""
    firsts: dict[str, Compared] = {}
    for pair in sorted(tried, key=lambda pair: _has_tools(pair.chat)):
        if pair.differs:
            firsts.setdefault(pair.outcome, pair)
    return [*firsts.values()]


def _has_tools(chat: Conversation) -> bool:
    has_calls = any(m["role"] == "tool" or m.get("tool_calls") for m in chat.messages)
    return has_calls or chat.tools is not None


def _failure(target: Target, given: Compared) -> Failure:
    """Shrink a conversation for as long as it differs in the same way, and word the failure."""
    must_stay_well_formed = _is_well_formed(given.chat)

    def holds(chat: Conversation) -> bool:
        ends_alike = (chat.messages[-1]["role"] == "assistant") == (
            given.chat.messages[-1]["role"] == "assistant"
        )
        if not ends_alike or chat.add_generation_prompt != given.chat.add_generation_prompt:
            return False
        if must_stay_well_formed and not _is_well_formed(chat):
            return False
        (pair,) = prompts.compare(target, [chat])
        return (pair.outcome, pair.target.error) == (given.outcome, given.target.error)

    shrink = shrink_conversation if given.outcome in _BY_THE_IDS else drop_parts
    (pair,) = prompts.compare(target, [shrink(given.chat, holds)])
    return _worded(target, pair if pair.differs else given)


def _is_well_formed(chat: Conversation) -> bool:
    with suppress(LookupError, TypeError):  # A user's tools and calls can have any shape.
        return is_well_formed(chat)
    return False


def _worded(target: Target, pair: Compared, summary: str = "") -> Failure:
    name, value = pair.setting or ("", False)
    leading = _leading_bos(target, pair.model)
    remedy = target.remedy(
        pair.outcome,
        setting=json.dumps({name: not value}),
        value=json.dumps(not value),
        switch="off" if value else "on",
        adds=json.dumps(bool(leading)),
    )
    # Ignoring a fault of tool calls must not hide one that a plain chat has too.
    is_of_tools = _has_tools(pair.chat) and pair.outcome not in _BY_THE_IDS
    if pair.outcome in ("no-template", "other-template") and not is_of_tools:
        remedy += _modelfile_line(target)
    return Failure.of(
        "tool-chat" if is_of_tools else pair.outcome,
        summary or _summary(target, pair),
        remedy + _NO_TOOLS * is_of_tools,
        conversation=pair.chat,
        old=_output(target.model.running(target.view), pair.model),
        new=_output(as_its_model_sees(target.handle), pair.target),
    )


def _modelfile_line(target: Target) -> str:
    if not isinstance(program := target.program, Ollama):
        return ""
    added = prompts.bos_of(target) if program.modelfile.adds_bos else ""
    line = go_template(ChatFormat.of(target.model.info), without_bos=added)
    return f" For chats without tools, this line does: {line}" if line else ""


def _summary(target: Target, pair: Compared) -> str:
    ours, theirs = pair.model, pair.target
    match pair.outcome:
        case "no-template" if target.kind is Kind.OLLAMA:
            return "Its template is {{ .Prompt }}, so the model gets no chat markup at all."
        case "no-template":
            return "It has no chat template, so a server will use one of its own, or none."
        case "chat-refused":
            reason = theirs.error.rstrip(".")
            return f"It refuses a conversation that the model's template takes: {reason}."
        case "system-prompt":
            return (
                "It adds the Modelfile's system prompt, which the model's template does not write."
            )
        case "variable-set" if pair.setting:
            name, value = pair.setting
            return (
                f"It renders as if {name} were {json.dumps(value)}. transformers leaves that unset."
            )
        case "chat-bos":
            counts = (counted(_leading_bos(target, side), "BOS token") for side in (ours, theirs))
            return "The prompt starts with {} in the model, and with {} in the target.".format(
                *counts
            )
        case "chat-ids":
            return f"It writes the same prompt, but gives that other ids.{_marker(target, pair)}"
        case "llama-cpp-chat":
            return f"It writes the same prompt, but gives that other ids. {OWN_BEHAVIOUR}"
    bos = prompts.bos_of(target)
    texts = [(side.text or "").removeprefix(bos) for side in (ours, theirs)]
    at = first_difference(*texts)
    before, after = (quoted(text[at:], _QUOTED) if text[at:] else "nothing" for text in texts)
    cause = "It renders the conversation otherwise."
    if pair.outcome == "other-template":
        cause = "It has another chat template."
    elif target.kind is not Kind.VLLM:
        cause = "It has the model's chat template, but renders that otherwise."
    return f"{cause} Where the model has {before}, it has {after}."


def _marker(target: Target, pair: Compared) -> str:
    """Name a control token that only one side has in its prompt."""
    ours, theirs = ({*(side.ids or ())} for side in (pair.model, pair.target))
    for name, backend, ids in (
        ("model", target.view, ours - theirs),
        ("target", target.handle.backend, theirs - ours),
    ):
        for id in sorted(ids) if theirs else ():
            if is_control(backend, id):
                return (
                    f" Only the {name} has the token {backend.piece_or_placeholder(id).spelling}."
                )
    return ""


def _leading_bos(target: Target, prompt: Prompt) -> int:
    return len([*takewhile(prompts.bos_ids(target).__contains__, prompt.ids or ())])


def _by_length(target: Target, tried: Sequence[Compared]) -> list[Failure]:
    """Ollama adds BOS after it renders. It tells no ids, but it does tell how many there are."""
    program, pair = target.program, next((p for p in tried if not p.differs), None)
    if not (isinstance(program, Ollama) and pair and pair.model.ids):
        return []
    due, count = len(pair.model.ids), 0
    with suppress(RefusalError), failures_are_errors():
        count = program.prompt_length(pair.chat)
    if count in (0, due):
        return []
    summary = f"The same prompt has {due:,} tokens in the model, and {count:,} in Ollama."
    bos, text = prompts.bos_of(target), pair.target.text or ""
    their_bos = program.modelfile.adds_bos + bool(bos and text.startswith(bos))
    if is_bos := count - due == their_bos - _leading_bos(target, pair.model):
        summary += f" It probably {'adds a BOS too many' if count > due else 'lacks the BOS'}."
    return [_worded(target, pair._replace(outcome="chat-bos" if is_bos else "chat-ids"), summary)]


def _output(handle: TokenizerHandle, prompt: Prompt) -> WitnessOutput:
    """Lay a prompt's ids over its text. The text stands for the decoded one, as in `diff`."""
    text, backend = prompt.text, handle.backend
    if text is None or prompt.ids is None:
        return NOT_RUN._replace(decoded=f"({prompt.error})" if text is None else text)
    if isinstance(backend, ProgramEngine) and prompt.tokens:
        spans = backend.spans_of(text, prompt.tokens, specials=False)
    elif (own := witness_output(handle, text, specials=False)).ids == prompt.ids:
        return own._replace(decoded=text, pre_tokenized=None)
    else:
        spans = spans_from_ids(text, np.array(prompt.ids, np.int64), backend.piece_or_placeholder)
    info = handle.info
    shown = Tokenization(handle.name, info.format, info.vocab_size, text, spans, text, [])
    return WitnessOutput(prompt.ids, text, shown)
