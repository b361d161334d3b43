"""The Chat page: messages through a tokenizer's own chat template."""

from collections.abc import Sequence
from itertools import count

import streamlit as st

from tokviz.core.errors import TokvizError
from tokviz.explain import chat
from tokviz.explain.chat_template import Message
from tokviz.formats.sources import Source
from tokviz.render import token_view
from tokviz.ui import components, inspect_page
from tokviz.ui.shelf import Shelf
from tokviz.ui.widgets import message, per_session

_DEMO = "demo:chat"
_ROLES = ["system", "user", "assistant", "tool"]


def draw(shelf: Shelf, sources: dict[str, Source]) -> None:
    able = {name: source for name, source in sources.items() if source.card.chat_template}
    left, right = st.columns([2, 3], gap="medium")
    with left:
        messages = _messages()
        prompt = st.toggle("Open the assistant's turn", True, key="prompt", persist_state="session")
    with right:
        if not able:
            st.caption(f"No chosen tokenizer has a chat template, so this is `{_DEMO}`.")
        for name, source in (able or {_DEMO: shelf.open(_DEMO)}).items():
            _rendered(name, source, messages, prompt)


def _messages() -> list[Message]:
    numbers = per_session("message_numbers", count)
    kept = per_session("messages", lambda: {next(numbers): dict(m) for m in chat.EXAMPLE})

    def remove(number: int) -> None:
        kept.pop(number, None)

    for number, entry in kept.items():
        with st.container(horizontal=True, wrap=False, gap="xsmall"):
            role = _ROLES.index(entry["role"])
            entry["role"] = st.selectbox(
                "Role", _ROLES, role, key=f"role-{number}", width=125, label_visibility="collapsed"
            )
            entry["content"] = st.text_area(
                "Message",
                entry["content"],
                height=68,
                key=f"message-{number}",
                label_visibility="collapsed",
            )
            st.button(
                "✕",
                help="Remove",
                key=f"remove-{number}",
                type="tertiary",
                on_click=remove,
                args=(number,),
            )

    def add() -> None:
        last = [*kept.values()][-1]["role"] if kept else ""
        kept[next(numbers)] = {"role": "assistant" if last == "user" else "user", "content": ""}

    st.button("Add a message", icon=":material/add:", on_click=add)
    return [*kept.values()]


def _rendered(name: str, source: Source, messages: Sequence[Message], prompt: bool) -> None:
    try:
        result = chat.chat(source, messages, prompt)
    except TokvizError as error:
        message(f"{source.name}: {error}")
        return
    total, content = len(result.is_content), int(result.is_content.sum())
    with st.container(horizontal=True, vertical_alignment="center"):
        st.metric("Content tokens", f"{content:,}")
        st.metric("Overhead tokens", f"{total - content:,}")
        st.metric("Overhead", f"{1 - content / total:.0%}" if total else "–")
        inspect_page.open_button(result.result.text, [name], f"chat-inspect-{name}")
    if result.doubled_bos:
        message(f"Doubled BOS. {result.doubled_bos}")
    components.tokens(token_view.pack_chat(result), f"chat-{hash(name)}")
    with st.expander("The template"):
        st.code(source.card.chat_template, language="jinja2", wrap_lines=True)
