"""The Inspect page: an editor, and the tokens of its text."""

from functools import partial

import streamlit as st

from tokviz.loading.chosen import missing_for_yaml
from tokviz.loading.isolation import run_isolated
from tokviz.loading.rules import long_values
from tokviz.runtime import limits
from tokviz.runtime.files import decode_text
from tokviz.runtime.samples import parallel_samples, sample_title, topic_samples
from tokviz.runtime.wording import listing
from tokviz.ui.pages.inspect import tabs
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import State
from tokviz.ui.state.tokenizer_list import file_name
from tokviz.ui.state.tokenizing import Tokens
from tokviz.ui.widgets import components, controls, why
from tokviz.ui.widgets.common import action_button, are_ready, download, message, problem, result


def draw(session: Session, opened: Opened) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="controls"):
        if session.shows_only_tokens:
            st.space()  # An empty container is not drawn, and app.css gives this one its height.
        else:
            _toolbar(session)
    with st.container(key="messages"):
        problem("text_file")
        problem("options", "note")
        ready = are_ready(opened)
        if ready and session.state.yaml:
            _note_plain_readers(opened)
    components.editor()
    above_the_tokens = st.container(key="results-file")
    components.live_view()
    with st.container(key="results"):
        tokens = tabs.draw(session, opened) if ready and not session.shows_only_tokens else None
    if tokens:
        with above_the_tokens:
            _offer_files(tokens, opened)
    why.dialog_if_asked(session, opened)


def _offer_files(tokens: Tokens, opened: Opened) -> None:
    """Say where a folder's own file gives the text other ids, and offer the file as a lane."""
    for number, (name, tokenization) in enumerate(tokens.results.items()):
        file = file_name(name, opened.handles[name])
        for notice in (one for one in tokenization.notices if one.code == "file-differs"):
            with st.container(horizontal=True, vertical_alignment="center"):
                message(notice.about(tokenization.name), "note")
                if file not in opened.ready:
                    add = partial(actions.add_tokenizers, names=[file])
                    action_button("Add the file", add, key=f"add-file-{number}")


def _toolbar(session: Session) -> None:
    _samples()
    _text_file(session)
    download("HTML", "tokens.html", "The whole text's tokens, as one file that works offline.")
    st.space("stretch")
    _switches(session.state)


def _samples() -> None:
    samples = {**topic_samples(), **parallel_samples()}
    controls.choice(
        "Sample text",
        "sample",
        {name: sample_title(name) for name in samples},
        None,
        lambda state, name: actions.replace_text(state, samples[name]) if name else state,
        placeholder="Load a sample text",
        label_visibility="collapsed",
        width=200,
    )


def _text_file(session: Session) -> None:
    """Offer to open a file. It stays in the uploader, so that another encoding can be tried."""
    binding = session.bind("text_file", None)

    def changed() -> None:
        if binding.is_change(st.session_state[binding.key]):
            session.on_click(load)()

    def load() -> None:
        encoding = session.tab.store.state.controls.get("encoding", controls.ENCODINGS[0])
        remedy = "Choose its encoding under Open a file."
        with session.reporting("text_file"):
            if (file := binding.reported) is not None:
                limits.check_size(file.name, file.size, limits.TEXT_BYTES)
                text = decode_text(file.getvalue(), file.name, encoding, remedy)
                session.dispatch(actions.replace_text, text)

    with st.popover("Open a file", icon=":material/upload_file:"):
        megabytes = limits.TEXT_BYTES // limits.MB
        st.file_uploader(
            "A text file", key=binding.key, max_upload_size=megabytes, on_change=changed
        )
        controls.encoding("encoding", then=load)


def _switches(state: State) -> None:
    st.toggle(
        "Template tokens",
        state.specials,
        help="Let each tokenizer add what its template adds, such as `[CLS]` and `[SEP]`.",
        **controls.bound("specials", state.specials, actions.set_specials),
    )
    st.toggle(
        "Read as YAML",
        state.yaml,
        help="Encode each key and value on its own, with the long-value rule: a value of "
        f"over {long_values.CUT_AT} characters is cut, and one of {long_values.REPLACE_FROM} "
        "or more becomes `[LONG_VALUE]`.",
        **controls.bound("yaml", state.yaml, actions.set_yaml),
    )


def _note_plain_readers(opened: Opened) -> None:
    handles = list(opened.handles.values())

    def find(_: object) -> list[str]:
        return [h.name for h in handles if run_isolated(partial(missing_for_yaml, h), [h])]

    if plain := result("plain_readers", handles, "Reading the vocabularies…", find):
        hint = " Try demo:yaml." * (len(plain) == len(handles))
        needs = f"The long-value rule needs {listing(long_values.REQUIRED, 4)}."
        message(f"Read as plain text by {listing(plain, 6)}. {needs}{hint}", "note")
