"""Check a chat template: that it renders, that its turns end generation, and that it can train.

Templates run in workers of their own. So these checks render first, and then send the texts to the
worker that has the tokenizer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from tokviz.analysis.chat import chat_tokens
from tokviz.analysis.chat.control_tokens import is_control
from tokviz.analysis.chat.conversation import EXAMPLE, ChatFormat, Conversation
from tokviz.analysis.chat.source import read_source
from tokviz.analysis.chat.template import render_all
from tokviz.analysis.lint import specials
from tokviz.analysis.lint.finding import ConfigFix, Finding
from tokviz.analysis.lint.inspecting import first_giving
from tokviz.analysis.lint.model_config import name_ids
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees
from tokviz.loading.isolation import run_isolated
from tokviz.model.backend import Backend
from tokviz.model.config_files import as_ids
from tokviz.model.text import first_difference
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import quoted

_MESSAGES = [*EXAMPLE, {"role": "assistant", "content": "a deep red"}]
"""The last answer starts with a word that nearly any vocabulary joins to a space before it."""
_ANSWER = _MESSAGES[1]["content"]
_CONTEXT = 24
"""The characters that are quoted before and after the place where two renderings part."""


class ChatFindings(NamedTuple):
    findings: list[Finding]
    stop_files: Sequence[str] = ()
    """The config files whose stop ids a finding concerns."""


class _Texts(NamedTuple):
    """Renderings of the first messages of one conversation. None is one that failed."""

    prompt: str | None
    answered: str | None
    second_prompt: str | None
    answered_twice: str | None


def check(handle: TokenizerHandle) -> ChatFindings:
    """Run this module's checks on the default template, if there is one."""
    template = handle.info.chat_template
    if not template:
        return ChatFindings([])
    conversations = [
        Conversation(_MESSAGES[:count], add_generation_prompt=bool(count % 2))
        for count in range(1, len(_MESSAGES) + 1)
    ]
    try:
        chat = chat_tokens.chat(handle, conversations[0])
    except TokvizError as error:
        return _fails(str(error), "Even a chat of one message cannot be rendered.")
    try:
        renderings = render_all(ChatFormat.of(handle.info), conversations, datetime.now())
    except TokvizError as error:
        return _fails(str(error), "A chat of a few turns cannot be rendered.")

    texts = _Texts(*(rendering.text for rendering in renderings))
    job = partial(_check_ids, handle, texts, chat.doubled_bos, chat.result.text)
    result = run_isolated(job, [handle], workers.LOADING_SIZE)
    if not read_source(template).has_generation_marks:
        result.findings.append(_no_generation_marks(texts.answered))
    return result


def _fails(message: str, consequence: str) -> ChatFindings:
    finding = Finding("chat-template-fails", "warning", message, consequence, "Correct it.")
    return ChatFindings([finding])


def _check_ids(
    handle: TokenizerHandle, texts: _Texts, doubled_bos: str | None, first_text: str
) -> ChatFindings:
    findings, stop_files = _turn_end(handle, texts)
    if doubled_bos:
        findings.append(specials.double_bos(handle, doubled_bos, first_text, handle.info.bos))
    findings += _prefixes(as_its_model_sees(handle).backend, texts)
    return ChatFindings(findings, stop_files)


