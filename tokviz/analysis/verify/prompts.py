"""Turn conversations into prompts on both sides, and name the way in which each pair differs."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import product
from typing import NamedTuple

from tokviz.analysis.chat.conversation import ChatFormat, Conversation
from tokviz.analysis.chat.source import read_source
from tokviz.analysis.chat.template import render_all
from tokviz.analysis.lint.shapes import SWITCHES
from tokviz.analysis.verify.dates import only_dates_differ
from tokviz.analysis.verify.llama_cpp import llama_cpp_of
from tokviz.analysis.verify.remedies import Kind
from tokviz.analysis.verify.targets import Target
from tokviz.formats.engines.program import Prompt
from tokviz.formats.engines.servers.llama import LlamaServer
from tokviz.formats.engines.servers.ollama import Ollama
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees

SAME, NOT_RENDERED, DATED = "same", "not rendered", "dated"
"""The outcomes that are no failure. The second is for a chat that the model's template fails on."""
_OTHER_TEXT = ("other-rendering", "other-template")
_OLLAMAS_DEFAULT = "{{ .Prompt }}"


class Compared(NamedTuple):
    chat: Conversation
    model: Prompt
    target: Prompt
    outcome: str
    """One of the three above, or else the code of a failure."""
    setting: tuple[str, bool] | None = None
    """The variable with which the model's template writes what the target does."""

    @property
    def differs(self) -> bool:
        return self.outcome not in (SAME, NOT_RENDERED, DATED)


def compare(target: Target, chats: Sequence[Conversation]) -> list[Compared]:
    now = datetime.now()
    ours = _from_files(target.model, chats, now)
    asked = [chat for chat, prompt in zip(chats, ours, strict=True) if prompt.text is not None]
    program = target.program
    theirs = iter(program.prompts(asked) if program else _from_files(target.handle, asked, now))
    found = [
        Compared(chat, prompt, prompt, NOT_RENDERED)
        if prompt.text is None
        else _judged(target, Compared(chat, prompt, next(theirs), SAME), now)
        for chat, prompt in zip(chats, ours, strict=True)
    ]
    return _with_settings(target, found, now)


def bos_of(target: Target) -> str:
    return target.model.info.named_tokens.get("bos_token", "")


def bos_ids(target: Target) -> set[int | None]:
    """Return the model's BOS, and any token that llama.cpp puts before each text."""
    added = target.handle.backend.around_a_text()[0] if target.is_llama_cpp else []
    return {target.model.info.bos, *added}


def _from_files(
    handle: TokenizerHandle, chats: Sequence[Conversation], now: datetime
) -> list[Prompt]:
    renderings = render_all(ChatFormat.of(handle.info), chats, now)
    encoded = _encoded(handle, [rendering.text or "" for rendering in renderings])
    return [
        Prompt(None, error=rendering.error) if rendering.text is None else prompt
        for rendering, prompt in zip(renderings, encoded, strict=True)
    ]


def _encoded(handle: TokenizerHandle, texts: list[str]) -> list[Prompt]:
    """Encode rendered chats. transformers adds no tokens to one. llama.cpp adds those that it adds
    to any text, but first takes them off if the template wrote them."""
    backend, is_gguf = as_its_model_sees(handle).backend, handle.info.format == "gguf"
    if is_gguf:
        ends = (map(backend.piece_or_placeholder, ids) for ids in backend.around_a_text())
        bos, eos = ("".join(piece.spelling for piece in end) for end in ends)
        texts = [text.removeprefix(bos).removesuffix(eos) for text in texts]
    rows = backend.encode_batch(texts, specials=is_gguf).split()
    return [Prompt(text, ids.tolist()) for text, ids in zip(texts, rows, strict=True)]


