"""Streamlit's widgets, each showing a value of the store and sending an action when it changes.

No value lives in a widget. A widget starts with the store's value as its default: one that is set
through `st.session_state` is sent once, and lost if the next run overtakes it.

The functions that take a `name` keep their value in `State.controls`, and return it, or the default
if the widget does not offer it.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from tokviz.loading.handle import TokenizerHandle
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import State

T = TypeVar("T")
Setter = Callable[[State, Any], State]

ENCODINGS = ["utf-8", "utf-16", "cp1252", "cp1251", "gb18030", "shift_jis", "euc_kr"]


def bound(
    name: str,
    value: object,
    setter: Setter,
    look: object = None,
    then: Callable[[], object] | None = None,
) -> dict[str, Any]:
    """Return the `key` and `on_change` of a widget that shows `value` and changes it by `setter`.

    `look` tells how a value is shown, if that can change while the value does not. `then` is
    called after a change.
    """
    session = Session.current()
    entry = session.state.entry
    describe = look if callable(look) else lambda _: look
    binding = session.bind(name, (value, describe(value)), reported=value)

    def changed() -> None:
        new = st.session_state[binding.key]
        if not binding.is_change(new):
            return
        binding.value = new, describe(new)
        session.dispatch(actions.in_entry, entry, lambda state: setter(state, new))
        if then:
            session.on_click(then)()

    return {"key": binding.key, "on_change": changed}


def setter_of(name: str, default: object = None, resets: Sequence[str] = ()) -> Setter:
    """Return the setter of a control. `resets` names controls that lose their meaning with it."""

    def set_value(state: State, value: object) -> State:
        for other in resets:
            state = actions.set_control(state, other, None)
        return actions.set_control(state, name, None if value == default else value)

    return set_value


def value_of(name: str, default: T) -> T:
    value: T = Session.current().state.controls.get(name, default)
    return value


def choice(
    label: str,
    name: str,
    labels: Mapping[str, str],
    value: str | None,
    setter: Setter,
    optional: bool = False,
    then: Callable[[], object] | None = None,
    **options: Any,
) -> None:
    """Show a select box of the keys of `labels`, and of `value` too if it is not among them.

    A box that is `optional` also offers to go back to None.
    """
    offered = {**labels} if value is None else {**labels, value: labels.get(value, value)}
    if optional and value is not None:
        offered = {"": "(none)", **offered}
    index = None if value is None else list(offered).index(value)

    def label_of(key: str) -> str:
        return offered.get(key, key)

    def set_value(state: State, key: str | None) -> State:
        return setter(state, key or None if optional else key)

    binding = bound(name, value, set_value, label_of, then)  # The browser knows only the labels.
    st.selectbox(label, list(offered), index, label_of, **binding, **options)


def select(
    label: str,
    name: str,
    labels: Mapping[str, str] | Sequence[str],
    default: str | None = None,
    resets: Sequence[str] = (),
    **options: Any,
) -> str:
    """Show a select box that always has a value: the first, unless there is a `default`."""
    labels = labels if isinstance(labels, Mapping) else {key: key for key in labels}
    default = default or next(iter(labels))
    value = value_of(name, default)
    if value not in labels and not options.get("accept_new_options"):
        value = default
    choice(label, name, labels, value, setter_of(name, resets=resets), **options)
    return value


def encoding(name: str, then: Callable[[], object] | None = None) -> str:
    return select("Encoding", name, ENCODINGS, accept_new_options=True, then=then)


def one_tokenizer(opened: Opened, labelled: bool = False) -> tuple[str, TokenizerHandle]:
    """Choose among the open tokenizers. Return its name in the list, and its handle."""
    titles = {name: handle.name for name, handle in opened.handles.items()}
    options = {"label_visibility": "visible" if labelled else "collapsed", "width": 320}
    name = select("Tokenizer", "vocabulary_of", titles, None, ("piece_page", "piece"), **options)
    return name, opened.handles[name]


def several(
    label: str, name: str, offered: Sequence[str], resets: Sequence[str] = (), **options: Any
) -> list[str]:
    chosen = [*dict.fromkeys(key for key in value_of(name, list[str]()) if key in offered)]
    st.multiselect(
        label, offered, chosen, **bound(name, chosen, setter_of(name, [], resets)), **options
    )
    return chosen


def text(
    label: str, name: str, default: str = "", resets: Sequence[str] = (), **options: Any
) -> str:
    value = value_of(name, default)
    binding = bound(name, value, setter_of(name, default, resets))
    # With a pause before it is sent, a reload or a closing menu would lose the last keys.
    st.text_input(label, value, live="0ms", **binding, **options)
    return value


def switch(label: str, name: str, default: bool, widget: Any = st.toggle, **options: Any) -> bool:
    value = value_of(name, default)
    widget(label, value, **bound(name, value, setter_of(name, default)), **options)
    return value


def tabs(name: str, titles: Sequence[str]) -> tuple[str, Any]:
    """Show tabs. Return the open one's title, and its container."""
    title = value_of(name, titles[0])
    title = title if title in titles else titles[0]
    binding = bound(name, title, setter_of(name, titles[0]))
    # Tabs with another default would be new tabs, and would lose the keyboard's focus.
    initial, _ = Session.current().bind(name, (title, None)).initial
    return title, st.tabs(titles, default=initial, **binding)[titles.index(title)]


def form(
    label: str,
    name: str,
    value: str,
    button: str,
    submit: Callable[[str], object],
    clear: bool = False,
    primary: bool = False,
    **options: Any,
) -> None:
    """Show a text box and a button, which passes its text on. `clear` then empties the box."""
    session = Session.current()
    key = session.bind(name, value).key
    with (
        st.form(name, clear_on_submit=clear and not value, border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        st.text_input(label, value, key=key, **options)
        st.form_submit_button(
            button,
            on_click=lambda: session.on_click(partial(submit, st.session_state[key]))(),
            type="primary" if primary else "secondary",
        )


def uploader(
    label: str, name: str, receive: Callable[[list[UploadedFile]], object], **options: Any
) -> None:
    """Show a file uploader that passes its files on, and is then empty again."""
    session = Session.current()
    binding = session.bind(name, "empty")

    def uploaded() -> None:
        given = st.session_state[binding.key]
        if binding.is_change(given) and given:
            binding.value = "used"
            session.on_click(partial(receive, given if isinstance(given, list) else [given]))()

    st.file_uploader(label, key=binding.key, on_change=uploaded, **options)
