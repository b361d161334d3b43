"""The sidebar: choose tokenizers, and see the card and options of each."""

from collections.abc import Callable

import streamlit as st

from tokviz.formats.registry import FORMATS
from tokviz.loading import hub
from tokviz.loading.chosen import ChosenTokenizer
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.loader import with_unique_names
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.ui.sidebar import cards, share_menu
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.state.uploads import Files, Uploads, visitor_uploads
from tokviz.ui.widgets.common import lasting, later, message, per_session, typed_path

UPLOAD_TYPES = [
    *dict.fromkeys(
        name.rpartition(".")[2]
        for format in FORMATS
        for name in (*format.file_names, *format.suffixes)
    ),
    "spm",
    "jinja",
    *(f"v{version}" for version in range(1, 16)),  # Mistral's tokenizer.model.v3 and so on.
]
"""The extensions that the browser uploads. It leaves out a model's gigabytes of weights."""
_WATCH_SECONDS = 2


def choose(tokenizer_list: TokenizerList) -> dict[str, ChosenTokenizer]:
    """By their names on the shelf."""
    per_session("chosen", lambda: tokenizer_list.first_choice[: limits.SIDE_BY_SIDE])
    names: list[str] = st.multiselect(
        "Tokenizers",
        list(tokenizer_list.labels),
        format_func=tokenizer_list.labels.__getitem__,
        max_selections=limits.SIDE_BY_SIDE,
        placeholder="Choose up to six",
        select_all=False,
        **lasting("chosen"),
    )
    with st.container():
        _add_more(tokenizer_list)
        share_menu.menu(tokenizer_list)
    choices = _cards(tokenizer_list, names)
    watched = [*names, *st.session_state.get("compared", [])]
    _watch(tokenizer_list, watched, tokenizer_list.file_stamps(watched))
    return choices


def _add_more(tokenizer_list: TokenizerList) -> None:
    if not tokenizer_list.shared:
        with (
            st.form("add", border=False),
            st.container(horizontal=True, vertical_alignment="bottom"),
        ):
            st.text_input("Path or Hub name", key="typed", placeholder="hf:openai-community/gpt2")
            st.form_submit_button("Add", on_click=later(_add_typed, tokenizer_list))
    for error in [*tokenizer_list.launch_errors, *st.session_state.get("add_errors", [])]:
        message(error)
    if name := st.session_state.get("hub_guess"):
        st.button(
            "Download it from the Hub",
            on_click=later(_add, tokenizer_list, lambda: tokenizer_list.add_typed(name)),
        )
    uploads = visitor_uploads()
    with st.popover("Upload a folder", icon=":material/drive_folder_upload:", width="stretch"):
        key = f"folder-{st.session_state.get('uploads', 0)}"
        files = st.file_uploader(
            "A tokenizer's folder", UPLOAD_TYPES, accept_multiple_files="directory", key=key
        )
        if files:
            contents = [(file.name, file.getvalue()) for file in files]
            st.button(
                "Open",
                type="primary",
                on_click=later(_add_upload, tokenizer_list, uploads, contents),
            )


def _add_typed(tokenizer_list: TokenizerList) -> None:
    name = typed_path(st.session_state.typed)
    if not name:
        st.session_state.update(add_errors=[], hub_guess=None)
        return
    _add(tokenizer_list, lambda: tokenizer_list.add_typed(name))
    if not st.session_state.add_errors:
        st.session_state.typed = ""
    elif hub.REPOSITORY.fullmatch(name) and f"hf:{name}" in st.session_state.add_errors[0]:
        st.session_state.hub_guess = f"hf:{name}"


def _add_upload(tokenizer_list: TokenizerList, uploads: Uploads, contents: Files) -> None:
    def shelve() -> list[str]:
        folder = uploads.store(contents)
        try:
            return tokenizer_list.add_upload(folder)
        except TokvizError:
            uploads.discard(folder)
            raise

    _add(tokenizer_list, shelve)
    st.session_state.uploads = st.session_state.get("uploads", 0) + 1  # Empties the uploader.


def _add(tokenizer_list: TokenizerList, shelve: Callable[[], list[str]]) -> None:
    """On an error, what was chosen stays as it is."""
    st.session_state.update(add_errors=[], hub_guess=None)
    try:
        names = shelve()
        for name in names:
            tokenizer_list.open(name)
    except TokvizError as error:
        st.session_state.add_errors = [str(error)]
        return
    chosen = [*dict.fromkeys([*st.session_state.chosen, *names])]
    if len(chosen) > limits.SIDE_BY_SIDE:
        st.session_state.add_errors = ["Added to the list above. Remove one of the six to show it."]
    st.session_state.chosen = chosen[: limits.SIDE_BY_SIDE]


def _cards(tokenizer_list: TokenizerList, names: list[str]) -> dict[str, ChosenTokenizer]:
    opened: dict[str, TokenizerHandle] = {}
    with st.container():
        for name in names:
            try:
                opened[name] = tokenizer_list.open(name)
            except TokvizError as error:
                message(str(error))
    named = with_unique_names(list(opened.values()))
    choices = cards.draw(tokenizer_list, dict(zip(opened, named, strict=True)))
    return dict(zip(opened, choices, strict=True))


@st.fragment(run_every=_WATCH_SECONDS)
def _watch(tokenizer_list: TokenizerList, names: list[str], loaded: list[object]) -> None:
    """Reloads the page when a chosen tokenizer's files change."""
    if tokenizer_list.file_stamps(names) != loaded:
        st.rerun()
