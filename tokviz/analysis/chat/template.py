"""Render chat templates as transformers does, in a sandbox and a process of their own."""

import json
import random
import traceback
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from enum import Enum, auto
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeVar

from tokviz.analysis.chat import final_message
from tokviz.analysis.chat.conversation import (
    CONTINUE,
    OPTIONS,
    REASONING_KEYS,
    ChatFormat,
    Conversation,
    Message,
    texts_of,
)
from tokviz.model.config_files import DEFAULT_TEMPLATE
from tokviz.model.text import replace_surrogates
from tokviz.runtime import limits, workers
from tokviz.runtime.errors import TokvizError, native_errors

if TYPE_CHECKING:
    from jinja2 import Environment, Template

T = TypeVar("T")

GENERATION_BLOCK = "generation_block"
"""The function that a `{% generation %}` block is a call of, in a parsed template."""

TEMPLATE_ORIGIN = "The chat template"
"""How the error starts when a template hangs or dies."""

_TIME_SHARE = 0.25
_SIZE_OF_A_MESSAGE_PAIR = 10
"""Some templates look at every later message for each one. So each pair of messages gets the time
for so many bytes of text: 2,000 messages may take minutes, and 20 take no longer than 2."""
_MAX_REFUSAL_LENGTH = 400
_TEMPLATES_KEPT = 8
_DICT_ATTRIBUTES = frozenset(dir(dict))

_POOL = workers.Pool(
    2,
    workers.WorkerLimits(
        stalled="it did not finish in time. Look for a loop in it.",
        died="it ran out of memory. Look for a loop or a repeat in it.",
        time_share=_TIME_SHARE,
        counts_cpu_time=True,
        memory=1000 * limits.MB,
    ),
)


class Failure(Enum):
    """Why a conversation has no text."""

    REFUSED = auto()
    """The template called `raise_exception`."""
    CRASHED = auto()
    STOPPED = auto()
    """It ran out of time or memory."""


class _RefusalError(TokvizError):
    pass


class _DictMaker:
    """All of `dict` that transformers 5 gives a template. The class itself has any subscript."""

    fromkeys = staticmethod(dict.fromkeys)

    def __call__(self, /, *mappings: Any, **values: Any) -> dict[Any, Any]:
        return dict(*mappings, **values)


class Rendering(NamedTuple):
    """The text of a conversation, or else why there is none."""

    text: str | None
    error: str = ""
    marked: list[tuple[int, int]] | None = None
    """The characters that each `{% generation %}` block wrote. None for a template without any."""
    failure: Failure | None = None
    line: int | None = None
    """The template's line at which it crashed."""


def render_all(
    chat_format: ChatFormat, conversations: Sequence[Conversation], now: datetime
) -> list[Rendering]:
    """Render conversations as of one moment. This raises only if a template hangs or dies."""
    return sandboxed(partial(_render_all, chat_format, conversations, now))


def render_one(chat_format: ChatFormat, conversation: Conversation, now: datetime) -> Rendering:
    """Render one conversation. A template that hangs or dies on it has failed on it."""
    try:
        return render_all(chat_format, [conversation], now)[0]
    except TokvizError as error:
        return Rendering(None, str(error), failure=Failure.STOPPED)


def sandboxed(job: Callable[[], T]) -> T:
    """Run a job on templates, which are untrusted code, with limited CPU time and memory."""
    return _POOL.run(job, TEMPLATE_ORIGIN)


def time_for(conversation: Conversation) -> AbstractContextManager[None]:
    """Within a `sandboxed` job, give the work on one conversation a time limit of its own."""
    size = _SIZE_OF_A_MESSAGE_PAIR * len(conversation.messages) ** 2 // 2
    size += sum(len(text) for message in conversation.messages for text in texts_of(message))
    return workers.time_limit(size, _TIME_SHARE)


@cache
def environment() -> "Environment":
    """Return a sandbox with the options, tags, filters and functions that transformers gives."""
    from jinja2 import ext, nodes, parser, sandbox, utils  # Only workers need Jinja.

    class GenerationTag(ext.Extension):
        """`{% generation %}` marks the assistant's part for training, and changes no text."""

        tags = {"generation"}  # noqa: RUF012

        def parse(self, parser: parser.Parser) -> nodes.Node:
            line = next(parser.stream).lineno
            body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
            call = nodes.Call(nodes.Name(GENERATION_BLOCK, "load"), [], [], None, None)
            return nodes.CallBlock(call, [], [], body).set_lineno(line)

    class Namespace(utils.Namespace):
        """transformers 5 lets a namespace have no name that starts with an underscore."""

        def __init__(self, /, *mappings: Any, **values: Any) -> None:
            super().__init__()
            for name, value in dict(*mappings, **values).items():
                self[name] = value

        def __setitem__(self, name: str, value: Any) -> None:
            if str(name).startswith("_"):
                raise ValueError(f"a namespace's attribute cannot start with an underscore: {name}")
            super().__setitem__(name, value)

    safe_attributes = set[tuple[type, str]]()

    class Sandbox(sandbox.ImmutableSandboxedEnvironment):
        """Gives Jinja's own answers sooner. Its checks take most of a rendering's time."""

        def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
            # That depends only on the object's class and the name.
            if (key := (type(obj), attr)) not in safe_attributes:
                if not super().is_safe_attribute(obj, attr, value):
                    return False
                safe_attributes.add(key)
            return True

        def getattr(self, obj: Any, attribute: str) -> Any:
            if type(obj) is dict and attribute not in _DICT_ATTRIBUTES:  # As in `message.role`.
                return (
                    obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
                )
            return super().getattr(obj, attribute)

    sandboxed_environment = Sandbox(
        trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, ext.loopcontrols]
    )
    sandboxed_environment.filters["tojson"] = _to_json
    sandboxed_environment.globals["dict"] = _DictMaker()
    sandboxed_environment.globals["namespace"] = Namespace
    sandboxed_environment.globals["raise_exception"] = _refuse
    sandboxed_environment.globals[GENERATION_BLOCK] = lambda caller: caller()
    return sandboxed_environment


