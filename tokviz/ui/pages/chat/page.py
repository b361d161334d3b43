"""The Chat page: a conversation through each tokenizer's template, and through an edited one."""

from dataclasses import replace
from functools import partial

import streamlit as st

from tokviz.analysis.chat import chat_tokens
from tokviz.analysis.chat.chat_tokens import INFERRED, Chat
from tokviz.analysis.chat.conversation import ChatFormat, Conversation
from tokviz.loading.handle import TokenizerHandle
from tokviz.render.html import page
from tokviz.render.reports import chat as chat_report
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import listing
from tokviz.ui.pages.chat import composer
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import State
from tokviz.ui.widgets import components, controls, reports
from tokviz.ui.widgets.common import (
    action_button,
    are_ready,
    download,
    message,
    result,
    result_button,
)

_DEMO = "demo:chat"
_EDITED = "chat_template"


def draw(session: Session, opened: Opened) -> None:
    state = session.state
    left, right = st.columns([2, 3], gap="medium")
    with right:
        handles = _with_templates(session, opened)
    with left:
        composer.draw(state, [*handles.values()])
    if not handles:
        return
    with right, st.container(key="results"):
        try:
            conversation = composer.conversation(state)
        except TokvizError as error:
            message(str(error), "error" if state.controls.get("chat_json") else "note")
            return
        with st.container(horizontal=True, vertical_alignment="bottom", key="controls-chat"):
            colouring = controls.select(
                "Colour by", "chat_colour", chat_report.COLOURINGS, width=190
            )
            report = partial(_report, session, [*handles.values()])
            download("Download HTML", "chat.html", "One file that works offline.", report)
        for place, (name, handle) in enumerate(handles.items()):
            with st.container():
                chat = _rendered(f"chat-{place}", name, handle, conversation, colouring)
                if handle.spec.server:
                    continue
                with st.expander("The template", expanded=not place and _EDITED in state.controls):
                    _template(state, handle, conversation, editable=not place)
                if not place and (edited := state.controls.get(_EDITED)):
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
    total, content = len(chat.is_content), int(chat.is_content.sum())
    with st.container(horizontal=True, vertical_alignment="center"):
        st.metric("Content tokens", f"{content:,}")
        st.metric("Overhead tokens", f"{total - content:,}")
        st.metric("Overhead", f"{1 - content / total:.0%}" if total else "–")
        show = partial(Session.current().dispatch, actions.inspect, chat.text, [name])
        result_button("Open in Inspect", show, f"{key}-inspect", icon=":material/search:")
    if original:
        message(chat_report.comparison(original, chat), "note")
    for warning in (*chat.ignored, *filter(None, [chat.doubled_bos])):
        message(warning)
    reports.notices(chat.result.notices, handle)
    if colouring == "trained":
        message(f"{chat_report.totals(chat)} {INFERRED if chat.inferred else ''}".strip(), "note")
    reports.draw([*chat_report.struck(chat.dropped), chat_report.tokens(chat, colouring)], key)
    return chat


def _template(
    state: State, handle: TokenizerHandle, conversation: Conversation, editable: bool
) -> None:
    chat_format = ChatFormat.of(handle.info)
    source = chat_format.templates.get(chat_format.template_name(conversation), "")
    if editable and _EDITED in state.controls:
        components.text_box("The edited template", "set_control", _EDITED, state.controls[_EDITED])
        st.caption("Its result is shown below. Empty the box to stop; no file is changed.")
        return
    st.code(source, language="jinja2", wrap_lines=True)
    if editable:
        copy = partial(actions.set_control, name=_EDITED, value=source or " ")
        action_button("Try an edited copy", copy, icon=":material/edit:")


def _as_edited(handle: TokenizerHandle) -> TokenizerHandle:
    return replace(handle, name=f"{handle.name} (edited)")


def _report(session: Session, handles: list[TokenizerHandle]) -> str:
    """Render the conversation as it is at the click, which the page may not show yet."""
    state = session.tab.store.state
    conversation = composer.conversation(state)
    chats = [chat_tokens.chat(handle, conversation) for handle in handles]
    if (edited := state.controls.get(_EDITED)) and not handles[0].spec.server:
        chats.insert(1, chat_tokens.chat(_as_edited(handles[0]), conversation, edited))
    return page.document(chat_report.report(chats))
