"""The left side of the Chat page: the messages or their JSON, and the template's variables."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import streamlit as st

from tokviz.analysis.chat import parsing
from tokviz.analysis.chat.conversation import CONTINUE, TEMPLATE_CHOICE, Conversation
from tokviz.analysis.chat.source import read_source
from tokviz.corpus.records import fold_keys
from tokviz.loading.handle import TokenizerHandle
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.resources import SAMPLE_TEXTS
from tokviz.runtime.wording import listing
from tokviz.ui.state import actions
from tokviz.ui.state.state import ROLES, ChatMessage, State
from tokviz.ui.widgets import components, controls
from tokviz.ui.widgets.common import action_button, message, result_of, show

_TABS = ["Turns", "JSON"]
_VARIABLES = "chat_variables"
_MOST_VARIABLES = 12
_SHOWN_CHARACTERS = 80
_PROMPT_LABEL = "Open the assistant's turn"
_WITH_A_TOOL = SAMPLE_TEXTS / "conversation.json"


def draw(state: State, handles: Sequence[TokenizerHandle], sources: Sequence[str]) -> None:
    """Draw the composer. `sources` are the templates whose variables it offers."""
    record: dict[str, Any] = {}
    given, is_continued = Conversation([]), False
    with suppress(TokvizError):  # It is shown in place of the results.
        given, record = _given(state)
        is_continued = bool(conversation(state).variables.get(CONTINUE))
    title, tab = controls.tabs("chat_input", _TABS)
    with tab:
        if title == "JSON":
            _json(state, parsing.unread_keys(record))
        else:
            _messages(state)
    with st.container(gap="xxsmall"):
        if is_continued:
            _fixed_switch(False, f"`{CONTINUE}` leaves the last message open instead.")
        elif (prompt := record.get(parsing.PROMPT)) is not None:
            _fixed_switch(prompt, f"Set by the JSON's `{parsing.PROMPT}`.")
        else:
            controls.switch(_PROMPT_LABEL, "prompt", True)
    _variables(state, handles, sources, given.variables)


def conversation(state: State) -> Conversation:
    """Return what the page is to render. Raise if that is no conversation."""
    given, record = _given(state)
    variables = parsing.parse_variables(f"{k}={v}" for k, v in _values(state).items())
    prompt = state.controls.get("prompt") if record.get(parsing.PROMPT) is None else None
    return parsing.with_arguments(given, None, variables, prompt)


def is_empty(state: State) -> bool:
    """Tell whether the open tab holds nothing yet."""
    is_json = state.controls.get("chat_input") == "JSON"
    return not (state.controls.get("chat_json", "").strip() if is_json else state.messages)


def _given(state: State) -> tuple[Conversation, dict[str, Any]]:
    """Return the open tab's conversation, and the JSON object that it came from, if any."""
    if state.controls.get("chat_input") != "JSON":
        if is_empty(state):
            raise TokvizError("Add a message.")
        return Conversation(_as_dicts(state.messages), add_generation_prompt=True), {}
    if is_empty(state):
        raise TokvizError("Paste a conversation, or start from one of the two buttons.")
    value = parsing.parse_json(state.controls["chat_json"], "The JSON")
    record = fold_keys(value) if isinstance(value, dict) else {}
    return parsing.read_conversation(value, "The JSON"), record


def _fixed_switch(value: bool, reason: str) -> None:
    st.toggle(_PROMPT_LABEL, value, key=f"fixed-prompt-{value}", disabled=True)
    st.caption(reason)


def _messages(state: State) -> None:
    for chat_message in state.messages:
        _message(chat_message)
    with st.container(horizontal=True, key="controls"):
        action_button("Add a message", actions.add_message, icon=":material/add:")
        if state.earlier_messages:
            about = "Bring back the messages that were removed or replaced."
            action_button("Undo", actions.undo_messages, icon=":material/undo:", help=about)


