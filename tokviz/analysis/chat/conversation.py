"""What `apply_chat_template` is given: a conversation, and a tokenizer's templates and tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from tokviz.model.backend import TokenizerInfo
from tokviz.model.config_files import DEFAULT_TEMPLATE

Message = Mapping[str, Any]
"""Has a `role`, and as a rule a `content`."""

TEMPLATE_CHOICE = "chat_template"
"""The variable that asks for a template by its name."""
TOOL_TEMPLATE = "tool_use"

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


class ChatFormat(NamedTuple):
    """All of a tokenizer that decides how a conversation is rendered."""

    templates: Mapping[str, str]
    named_tokens: Mapping[str, str]

    @classmethod
    def of(cls, info: TokenizerInfo) -> "ChatFormat":
        return cls(info.chat_templates, info.named_tokens)

    def template_name(self, conversation: Conversation) -> str:
        """Return the name of the template that transformers picks. It may not exist."""
        if TEMPLATE_CHOICE in conversation.variables:
            return str(conversation.variables[TEMPLATE_CHOICE])
        has_tools = conversation.tools is not None and TOOL_TEMPLATE in self.templates
        return TOOL_TEMPLATE if has_tools else DEFAULT_TEMPLATE


def texts_of(message: Message) -> list[str]:
    """Return a message's content if that is a text, or else the texts among its parts."""
    content = message.get("content")
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return [text for text in texts if isinstance(text, str)]