def _turn_end(handle: TokenizerHandle, texts: _Texts) -> ChatFindings:
    """Report a template that ends the assistant's turn with a token on which nothing stops."""
    view = as_its_model_sees(handle).backend
    # Some templates end the last answer with another token than the earlier ones.
    last, earlier = (_after_the_answer(view, t) for t in (texts.answered, texts.second_prompt))
    endings = [*last[:1], *earlier] if earlier else last
    config_files = handle.backend.config_files
    generation = config_files.generation if config_files else {}
    eos, stated = handle.info.named_tokens.get("eos_token"), generation.get("eos_token_id")
    eos_id = view.find(eos) if eos else None
    stops = as_ids(stated.value if stated else eos_id)
    # An id that is no control token is a mistaken one, which `config-id-mismatch` reports.
    if not endings or {*endings} & {*stops} or not any(is_control(view, id) for id in stops):
        return ChatFindings([])
    token = view.piece_or_placeholder(endings[0])
    strings = generation["stop_strings"].value if "stop_strings" in generation else []
    if token.spelling in (strings if isinstance(strings, list) else [strings]):
        return ChatFindings([])

    if stated:
        where = f"by {stated.file}, generation stops only on {name_ids(view, stops)}"
        remedy = f"Set eos_token_id to {[*stops, token.id]} in {stated.file}."
    else:
        where = f"no stop ids are given, and the tokenizer's EOS is {name_ids(view, stops)}"
        remedy = f"Make {token.spelling} the EOS token, or give the server its id to stop on."
    # A base model often ships a template that it was never trained on, and keeps its own EOS.
    is_certain = eos_id == token.id
    finding = Finding(
        "turn-end-not-stop",
        "error" if is_certain else "warning",
        f"The assistant's turn ends in {name_ids(view, [token.id])}, but {where}.",
        "A model that was trained on this template writes on past the end of its answer.",
        remedy,
        example=texts.answered,
        inspect_text=first_giving(handle, filter(None, [texts.answered]), token.id),
    )
    if not (stated and config_files):
        return ChatFindings([finding])
    files = config_files.files.items()
    names = tuple(name for name, file in files if as_ids(file.get("eos_token_id")) == stops)
    fix = ConfigFix(names, "eos_token_id", [*stops, token.id])
    return ChatFindings([replace(finding, fix=fix)], names)


def _after_the_answer(view: Backend, text: str | None) -> list[int]:
    """Return the control tokens that directly follow the first answer in a rendered chat."""
    _, answer, rest = (text or "").partition(_ANSWER)
    ids = view.encode(rest.lstrip(), specials=False).tolist() if answer else []
    if ids and not is_control(view, ids[0]) and not view.piece_or_placeholder(ids[0]).bytes.strip():
        del ids[0]  # A prefix space.
    return [*takewhile(partial(is_control, view), ids)]


def _prefixes(view: Backend, texts: _Texts) -> Iterator[Finding]:
    """Report a prompt that the answered chat does not start with, or else a rewritten turn."""
    for prompt, whole in (texts[:2], texts[2:]):
        if prompt is None or whole is None:
            continue
        if parting := _parting(view, prompt, whole):
            yield Finding(
                "prompt-not-prefix",
                "warning",
                f"A chat with its answer does not start with the ids of its prompt. {parting}",
                "The model is trained on another start than it is prompted with, and a mask by "
                "the prompt's length is misplaced.",
                "Make the generation prompt the exact start of an assistant's turn, and end it "
                "where a token ends.",
                example=prompt,
            )
            return
    earlier, later = texts.answered, texts.second_prompt
    if earlier is None or later is None or _ANSWER not in earlier:
        return
    if parting := _parting(view, "".join(earlier.partition(_ANSWER)[:2]), later, by_ids=False):
        yield Finding(
            "prompt-not-prefix",
            "info",
            f"A turn is written differently once another follows it. {parting}",
            "In training on whole chats, earlier answers lack the start that they were written "
            "after. A cache of the earlier turns cannot be kept.",
            "Train on each answer with its own prompt, or with a template that keeps old turns.",
            example=later,
        )


def _parting(view: Backend, start: str, whole: str, by_ids: bool = True) -> str | None:
    """Say where a text departs from a longer one that should start with it, if it does."""
    if not whole.startswith(start):
        place = first_difference(start, whole)
        before = start[max(0, place - _CONTEXT) : place]
        first, second = (quoted(text[place:], _CONTEXT) for text in (start, whole))
        return f"After {quoted(before)} the shorter has {first}, and the longer {second}."
    ids, whole_ids = (view.encode(text, specials=False).tolist() for text in (start, whole))
    parted = next(((a, b) for a, b in zip(ids, whole_ids, strict=False) if a != b), None)
    if parted is None or not by_ids:
        return None
    first, second = (name_ids(view, [id]) for id in parted)
    return f"Its text does, but where the prompt has {first}, the whole has {second}."


def _no_generation_marks(example: str | None) -> Finding:
    return Finding(
        "no-generation-marks",
        "info",
        "The chat template has no {% generation %} marks.",
        "return_assistant_tokens_mask marks no token, so training on answers alone needs another "
        "mask.",
        "Put {% generation %} and {% endgeneration %} around each answer and its end token.",
        example,
    )
