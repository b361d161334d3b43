"""The left side of the Chat page: the messages or their JSON, and the template's variables."""

import json
from collections.abc import Sequence
from functools import lru_cache, partial

import streamlit as st

from tokviz.analysis.chat import parsing
from tokviz.analysis.chat.conversation import TEMPLATE_CHOICE, Conversation
from tokviz.analysis.chat.source import read_source
from tokviz.loading.handle import TokenizerHandle
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.resources import SAMPLE_TEXTS
from tokviz.ui.state import actions
from tokviz.ui.state.state import ROLES, ChatMessage, State
from tokviz.ui.widgets import components, controls
from tokviz.ui.widgets.common import action_button, result_of

_TABS = ["Turns", "JSON"]
_VARIABLES = "chat_variables"
_MOST_VARIABLES = 12
_WITH_A_TOOL = SAMPLE_TEXTS / "conversation.json"


def draw(state: State, handles: Sequence[TokenizerHandle]) -> None:
    title, tab = controls.tabs("chat_input", _TABS)
    with tab:
        if title == "JSON":
            _json(state)
        else:
            _messages(state)
    controls.switch("Open the assistant's turn", "prompt", True)
    _variables(state, handles)


def conversation(state: State) -> Conversation:
    """Return what the page is to render. Raise if that is no conversation."""
    if state.controls.get("chat_input") == "JSON":
        text = state.controls.get("chat_json", "")
        if not text.strip():
            raise TokvizError("Paste a conversation, or start from one of the two buttons.")
        given = parsing.read_conversation(parsing.parse_json(text, "The JSON"), "The JSON")
    else:
        given = Conversation(_as_dicts(state.messages))
    variables = parsing.parse_variables(map(str, state.controls.get(_VARIABLES, [])))
    return parsing.with_arguments(given, None, variables, state.controls.get("prompt", True))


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


def _json(state: State) -> None:
    text = state.controls.get("chat_json", "")
    about = 'A list of messages, or an object with "messages" and "tools"'
    components.text_box("Conversation as JSON", "set_control", "chat_json", text, about)

    def start_from(state: State, example: bool) -> State:
        if state.controls.get("chat_json"):  # It was typed since these buttons were drawn.
            return state
        messages = json.dumps(_as_dicts(state.messages), indent=1, ensure_ascii=False)
        source = _WITH_A_TOOL.read_text(encoding="utf-8") if example else messages
        return actions.set_control(state, "chat_json", source)

    if not text:
        with st.container(horizontal=True, key="controls"):
            action_button("Start from the turns", partial(start_from, example=False))
            action_button("An example with a tool", partial(start_from, example=True))


def _variables(state: State, handles: Sequence[TokenizerHandle]) -> None:
    """Offer a box for each variable that a template reads, and for any other that is set."""
    templates = [item for handle in handles for item in handle.info.chat_templates.items()]
    sources = tuple(source for _, source in templates)
    read = result_of("variables", "Reading the templates…", _names_in, sources)
    values = _values(state)
    template_names = [*dict.fromkeys(name for name, _ in templates)]
    names = [TEMPLATE_CHOICE] * (len(template_names) > 1) + [*(read or [])[:_MOST_VARIABLES]]
    with st.container(horizontal=True):
        for number, name in enumerate(dict.fromkeys([*names, *values])):
            choices = template_names if name == TEMPLATE_CHOICE else ["true", "false"]
            controls.choice(
                f"`{name}`" if name.isidentifier() else f"Variable {number + 1}",
                f"variable-{name}",
                {choice: choice for choice in choices},
                values.get(name),
                partial(_set_variable, name=name),
                optional=True,
                accept_new_options=True,
                placeholder="Not set",
                width=190,
            )


def _set_variable(state: State, value: str | None, name: str) -> State:
    settings = [f"{k}={v}" for k, v in (_values(state) | {name: value}).items() if v is not None]
    return actions.set_control(state, _VARIABLES, settings or None)


def _values(state: State) -> dict[str, str]:
    pairs = (str(setting).partition("=") for setting in state.controls.get(_VARIABLES, []))
    return {name: value for name, _, value in pairs}


@lru_cache(maxsize=16)
def _names_in(sources: tuple[str, ...]) -> list[str]:
    """List the variables that the templates read, but for the tokens, which the tokenizer sets."""
    names = (name for source in sources for name in read_source(source).variables)
    return [name for name in dict.fromkeys(names) if not name.endswith("_token")]


def _as_dicts(messages: Sequence[ChatMessage]) -> list[dict[str, str]]:
    return [{"role": message.role, "content": message.content} for message in messages]
