"""Show a tokenizer's chat template, and take an edited copy of it.

One copy is rendered at a time, for the tokenizer that it was made for. The tab keeps the others.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import streamlit as st

from tokviz.analysis.chat.conversation import ChatFormat, Conversation
from tokviz.loading.handle import TokenizerHandle
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.state import State
from tokviz.ui.widgets import components
from tokviz.ui.widgets.common import action_button, message, show

_EDITED, _OWNER = "chat_template", "chat_template_of"
_ASIDE = "chat_templates_aside"
"""The control with the copies that are not rendered, by their tokenizers' names."""


def edited(state: State, name: str) -> str | None:
    """Return the edited copy that is rendered for a tokenizer, if there is one."""
    return state.controls.get(_EDITED) if state.controls.get(_OWNER) == name else None


def with_owner(
    state: State, handles: Mapping[str, TokenizerHandle], failed: Collection[str]
) -> State:
    """Give a copy that names no tokenizer, as in an older link, to the first that can have one."""
    able = [name for name, handle in handles.items() if not handle.spec.server]
    first = next((n for n in (*state.tokenizers, *able) if n in able or n in failed), None)
    if handles and first and _EDITED in state.controls and _OWNER not in state.controls:
        return actions.set_control(state, _OWNER, first)
    return state


def draw(state: State, name: str, handle: TokenizerHandle, conversation: Conversation) -> None:
    chat_format = ChatFormat.of(handle.info)
    source = chat_format.templates.get(chat_format.template_name(conversation), "")
    if state.controls.get(_OWNER) == name:
        show("bold", f"Your copy of the template of {handle.name}")
        text = state.controls.get(_EDITED, "")
        components.text_box("The edited template", "set_control", _EDITED, text, "Paste Jinja")
        with st.container(horizontal=True, vertical_alignment="center"):
            action_button("Put it aside", _put_aside, help="Stop rendering it. This tab keeps it.")
            reset = partial(actions.set_control, name=_EDITED, value=source or None)
            about = "Ctrl+Z in the box brings your text back."
            action_button("Start again", reset, help=about, disabled=text == source)
            st.caption("No file is changed.", width="content")
        return
    with _showing("The template", source, f"template-{name}"):
        is_kept = state.controls.get(_ASIDE, {}).get(name, source) != source
        label = "Go on with your copy" if is_kept else "Try an edited copy"
        edit = partial(_edit, name=name, source=source)
        action_button(label, edit, icon=":material/edit:", key=f"edit-template-{name}")


def draw_unused(session: Session, state: State, handles: Mapping[str, TokenizerHandle]) -> None:
    """Show the copy of a tokenizer that is not on the page, which is rendered for no other."""
    owner = state.controls.get(_OWNER)
    if owner and owner not in handles and _EDITED in state.controls:
        label = session.visitor.tokenizer_list.label(owner)
        message(f"The edited template is for {label}, which is not shown here.", "note")
        with _showing("The edited template", state.controls[_EDITED], "unused-template"):
            action_button("Put it aside", _put_aside, key="put-aside")


@contextmanager
def _showing(title: str, source: str, key: str) -> Iterator[None]:
    """Draw an expander that ends with a template. Its slow highlighter loads when it opens."""
    expander = st.expander(title, key=key, on_change="rerun")
    with expander:
        yield
        if expander.open:
            st.code(source, language="jinja2", wrap_lines=True)


def _edit(state: State, name: str, source: str) -> State:
    state = _put_aside(state)
    text = state.controls.get(_ASIDE, {}).get(name, source)
    return actions.set_control(actions.set_control(state, _OWNER, name), _EDITED, text or None)


def _put_aside(state: State) -> State:
    if (owner := state.controls.get(_OWNER)) and (text := edited(state, owner)):
        state = actions.set_control(state, _ASIDE, {**state.controls.get(_ASIDE, {}), owner: text})
    return actions.set_control(actions.set_control(state, _OWNER, None), _EDITED, None)
