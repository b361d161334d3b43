"""The Inspect page: an editor, and the tokens of its text."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from tokviz.loading.chosen import ChosenTokenizer, missing_for_yaml
from tokviz.loading.isolation import run_isolated
from tokviz.loading.rules import long_values
from tokviz.render.html import page
from tokviz.render.text.labels import visible
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text
from tokviz.runtime.samples import parallel_samples, sample_title, topic_samples
from tokviz.runtime.wording import listing
from tokviz.ui.pages.inspect import tabs
from tokviz.ui.state import session
from tokviz.ui.state.editor_text import EditorText
from tokviz.ui.state.session import editor_text
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.state.tokenizing import Analyst, Request
from tokviz.ui.widgets import components, examples, why
from tokviz.ui.widgets.common import (
    download,
    encoding_box,
    lasting,
    message,
    per_session,
    set_widgets,
)


def show(text: str, names: Sequence[str]) -> None:
    """A callback for other pages: go and show this text in these tokenizers."""
    editor_text().replace(text)
    set_widgets({"chosen": [*dict.fromkeys(names)]})
    st.session_state.to_page = "inspect"


def open_button(text: str, names: Sequence[str], key: str) -> None:
    st.button(
        "Open in Inspect", key=key, on_click=show, args=(text, names), icon=":material/search:"
    )


def draw(tokenizer_list: TokenizerList, choices: list[ChosenTokenizer]) -> None:
    document = editor_text()
    analyst = per_session("analyst", Analyst)
    specials, as_yaml = _controls(tokenizer_list, document, analyst)
    with st.container():
        if error := st.session_state.get("upload_error"):
            message(error)
        if not choices:
            st.info("Choose a tokenizer in the sidebar to see its tokens.")
        handles = [choice.handle for choice in choices] if as_yaml else []
        if plain := [s.name for s in handles if run_isolated(partial(missing_for_yaml, s), [s])]:
            hint = " Try demo:yaml." * (len(plain) == len(handles))
            needs = f"The long-value rule needs {listing(long_values.REQUIRED, 4)}."
            message(f"Read as plain text by {listing(plain, 6)}. {needs}{hint}", "note")
    st.session_state.in_full_run = True
    view = st.session_state.get("view_revision", 0), st.session_state.visit
    _live(document, analyst, Request("", tuple(choices), specials, as_yaml, view))
    st.session_state.tabs_show = st.session_state.get("painted") and analyst.whole
    with st.container(key="controls-below"):
        tabs.draw(analyst.whole, choices)
    st.session_state.painted = True


@st.fragment
def _live(document: EditorText, analyst: Analyst, request: Request) -> None:
    """All that a keystroke reruns. The tabs below catch up when typing pauses."""

    def keep(report: dict[str, Any]) -> None:
        if report["revision"] == str(request.view):
            st.session_state.view_state = report["state"]
            session.update_link()

    def explain(token: dict[str, Any]) -> None:
        for choice in request.choices:
            if visible(choice.handle.name) == token["name"]:
                why.ask(choice, document.text, token["id"], token["start"], request.specials)

    in_full_run = st.session_state.pop("in_full_run", False)
    components.editor(document)
    components.on_report("view", "state", keep)
    state = st.session_state.get("view_state", {})
    analyst.request(request._replace(text=document.text), document.focus, document.typed, state)
    idle = components.is_idle("view")
    was_whole = analyst.whole is not None
    if idle:
        analyst.work()
    components.tokens(analyst.shown.packed, "view")
    components.on_report("view", "explain", explain)
    why.dialog_if_asked()
    if idle and was_whole and not in_full_run and st.session_state.tabs_show is not analyst.whole:
        st.rerun()


def _controls(
    tokenizer_list: TokenizerList, document: EditorText, analyst: Analyst
) -> tuple[bool, bool]:
    samples = {**topic_samples(), **parallel_samples()}

    def load_sample() -> None:
        if name := st.session_state.sample:
            document.replace(samples[name])
            st.session_state.sample = None

    latest = session.latest()

    def report() -> str:
        return page.tokens_report(analyst.shown.results, state=latest[0].view)

    per_session("specials", lambda: True)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="controls"):
        examples.menu(tokenizer_list)
        st.selectbox(
            "Sample text",
            list(samples),
            index=None,
            format_func=sample_title,
            key="sample",
            on_change=load_sample,
            placeholder="Load a sample text",
            label_visibility="collapsed",
            width=200,
        )
        with st.popover("Open a file", icon=":material/upload_file:"):
            file = st.file_uploader(
                "A text file", key="text_file", max_upload_size=limits.TEXT_BYTES // limits.MB
            )
            _load_file(document, file, encoding_box("encoding"))
        download("HTML", report, "tokens.html", "This view as one file that works offline.")
        st.space("stretch")
        specials = st.toggle(
            "Template tokens",
            help="Let each tokenizer add what its template adds, such as `[CLS]` and `[SEP]`.",
            **lasting("specials"),
        )
        as_yaml = st.toggle(
            "Read as YAML",
            help="Encode each key and value on its own, with the long-value rule: a value of "
            f"over {long_values.CUT_AT} characters is cut, and one of {long_values.REPLACE_FROM} "
            "or more becomes `[LONG_VALUE]`.",
            **lasting("as_yaml"),
        )
    return specials, as_yaml


def _load_file(document: EditorText, file: UploadedFile | None, encoding: str) -> None:
    """Once for each file and encoding. A callback would be lost if a rerun cut it short."""
    given, error = file and (file.file_id, encoding), None
    if given == st.session_state.get("loaded"):
        return
    if file:
        try:
            limits.check_size(file.name, file.size, limits.TEXT_BYTES)
            remedy = "Choose its encoding under Open a file."
            document.replace(decode_text(file.getvalue(), file.name, encoding, remedy))
        except TokvizError as fault:
            error = str(fault)
    st.session_state.update(upload_error=error, loaded=given)
