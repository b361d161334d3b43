"""The Share menu: the link, workspace files, and the presentation mode."""

from functools import partial

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from tokviz.runtime.wording import listing
from tokviz.ui.session import Session
from tokviz.ui.state import actions, sharing
from tokviz.ui.widgets import controls
from tokviz.ui.widgets.common import action_button, download, message


def menu(session: Session) -> None:
    state = session.state
    key = session.bind("share", (state.entry, state.present)).key  # Another key closes the menu.
    with st.popover("Share", icon=":material/share:", width="stretch", key=key):
        st.caption(_about_the_link(session))
        start = partial(actions.present, on=True)
        action_button("Present", start, icon=":material/present_to_all:")
        _warn_of_paths(session)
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


def _warn_of_paths(session: Session) -> None:
    """Name what another machine will lack, and offer to put the tokenizers into the workspace."""
    shared, label = sharing.to_workspace(session.state), session.visitor.tokenizer_list.label
    local = sharing.local_tokenizers(shared, session.visitor)
    if paths := [*map(label, local), *sharing.local_data(shared)]:
        lacking = f"Only the path of {listing(paths, 6)} is shared. Another machine will lack it."
        message(lacking, "note")
    if any(map(sharing.can_embed, local.values())):
        about = "Their tokenizer and config files, without weights or credentials."
        offer = "Embed the tokenizers in the workspace"
        controls.switch(offer, sharing.EMBED, False, st.checkbox, help=about)
        if by_path := [label(name) for name, spec in local.items() if not sharing.can_embed(spec)]:
            message(f"{listing(by_path, 6)} cannot be embedded.", "note")


def _open(session: Session, files: list[UploadedFile]) -> None:
    read = partial(sharing.open_file, session.visitor, files[0].getvalue(), files[0].name)
    session.tab.dispatch_later("Opening the workspace…", read)
