"""The Chat page: messages through a tokenizer's own chat template."""

from collections.abc import Sequence

import streamlit as st

from tokviz.analysis.chat import chat_tokens
from tokviz.analysis.chat.template import Message
from tokviz.loading.handle import TokenizerHandle
from tokviz.render.web import token_view
from tokviz.runtime.errors import TokvizError
from tokviz.ui.pages.chat import conversation
from tokviz.ui.pages.inspect import page as inspect_page
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.widgets import components
from tokviz.ui.widgets.common import lasting, message, per_session

_DEMO = "demo:chat"


def draw(tokenizer_list: TokenizerList, handles: dict[str, TokenizerHandle]) -> None:
    able = {name: handle for name, handle in handles.items() if handle.info.chat_template}
    left, right = st.columns([2, 3], gap="medium")
    with left:
        if "messages" not in st.session_state:
            conversation.replace(chat_tokens.EXAMPLE)
        conversation.form()
        messages = conversation.messages()
        per_session("prompt", lambda: True)
        prompt = st.toggle("Open the assistant's turn", **lasting("prompt"))
    with right:
        if not able:
            st.caption(f"No chosen tokenizer has a chat template, so this is `{_DEMO}`.")
        for name, handle in (able or {_DEMO: tokenizer_list.open(_DEMO)}).items():
            _rendered(name, handle, messages, prompt)


def _rendered(
    name: str, handle: TokenizerHandle, messages: Sequence[Message], prompt: bool
) -> None:
    try:
        result = chat_tokens.chat(handle, messages, prompt)
    except TokvizError as error:
        message(f"{handle.name}: {error}")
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
        st.code(handle.info.chat_template, language="jinja2", wrap_lines=True)