def _render_all(
    chat_format: ChatFormat, conversations: Sequence[Conversation], now: datetime
) -> list[Rendering]:
    renderings = []
    for conversation in conversations:
        with time_for(conversation):
            renderings.append(render_here(chat_format, conversation, now))
    return renderings


def render_here(chat_format: ChatFormat, conversation: Conversation, now: datetime) -> Rendering:
    """Render in this process, which must be one that `sandboxed` runs a job in."""
    try:
        return _render(chat_format, conversation, now)
    except _RefusalError as error:
        return Rendering(None, str(error), failure=Failure.REFUSED)
    except TokvizError as error:
        frames = traceback.walk_tb(error.__cause__.__traceback__ if error.__cause__ else None)
        lines = [line for frame, line in frames if frame.f_code.co_filename == "<template>"]
        return Rendering(None, str(error), None, Failure.CRASHED, lines[-1] if lines else None)


def _render(chat_format: ChatFormat, conversation: Conversation, now: datetime) -> Rendering:
    """Render part by part, so that endless output stops at the limit."""
    if (source := chat_format.template_for(conversation)) is None:
        name = chat_format.template_name(conversation)
        which = "" if name == DEFAULT_TEMPLATE and not chat_format.templates else f" called {name}"
        raise TokvizError(f"There is no chat template{which}.")
    parts, size, marked = [], 0, []

    def generation_block(caller: Callable[[], str]) -> str:
        text = caller()
        marked.append((size, size + len(text)))
        return text

    messages = [*map(_with_reasoning_copied, conversation.messages)]
    if continued := conversation.variables.get(CONTINUE):
        messages, open_text = final_message.tagged(messages, continued, source)
    context = {
        GENERATION_BLOCK: generation_block,
        "messages": messages,
        "tools": conversation.tools,
        "documents": None,
        "add_generation_prompt": conversation.add_generation_prompt and not continued,
        "strftime_now": lambda format: now.strftime(format),
        **chat_format.named_tokens,
        **{key: value for key, value in conversation.variables.items() if key not in OPTIONS},
    }
    if "random" in source:  # Jinja's filter of that name.
        random.seed(0)
    with native_errors("The chat template failed"):
        compiled = _compiled(source)
        if isinstance(compiled, str):
            raise TokvizError(compiled)
        for part in compiled.generate(context):
            size += len(part)
            if size > limits.CHAT_BYTES:
                limits.check_size("The chat template's output", size, limits.CHAT_BYTES)
            parts.append(part)
    text = "".join(parts)
    if continued:
        text = final_message.cut_at_tag(text, open_text)
        marked = [(start, min(end, len(text))) for start, end in marked if start < len(text)]
    return Rendering(replace_surrogates(text)[0], "", marked if _has_marks(source) else None)


def _with_reasoning_copied(message: Message) -> Message:
    """Put a message's reasoning under both keys that templates read, as transformers 5 does."""
    for key in REASONING_KEYS:
        if (reasoning := message.get(key)) is not None:
            return {"thinking": reasoning, **message, "reasoning_content": reasoning}
    return message


@lru_cache(_TEMPLATES_KEPT)
def _compiled(source: str) -> "Template | str":
    """Return the compiled template, or else its syntax error."""
    from jinja2 import TemplateSyntaxError

    try:
        return environment().from_string(source)
    except TemplateSyntaxError as error:
        return f"The chat template, line {error.lineno}: {error.message}"


@lru_cache(_TEMPLATES_KEPT)
def _has_marks(source: str) -> bool:
    from jinja2 import nodes

    return any(n.name == GENERATION_BLOCK for n in environment().parse(source).find_all(nodes.Name))


def _to_json(
    value: object,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Stand in for Jinja's `tojson`, which escapes for HTML and sorts the keys."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _refuse(message: object) -> NoReturn:
    reason = str(message)[:_MAX_REFUSAL_LENGTH]
    raise _RefusalError(f"The chat template refuses these messages: {reason}")
