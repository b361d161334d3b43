"""The Share menu: the link, workspace files, and the presentation mode."""

from functools import partial

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from tokviz.ui.session import Session
from tokviz.ui.state import actions, sharing
from tokviz.ui.widgets import controls
from tokviz.ui.widgets.common import action_button, download


def menu(session: Session) -> None:
    state = session.state
    key = session.bind("share", (state.entry, state.present)).key  # Another key closes the menu.
    with st.popover("Share", icon=":material/share:", width="stretch", key=key):
        st.caption(_about_the_link(session))
        start = partial(actions.present, on=True)
        action_button("Present", start, icon=":material/present_to_all:")
        about = "One file with the text, and with the uploaded and trained files in use."
        download("Save the workspace", "workspace.tokviz", about)
        controls.uploader("Open a workspace", "workspace", partial(_open, session))


def presentation(session: Session) -> None:
    """Show the Exit button, whose presence switches `presentation.css` on."""
    if session.state.present:
        stop = partial(actions.present, on=False)
        action_button("Exit", stop, key="exit", type="tertiary", shortcut="Escape")


def _about_the_link(session: Session) -> str:
    shared = sharing.to_workspace(session.state)
    if not shared.fits:
        about = "What you typed is too long for the link in the address bar. Save a workspace."
    elif sharing.uploads_named(shared, session.visitor.uploads):
        about = "The link in the address bar does not hold your uploads. Save a workspace."
    else:
        about = "The address bar is a link to what you see."
    return about + " An `exec:` engine cannot be shared." * bool(shared.left_out)


def _open(session: Session, files: list[UploadedFile]) -> None:
    read = partial(sharing.open_file, session.visitor, files[0].getvalue(), files[0].name)
    session.tab.dispatch_later("Opening the workspace…", read)
