"""Leave the last message open for the model to go on with, as `continue_final_message` does.

A tag is put after the message's text, and the rendering is cut where the template wrote the tag:

>>> messages, text = tagged([{"role": "assistant", "content": "It is"}], True, "m.content")
>>> cut_at_tag(f"<s>{messages[0]['content']}</s>", text)
'<s>It is'
"""

from collections.abc import Sequence

from tokviz.analysis.chat.conversation import CONTINUE, REASONING_KEYS, Message
from tokviz.runtime.errors import TokvizError

_TAG = "CONTINUE_FINAL_MESSAGE_TAG "
"""As in transformers, since a template can look at the text's length or case."""


def tagged(messages: Sequence[Message], which: object, template: str) -> tuple[list[Message], str]:
    """Return the messages with the tag, and the text before it. `which` is true, or names a key."""
    key, last = which if isinstance(which, str) else "content", messages[-1]
    value = last.get(key)
    copies = [k for k in REASONING_KEYS if last.get(k) == value] if key in REASONING_KEYS else [key]
    parts = list(value) if isinstance(value, list | tuple) else []
    places = [n for n, p in enumerate(parts) if isinstance(p, dict) and "text" in p]
    text = parts[places[-1]]["text"] if places else value
    if not isinstance(text, str):
        raise TokvizError(f"{CONTINUE} is set, but the last message has no text under {key}.")
    if not any(copy in template for copy in copies):
        raise TokvizError(f"{CONTINUE} is set, but the chat template does not read {key}.")
    if places:
        parts[places[-1]] = {**parts[places[-1]], "text": text + _TAG}
    changed = {key: parts} if places else dict.fromkeys(copies, text + _TAG)
    return [*messages[:-1], {**last, **changed}], text


def cut_at_tag(rendered: str, text: str) -> str:
    before, tag, after = rendered.rpartition(_TAG.strip())
    if not tag or text.strip() not in rendered:
        raise TokvizError(
            f"{CONTINUE} is set, but the chat template does not write the last message whole."
        )
    # A template that trims the tag's space would have trimmed the text's too.
    return before if after.startswith(" ") else before.rstrip()