def _message(chat_message: ChatMessage) -> None:
    id = chat_message.id
    with st.container(gap="xxsmall", key=f"message-{id}"):
        with st.container(horizontal=True, horizontal_alignment="distribute", wrap=False):
            controls.choice(
                "Role",
                f"role-{id}",
                {role: role for role in ROLES},
                chat_message.role,
                lambda state, role: actions.edit_message(state, id, role=role),
                width=125,
                label_visibility="collapsed",
            )
            remove = partial(actions.remove_message, id=id)
            action_button("✕", remove, help="Remove", key=f"remove-{id}", type="tertiary")
        components.text_box("Message", "edit_message", id, chat_message.content)


def _json(state: State, unread: Sequence[str]) -> None:
    text = state.controls.get("chat_json", "")
    about = 'A list of messages, or an object with "messages" and "tools"'
    components.text_box("Conversation as JSON", "set_control", "chat_json", text, about)
    if unread:
        where = "A template's variables go in chat_template_kwargs."
        message(f"Not used: {listing(unread, 8)}. {where}", "note")

    def start_from(state: State, example: bool) -> State:
        if state.controls.get(
            "chat_json", ""
        ).strip():  # It was typed since these buttons were drawn.
            return state
        messages = json.dumps(_as_dicts(state.messages), indent=1, ensure_ascii=False)
        source = _WITH_A_TOOL.read_text(encoding="utf-8") if example else messages
        return actions.set_control(state, "chat_json", source)

    if not text.strip():
        with st.container(horizontal=True, key="controls"):
            action_button("Start from the turns", partial(start_from, example=False))
            action_button("An example with a tool", partial(start_from, example=True))


def _variables(
    state: State,
    handles: Sequence[TokenizerHandle],
    sources: Sequence[str],
    in_json: Mapping[str, Any],
) -> None:
    """Offer a box for each variable that a template reads, and for any other that is set."""
    with st.container(key="messages-variables"):
        read = result_of("variables", "Reading the templates…", _names_in, tuple(sources))
    values = _values(state)
    template_names = [*dict.fromkeys(name for h in handles for name in h.info.chat_templates)]
    names = [TEMPLATE_CHOICE] * (len(template_names) > 1) + [*(read or [])[:_MOST_VARIABLES]]
    with st.container(horizontal=True):
        for number, name in enumerate(dict.fromkeys([*names, *values]), 1):
            choices = template_names if name == TEMPLATE_CHOICE else ["true", "false"]
            stated = json.dumps(in_json.get(name), ensure_ascii=False)[:_SHOWN_CHARACTERS]
            with st.container(gap="xxsmall", width=190):
                if not name.isidentifier():
                    show("bold", name)
                controls.choice(
                    f"`{name}`" if name.isidentifier() else f"Variable {number}",
                    f"variable-{name}",
                    {choice: choice for choice in choices},
                    values.get(name),
                    partial(_set_variable, name=name),
                    optional=True,
                    accept_new_options=True,
                    placeholder=f"JSON: {stated}" if name in in_json else "Not set",
                    label_visibility="visible" if name.isidentifier() else "collapsed",
                )
                if name in in_json and name in values:
                    st.caption("This replaces the JSON's value.")


def _set_variable(state: State, value: str | None, name: str) -> State:
    settings = [f"{k}={v}" for k, v in (_values(state) | {name: value}).items() if v is not None]
    return actions.set_control(state, _VARIABLES, settings or None)


def _values(state: State) -> dict[str, str]:
    pairs = (str(setting).partition("=") for setting in state.controls.get(_VARIABLES, []))
    return {name.strip(): value for name, _, value in pairs if name.strip() and value}


@lru_cache(maxsize=16)
def _names_in(sources: tuple[str, ...]) -> list[str]:
    """List the variables that the templates read, but for the tokens and the documents."""
    read = map(read_source, sources)
    names = (name for one in read for name in one.variables if name not in one.own_names)
    return [n for n in dict.fromkeys(names) if not n.endswith("_token") and n != "documents"]


def _as_dicts(messages: Sequence[ChatMessage]) -> list[dict[str, str]]:
    return [{"role": message.role, "content": message.content} for message in messages]
