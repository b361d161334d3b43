"""The Chat page: a conversation through each tokenizer's template, and through an edited one."""

from dataclasses import replace
from functools import partial

import streamlit as st

from tokviz.analysis.chat import chat_tokens
from tokviz.analysis.chat.chat_tokens import INFERRED, Chat
from tokviz.analysis.chat.conversation import Conversation
from tokviz.loading.handle import TokenizerHandle
from tokviz.render.blocks import Heading
from tokviz.render.html import page
from tokviz.render.reports import chat as chat_report
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import listing
from tokviz.ui.pages.chat import composer, template_editor
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import State
from tokviz.ui.widgets import controls, reports
from tokviz.ui.widgets.common import (
    are_ready,
    download,
    message,
    result,
    result_button,
)

_DEMO = "demo:chat"


def draw(session: Session, opened: Opened) -> None:
    left, right = st.container(key="beside").columns([2, 3], gap="medium")
    with right:
        handles = _with_templates(session, opened)
    state = template_editor.with_owner(session.state, handles, opened.failed)
    if state is not session.state:
        session.dispatch(template_editor.with_owner, handles, opened.failed)
    sources = [source for h in handles.values() for source in h.info.chat_templates.values()]
    sources += filter(None, (template_editor.edited(state, name) for name in handles))
    with left:
        composer.draw(state, [*handles.values()], sources)
    if not handles:
        return
    with right, st.container(key="results"):
        try:
            conversation = composer.conversation(state)
        except TokvizError as error:
            message(str(error), "note" if composer.is_empty(state) else "error")
            return
        with st.container(horizontal=True, vertical_alignment="bottom", key="controls-chat"):
            colouring = controls.select(
                "Colour by", "chat_colour", chat_report.COLOURINGS, width=190
            )
            report = partial(_report, state, handles)
            download("Download HTML", "chat.html", "One file that works offline.", report)
        with st.container(key="messages-template"):
            template_editor.draw_unused(session, state, handles)
        for place, (name, handle) in enumerate(handles.items()):
            with st.container():
                chat = _rendered(f"chat-{place}", name, handle, conversation, colouring)
            if handle.spec.server:
                continue
            with st.container():
                template_editor.draw(state, name, handle, conversation)
                if edited := template_editor.edited(state, name):
                    renamed = _as_edited(handle)
                    _rendered("edited", name, renamed, conversation, colouring, edited, chat)


def _with_templates(session: Session, opened: Opened) -> dict[str, TokenizerHandle]:
    """Return the chosen tokenizers that have a chat template, or else the demo. Name the rest."""
    with st.container(key="messages"):
        if session.state.tokenizers and not are_ready(opened):
            return {}
        handles = opened.handles
        able = {name: h for name, h in handles.items() if h.info.chat_templates or h.spec.server}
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


def _rendered(
    key: str,
    name: str,
    handle: TokenizerHandle,
    conversation: Conversation,
    colouring: str,
    template: str | None = None,
    original: Chat | None = None,
) -> Chat | None:
    inputs = handle, conversation, template
    title = f"Rendering the template of {handle.name}…"
    # As JSON, `true` and `1` differ.
    key_of_inputs = handle, repr(conversation), template
    chat = result(key, key_of_inputs, title, lambda _: chat_tokens.chat(*inputs), handle.name)
    if chat is None:
        return None
    if not chat.has_ids:
        message(f"{handle.name}: {' '.join(chat.notices)}", "note")
        reports.draw([chat_report.tokens(chat, colouring)], key)
        return chat
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        reports.draw([Heading(handle.name)])
        show = partial(Session.current().dispatch, actions.inspect, chat.text, [name])
        result_button("Open in Inspect", show, f"{key}-inspect", icon=":material/search:")
    total, content = len(chat.is_content), int(chat.is_content.sum())
    with st.container(horizontal=True):
        about = "The messages' texts, reasoning, calls and results."
        st.metric("Content tokens", f"{content:,}", help=about)
        st.metric("Overhead tokens", f"{total - content:,}")
        st.metric("Overhead", f"{1 - content / total:.0%}" if total else "–")
    if original:
        message(chat_report.comparison(original, chat), "note")
    for warning in (*chat.ignored, *filter(None, [chat.doubled_bos])):
        message(warning)
    reports.notices(chat.result.notices, handle)
    if colouring == "trained":
        message(f"{chat_report.totals(chat)} {INFERRED if chat.inferred else ''}".strip(), "note")
    reports.draw([*chat_report.struck(chat.dropped), chat_report.tokens(chat, colouring)], key)
    return chat


def _as_edited(handle: TokenizerHandle) -> TokenizerHandle:
    return replace(handle, name=f"{handle.name} (edited)")


def _report(state: State, handles: dict[str, TokenizerHandle]) -> str:
    """Return the HTML file. It names a template that fails, and holds the others."""
    conversation = composer.conversation(state)

    def chat(handle: TokenizerHandle, template: str | None = None) -> Chat | chat_report.Failed:
        try:
            return chat_tokens.chat(handle, conversation, template)
        except TokvizError as error:
            return chat_report.Failed(handle.name, str(error))

    chats = []
    for name, handle in handles.items():
        chats.append(chat(handle))
        if (edited := template_editor.edited(state, name)) and not handle.spec.server:
            chats.append(chat(_as_edited(handle), edited))
    return page.document(chat_report.report(chats))