def _judged(target: Target, pair: Compared, now: datetime) -> Compared:
    ours, theirs = pair.model, pair.target
    if theirs.text is None:
        has_template = _template_outcome(target, pair) != "no-template"
        return pair._replace(outcome="chat-refused" if has_template else "no-template")
    if ours.ids == theirs.ids:
        return pair
    assert ours.text is not None
    # Whether BOS is in the text depends on who adds it, so only the ids show a fault in that.
    bos = bos_of(target)
    text, their_text = _without(bos, ours.text), _without(bos, theirs.text)
    outcome = SAME
    if only_dates_differ(text, their_text, now) and _writes_a_date(target):
        dated = ours.text.removesuffix(text) + their_text
        outcome, text = DATED, their_text
        (ours,) = _encoded(target.model, [dated])
    elif target.kind is Kind.VLLM and theirs.text == target.view.decode(ours.ids or [], True):
        text = their_text  # Its text is a decoding, which can add or lose spaces.
    if text != their_text:
        outcome = _template_outcome(target, pair)
    elif theirs.ids not in (None, ours.ids):
        outcome = _ids_outcome(target, ours, theirs)
    return pair._replace(model=ours, outcome=outcome)


def _without(bos: str, text: str) -> str:
    while bos and text.startswith(bos):
        text = text.removeprefix(bos)
    return text


def _writes_a_date(target: Target) -> bool:
    templates = target.model.info.chat_templates.values()
    variables = (name for source in templates for name in read_source(source).variables)
    has_variable = any({"date", "time"} & {*name.split("_")} for name in variables)
    return has_variable or any("strftime_now" in source for source in templates)


def _template_outcome(target: Target, pair: Compared) -> str:
    """Tell whether the target has no template, has another, or runs the same one otherwise."""
    program = target.program
    if isinstance(program, Ollama):
        modelfile, text = program.modelfile, pair.target.text
        if modelfile.template == _OLLAMAS_DEFAULT and not modelfile.has_renderer:
            return "no-template"
        system = modelfile.system
        is_added = system and system in (text or "") and system not in (pair.model.text or "")
        return "system-prompt" if is_added else "other-template"
    if program and not isinstance(program, LlamaServer):
        return "other-rendering"
    ours = ChatFormat.of(target.model.info).template_for(pair.chat) or ""
    theirs = ChatFormat.of(target.handle.info).template_for(pair.chat)
    theirs = program.template if isinstance(program, LlamaServer) else theirs
    if not theirs:
        return "other-rendering" if program else "no-template"
    is_same = ours == theirs or read_source(ours).tree == read_source(theirs).tree
    return "other-rendering" if is_same else "other-template"


def _ids_outcome(target: Target, ours: Prompt, theirs: Prompt) -> str:
    """Name the reason why one text has other ids."""
    shorter, longer = sorted((side.ids or [] for side in (ours, theirs)), key=len)
    extra = len(longer) - len(shorter)
    if longer[extra:] == shorter and bos_ids(target).issuperset(longer[:extra]):
        return "chat-bos"
    if target.is_llama_cpp and llama_cpp_of(target.model).gives(ours.text or "", False, theirs.ids):
        return "llama-cpp-chat"
    return "chat-ids"


def _with_settings(target: Target, found: list[Compared], now: datetime) -> list[Compared]:
    """Find the chats that differ only in that the target sets a variable, as for thinking."""
    read, bos = "".join(target.model.info.chat_templates.values()), bos_of(target)
    switches = [name for name in SWITCHES if name in read and target.program]
    for name, value in product(switches, (True, False)):
        places = [n for n, pair in enumerate(found) if pair.outcome in _OTHER_TEXT]
        chats = [found[n].chat for n in places]
        chats = [replace(chat, variables={name: value, **chat.variables}) for chat in chats]
        for n, ours in zip(places, _from_files(target.model, chats, now), strict=True):
            theirs = found[n].target
            is_same_text = _without(bos, ours.text or "") == _without(bos, theirs.text or "")
            if ours.text and (is_same_text or ours.ids == theirs.ids):
                found[n] = found[n]._replace(outcome="variable-set", setting=(name, value))
    return found
