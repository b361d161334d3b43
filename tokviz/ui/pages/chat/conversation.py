"""The Chat page's messages, and the form that edits them."""

import secrets
from collections.abc import Iterable, Mapping

import streamlit as st

from tokviz.analysis.chat.chat_tokens import EXAMPLE
from tokviz.ui.state.workspace import ROLES


def replace(messages: Iterable[Mapping[str, str]]) -> None:
    st.session_state.messages = {}
    for message in messages:
        _append(message["role"], message["content"])


def edited() -> list[dict[str, str]]:
    """Empty while they are the page's own example."""
    return [] if (own := messages()) == EXAMPLE else own


def messages() -> list[dict[str, str]]:
    """As they stand in the form, even before it is drawn in this run."""
    state = st.session_state
    return [
        {field: state.get(f"{field}-{key}", value) for field, value in message.items()}
        for key, message in state.get("messages", {}).items()
    ]


def form() -> None:
    kept = st.session_state.messages
    st.caption("Edit the conversation, to see what each chat template makes of it.")
    for key, message in kept.items():
        with st.container(horizontal=True, wrap=False, gap="xsmall"):
            at = ROLES.index(message["role"])
            message["role"] = st.selectbox(
                "Role", ROLES, at, key=f"role-{key}", width=125, label_visibility="collapsed"
            )
            message["content"] = st.text_area(
                "Message",
                message["content"],
                height=68,
                key=f"content-{key}",
                label_visibility="collapsed",
            )
            st.button(
                "✕",
                help="Remove",
                key=f"remove-{key}",
                type="tertiary",
                on_click=kept.pop,
                args=(key, None),
            )
    role = "assistant" if kept and [*kept.values()][-1]["role"] == "user" else "user"
    st.button("Add a message", icon=":material/add:", on_click=_append, args=(role, ""))


def _append(role: str, content: str) -> None:
    st.session_state.messages[secrets.token_hex(4)] = {"role": role, "content": content}
