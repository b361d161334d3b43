"""The sidebar: choose tokenizers, and see the card and options of each."""

from collections.abc import Callable

import streamlit as st

from tokviz.loading import hub
from tokviz.loading.chosen import Choice
from tokviz.loading.handle import Source, tell_apart
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.ui.sidebar import cards, share_menu
from tokviz.ui.state.tokenizer_list import Shelf
from tokviz.ui.state.uploads import Files, Uploads, own_uploads
from tokviz.ui.widgets.common import lasting, later, message, per_session, typed_path

# A model's folder also holds gigabytes of weights, which the browser then leaves out.
_UPLOAD_TYPES = ["json", "txt", "model", "spm", "tiktoken", "bpe", "jinja", "gguf"]
_UPLOAD_TYPES += [f"v{version}" for version in range(1, 16)]
_WATCH_SECONDS = 2


def choose(shelf: Shelf) -> dict[str, Choice]:
    """By their names on the shelf."""
    per_session("chosen", lambda: shelf.first_choice[: limits.SIDE_BY_SIDE])
    names: list[str] = st.multiselect(
        "Tokenizers",
        list(shelf.labels),
        format_func=shelf.labels.__getitem__,
        max_selections=limits.SIDE_BY_SIDE,
        placeholder="Choose up to six",
        select_all=False,
        **lasting("chosen"),
    )
    with st.container():
        _add_more(shelf)
        share_menu.menu(shelf)
    choices = _cards(shelf, names)
    watched = [*names, *st.session_state.get("compared", [])]
    _watch(shelf, watched, shelf.fingerprints(watched))
    return choices


def _add_more(shelf: Shelf) -> None:
    if not shelf.shared:
        with (
            st.form("add", border=False),
            st.container(horizontal=True, vertical_alignment="bottom"),
        ):
            st.text_input("Path or Hub name", key="typed", placeholder="hf:openai-community/gpt2")
            st.form_submit_button("Add", on_click=later(_add_typed, shelf))
    for error in [*shelf.launch_errors, *st.session_state.get("add_errors", [])]:
        message(error)
    if name := st.session_state.get("hub_guess"):
        st.button(
            "Download it from the Hub", on_click=later(_add, shelf, lambda: shelf.add_typed(name))
        )
    uploads = own_uploads()
    with st.popover("Upload a folder", icon=":material/drive_folder_upload:", width="stretch"):
        key = f"folder-{st.session_state.get('uploads', 0)}"
        files = st.file_uploader(
            "A tokenizer's folder", _UPLOAD_TYPES, accept_multiple_files="directory", key=key
        )
        if files:
            contents = [(file.name, file.getvalue()) for file in files]
            st.button("Open", type="primary", on_click=later(_add_upload, shelf, uploads, contents))


def _add_typed(shelf: Shelf) -> None:
    name = typed_path(st.session_state.typed)
    if not name:
        st.session_state.update(add_errors=[], hub_guess=None)
        return
    _add(shelf, lambda: shelf.add_typed(name))
    if not st.session_state.add_errors:
        st.session_state.typed = ""
    elif hub.REPOSITORY.fullmatch(name) and f"hf:{name}" in st.session_state.add_errors[0]:
        st.session_state.hub_guess = f"hf:{name}"


def _add_upload(shelf: Shelf, uploads: Uploads, contents: Files) -> None:
    def shelve() -> list[str]:
        folder = uploads.store(contents)
        try:
            return shelf.add_upload(folder)
        except TokvizError:
            uploads.discard(folder)
            raise

    _add(shelf, shelve)
    st.session_state.uploads = st.session_state.get("uploads", 0) + 1  # Empties the uploader.


def _add(shelf: Shelf, shelve: Callable[[], list[str]]) -> None:
    """On an error, what was chosen stays as it is."""
    st.session_state.update(add_errors=[], hub_guess=None)
    try:
        names = shelve()
        for name in names:
            shelf.open(name)
    except TokvizError as error:
        st.session_state.add_errors = [str(error)]
        return
    chosen = [*dict.fromkeys([*st.session_state.chosen, *names])]
    if len(chosen) > limits.SIDE_BY_SIDE:
        st.session_state.add_errors = ["Added to the list above. Remove one of the six to show it."]
    st.session_state.chosen = chosen[: limits.SIDE_BY_SIDE]


def _cards(shelf: Shelf, names: list[str]) -> dict[str, Choice]:
    opened: dict[str, Source] = {}
    with st.container():
        for name in names:
            try:
                opened[name] = shelf.open(name)
            except TokvizError as error:
                message(str(error))
    named = tell_apart(list(opened.values()))
    choices = cards.draw(shelf, dict(zip(opened, named, strict=True)))
    return dict(zip(opened, choices, strict=True))


@st.fragment(run_every=_WATCH_SECONDS)
def _watch(shelf: Shelf, names: list[str], loaded: list[object]) -> None:
    """Reloads the page when a chosen tokenizer's files change."""
    if shelf.fingerprints(names) != loaded:
        st.rerun()
