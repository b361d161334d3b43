"""The frame around the pages."""

from importlib import import_module
from itertools import groupby

import streamlit as st

from tokviz.render.html import blocks
from tokviz.render.html.templating import render
from tokviz.runtime.errors import SHOWN_ERRORS
from tokviz.runtime.resources import asset
from tokviz.runtime.wording import listing
from tokviz.ui.navigation import PAGES
from tokviz.ui.pages.inspect import page as inspect_page
from tokviz.ui.session import Session
from tokviz.ui.sidebar import picker, share_menu
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.widgets import components, examples
from tokviz.ui.widgets.common import ASSETS, message, problem, show

_LEFT_OUT = {"text": "text", "messages": "chat messages", "controls": "settings"}


def main() -> None:
    icon = str(ASSETS / "icon.svg")
    st.set_page_config("tokviz", page_icon=icon, layout="wide", initial_sidebar_state=320)
    st.logo(str(ASSETS / "logo.svg"), icon_image=icon, size="large")
    styles = [ASSETS / "app.css", ASSETS / "states.css", ASSETS / "presentation.css", blocks.STYLE]
    st.html(render("app.html", "stylesheet", "".join(map(asset, styles))))
    # The store says which page is shown. Streamlit only has to know that each address exists.
    addresses = [st.Page(lambda: None, title="tokviz", url_path=name) for name in ["_", *PAGES]]
    st.navigation(addresses, position="hidden")
    _draw()


@st.fragment
def _draw() -> None:
    """Draw all of the app. Streamlit never cuts a fragment's run short, so no click is lost."""
    session = Session.current()
    sidebar, hidden = st.sidebar.container(), st.container(key="client")
    with hidden:
        components.client(session.ticket, session.is_attached)
    if not session.is_attached:
        return
    try:
        with session.run():
            opened = session.open(session.state.tokenizers)
            if session.shows_only_tokens:
                session.tab.store.redraw()
            else:
                with sidebar:
                    picker.draw(session, opened)
            _heading(session)
            _page(session, opened)
    finally:
        with hidden:
            components.drawn(session.snapshot.version)
    if session.dialog_is_open and session.state.question is None:
        session.dialog_is_open = False
        # Only a run of the whole script removes a dialog: after Back, or after a run that was under
        # way has opened a dismissed one again.
        st.rerun()


def _page(session: Session, opened: Opened) -> None:
    name = session.state.page
    # The other pages are imported when they are first shown.
    path = f"tokviz.ui.pages.{PAGES[name].module}"
    module = inspect_page if name == "inspect" else import_module(path)
    # Each page has a place of its own, so that Streamlit never mixes the elements of two.
    places = {page: st.container(key=f"page-{page}") for page in PAGES}
    with places[name]:
        try:
            module.draw(session, opened)
        except SHOWN_ERRORS as error:
            message(str(error))


def _heading(session: Session) -> None:
    state = session.state
    with st.container(key="heading"):
        show("navigation", groupby(PAGES, lambda name: PAGES[name].group), state.page)
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            show("purpose", state.page.capitalize(), PAGES[state.page].purpose)
            examples.menu(session)
        share_menu.presentation(session)
        examples.lesson(state)
        problem("page")
        problem("dropped", "note")
        if missing := [_LEFT_OUT[part] for part in state.left_out if part in _LEFT_OUT]:
            lacking = f"This link had no room for its {listing(missing)}."
            message(f"{lacking} Ask for a workspace file, which Share saves.", "note")
        if "engines" in state.left_out:
            message("The sender also had an engine or a server, which cannot be shared.", "note")
