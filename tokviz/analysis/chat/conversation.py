"""What `apply_chat_template` is given: a conversation, and a tokenizer's templates and tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from tokviz.model.backend import TokenizerInfo
from tokviz.model.config_files import CONTINUE as CONTINUE
from tokviz.model.config_files import DEFAULT_TEMPLATE

Message = Mapping[str, Any]
"""Has a `role`, and as a rule a `content`."""

Span = tuple[int, int]
"""A half-open range of characters."""

TEMPLATE_CHOICE = "chat_template"
"""The variable that asks for a template by its name."""
SANITIZE = "sanitize_control_tokens"
OPTIONS = (TEMPLATE_CHOICE, CONTINUE, SANITIZE)
"""The variables that `apply_chat_template` follows itself, and that no template sees."""
TOOL_TEMPLATE = "tool_use"
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
"""Where a message can have its reasoning. The first wins."""
UNTRAINED_KEYS = ("weight", "loss", "training")

EXAMPLE = [
    {"role": "user", "content": "Why is the sky blue?"},
    {"role": "assistant", "content": "Air scatters blue light the most."},
    {"role": "user", "content": "And at sunset?"},
]


@dataclass(frozen=True)
class Conversation:
    """The arguments of one call. `variables` are its other keyword arguments."""

    messages: Sequence[Message]
    tools: Sequence[Mapping[str, Any]] | None = None
    add_generation_prompt: bool = False
    variables: Mapping[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def with_message(self, place: int, message: Message) -> "Conversation":
        messages = list(self.messages)
        messages[place] = message
        return replace(self, messages=messages)

    def with_variables(self, **values: object) -> "Conversation":
        return replace(self, variables={**self.variables, **values})

    def without_variable(self, name: str) -> "Conversation":
        return replace(self, variables=without_key(self.variables, name))

    def asking_for(self, template: str) -> "Conversation":
        """Ask for a template by its name, unless it is one that transformers picks by itself."""
        if template in (DEFAULT_TEMPLATE, TOOL_TEMPLATE):
            return self
        return self.with_variables(**{TEMPLATE_CHOICE: template})


class ChatFormat(NamedTuple):
    """All of a tokenizer that decides how a conversation is rendered."""

    templates: Mapping[str, str]
    named_tokens: Mapping[str, str]

    @classmethod
    def of(cls, info: TokenizerInfo, template: str | None = None) -> "ChatFormat":
        """Take a tokenizer's templates, or this one in their place."""
        templates = {DEFAULT_TEMPLATE: template} if template else info.chat_templates
        return cls(templates, info.named_tokens)

    def template_name(self, conversation: Conversation) -> str:
        """Return the name of the template that transformers picks. It may not exist."""
        if TEMPLATE_CHOICE in conversation.variables:
            return str(conversation.variables[TEMPLATE_CHOICE])
        has_tools = conversation.tools is not None and TOOL_TEMPLATE in self.templates
        return TOOL_TEMPLATE if has_tools else DEFAULT_TEMPLATE

    def template_for(self, conversation: Conversation) -> str | None:
        """Return that template's source. transformers takes an unknown name for a source."""
        asked = conversation.variables.get(TEMPLATE_CHOICE)
        source = self.templates.get(self.template_name(conversation), asked)
        return source if isinstance(source, str) else None


def texts_of(message: Message) -> list[str]:
    """Return a message's content if that is a text, or else the texts among its parts."""
    content = message.get("content")
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return [text for text in texts if isinstance(text, str)]


def without_key(values: Mapping[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name != key}


def without_nulls(message: Message) -> Message:
    """Drop the keys whose value is null, as transformers 5 does before a template sees them."""
    return {key: value for key, value in message.items() if value is not None}


def is_untrained(message: Message) -> bool:
    """Tell whether a message opts out of the loss, as in OpenAI's, ms-swift's or axolotl's data."""
    return len(message) > 2 and any(message.get(key) == 0 for key in UNTRAINED_KEYS)
