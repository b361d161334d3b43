"""Put a `Chat` into words and labels, for the terminal and for HTML alike."""

from tokviz.analysis.chat.chat_tokens import Chat
from tokviz.model.text import describe_position, first_difference
from tokviz.runtime.wording import counted, quoted

COLOURINGS = {"role": "Role", "trained": "What is trained"}
_QUOTED = 30


def labels(chat: Chat, colouring: str) -> list[str]:
    """Label each token by its role, or by whether it is trained."""
    if colouring == "role":
        return [role or "template" for role in chat.roles]
    return ["trained" if is_trained else "masked" for is_trained in chat.trained]


def totals(chat: Chat) -> str:
    content, trained = int(chat.is_content.sum()), sum(chat.trained)
    how = " (inferred)" if chat.inferred else ""
    return f"{counted(len(chat.ids), 'token')}: {content:,} of content, {trained:,} trained{how}."


def comparison(original: Chat, edited: Chat) -> str:
    """Say how an edited template's result differs from the original's."""
    if original.text != edited.text:
        at = first_difference(original.text, edited.text)
        before, after = (quoted(chat.text[at:], _QUOTED) for chat in (original, edited))
        return (
            f"The texts part at {describe_position(original.text, at)}: the original has {before}, "
            f"and the edited one {after}."
        )
    if changed := int((original.is_trained != edited.is_trained).sum()):
        return f"The ids are the same, but the mask differs on {counted(changed, 'token')}."
    return "For this conversation, both give the same ids and the same mask."
