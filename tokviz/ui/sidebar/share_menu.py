"""The Share menu: the link, workspace files, and the presentation mode."""

from dataclasses import replace

import streamlit as st

from tokviz.runtime.errors import TokvizError
from tokviz.ui.state import session, workspace
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.widgets.common import ASSETS, download, later


def menu(tokenizer_list: TokenizerList) -> None:
    current, revision = session.capture(), st.session_state.get("view_revision", 0)
    latest, document = session.latest(), session.editor_text()

    def saved() -> str:
        return replace(latest[0], text=document.text).to_file()

    with st.popover("Share", icon=":material/share:", width="stretch", key=f"share-{revision}"):
        st.caption(
            "The address bar is a link to what you see."
            if current.fits
            else "What you typed is too long for the link in the address bar. Save a workspace."
        )
        st.button("Present", icon=":material/present_to_all:", on_click=_present, args=(True,))
        download("Save the workspace", saved, "workspace.tokviz", "With the text.")
        key = f"workspace-{revision}"
        st.file_uploader("Open a workspace", key=key, on_change=later(_open, tokenizer_list, key))


def presentation() -> None:
    """Hidden controls still run, which keeps their state."""
    if st.session_state.get("present"):
        st.html(ASSETS / "presentation.css")
        st.button(
            "Exit", key="exit", type="tertiary", shortcut="Escape", on_click=_present, args=(False,)
        )


def _present(on: bool) -> None:
    st.session_state.update(present=on, view_revision=st.session_state.get("view_revision", 0) + 1)


def _open(tokenizer_list: TokenizerList, key: str) -> None:
    if file := st.session_state.get(key):
        try:
            session.restore(tokenizer_list, workspace.from_file(file.getvalue(), file.name))
        except TokvizError as error:
            st.session_state.add_errors = [str(error)]
