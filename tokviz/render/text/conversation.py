"""Spell out a conversation for a report, line by line."""

import json

from tokviz.analysis.chat.conversation import Conversation, without_key
from tokviz.render.text.labels import shortened
from tokviz.runtime.wording import counted

_MOST_MESSAGES = 12


def conversation_lines(conversation: Conversation) -> list[tuple[str, str]]:
    """Return each message's role, each call and each argument, with its value."""
    messages, tools, prompt, variables = conversation.to_dict().values()
    lines = []
    for message in messages[:_MOST_MESSAGES]:
        calls = message.get("tool_calls") or []
        rest = without_key(without_key(message, "tool_calls") if calls else message, "role")
        is_text = [*rest] == ["content"] and not calls
        lines.append((message["role"], _json(rest["content"] if is_text else rest)))
        lines += [("its call", _json(call)) for call in calls]
    if len(messages) > _MOST_MESSAGES:
        lines.append(("…", counted(len(messages) - _MOST_MESSAGES, "more message")))
    arguments = {"tools": tools} if tools is not None else {}
    arguments |= {"add_generation_prompt": prompt, **variables}
    return lines + [(name, _json(value)) for name, value in arguments.items()]


def _json(value: object) -> str:
    return shortened(json.dumps(value, ensure_ascii=False))
