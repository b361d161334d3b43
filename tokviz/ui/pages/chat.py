"""The Chat page: messages through a tokenizer's own chat template."""

from functools import partial

import streamlit as st

from tokviz.analysis.chat import chat_tokens
from tokviz.loading.handle import TokenizerHandle
from tokviz.render.web import token_view
from tokviz.runtime.wording import listing
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import ROLES, ChatMessage, State
from tokviz.ui.widgets import components, controls
from tokviz.ui.widgets.common import (
    action_button,
    are_ready,
    inspect_button,
    message,
    result,
)

_DEMO = "demo:chat"


def draw(session: Session, opened: Opened) -> None:
    state = session.state
    left, right = st.columns([2, 3], gap="medium")
    with left:
        for chat_message in state.messages:
            _message(chat_message)
        with st.container(horizontal=True, key="controls"):
            action_button("Add a message", actions.add_message, icon=":material/add:")
            if state.earlier_messages:
                about = "Bring back the messages that were removed or replaced."
                action_button("Undo", actions.undo_messages, icon=":material/undo:", help=about)
        prompt = controls.switch("Open the assistant's turn", "prompt", True)
    with right, st.container(key="results"):
        for place, (name, handle) in enumerate(_with_templates(session, opened).items()):
            with st.container():
                _rendered(state, place, name, handle, prompt)


def _message(chat_message: ChatMessage) -> None:
    id = chat_message.id
    with st.container(horizontal=True, wrap=False, gap="xsmall", key=f"message-{id}"):
        controls.choice(
            "Role",
            f"role-{id}",
            {role: role for role in ROLES},
            chat_message.role,
            lambda state, role: actions.edit_message(state, id, role=role),
            width=125,
            label_visibility="collapsed",
        )
        components.text_box("Message", "edit_message", id, chat_message.content)
        remove = partial(actions.remove_message, id=id)
        action_button("✕", remove, help="Remove", key=f"remove-{id}", type="tertiary")


def _with_templates(session: Session, opened: Opened) -> dict[str, TokenizerHandle]:
    """Return the chosen tokenizers that have a chat template, or else the demo. Name the rest."""
    with st.container(key="messages"):
        if session.state.tokenizers and not are_ready(opened):
            return {}
        handles = opened.handles
        able = {name: handle for name, handle in handles.items() if handle.info.chat_template}
        unable = [handle.name for name, handle in handles.items() if name not in able]
        notes = [f"No chat template in {listing(unable, 6)}."] if unable else []
        if not able:
            notes.append(f"This shows {_DEMO}.")
        if notes:
            message(" ".join(notes), "note")
        if able:
            return able
        demo = session.open([_DEMO])
        return demo.handles if are_ready(demo) else {}


def _rendered(state: State, place: int, name: str, handle: TokenizerHandle, prompt: bool) -> None:
    messages = [{"role": m.role, "content": m.content} for m in state.messages]
    inputs = handle, messages, prompt
    title = f"Rendering the template of {handle.name}…"
    chat = result(f"chat-{place}", inputs, title, lambda _: chat_tokens.chat(*inputs), handle.name)
    if chat is None:
        return
    total, content = len(chat.is_content), int(chat.is_content.sum())
    with st.container(horizontal=True, vertical_alignment="center"):
        st.metric("Content tokens", f"{content:,}")
        st.metric("Overhead tokens", f"{total - content:,}")
        st.metric("Overhead", f"{1 - content / total:.0%}" if total else "–")
        inspect_button(chat.result.text, [name], f"chat-inspect-{place}")
    if chat.doubled_bos:
        message(f"Doubled BOS. {chat.doubled_bos}")
    if not chat.same_as_file:
        message(
            "These are the ids that the model gets through its tokenizer class and config files. "
            "Inspect shows those of the tokenizer's file alone, which differ on this text.",
            "note",
        )
    components.tokens(token_view.pack_chat(chat), f"chat-{place}")
    with st.expander("The template"):
        st.code(handle.info.chat_template, language="jinja2", wrap_lines=True)
