"""Render chats as a page."""

from collections.abc import Sequence

from tokviz.analysis.chat.chat_tokens import Chat
from tokviz.render.html import fragments, page
from tokviz.render.text import chat as chat_text
from tokviz.render.web import token_view


def report(chats: Sequence[Chat]) -> str:
    """Return the page of `tokviz chat --html`: each chat by role, and by what is trained."""
    parts = []
    for chat in chats:
        parts.append(fragments.title(f"{chat.name}: {chat_text.totals(chat)}"))
        parts.append(fragments.notices(chat.notices))
        parts += [page.view(drawn(chat, colouring)) for colouring in chat_text.COLOURINGS]
    return page.document(" · ".join(chat.name for chat in chats), parts)


def drawn(chat: Chat, colouring: str) -> bytes:
    title = "role" if colouring == "role" else "loss"
    return token_view.pack_labelled(chat.result, title, chat_text.labels(chat, colouring))
