"""The frame around the pages."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module

import streamlit as st

from tokviz.encoding.choice import Choice
from tokviz.render import page
from tokviz.ui import components, gallery, inspect_page, picker, session, share
from tokviz.ui.sharing import is_shared
from tokviz.ui.shelf import Shelf
from tokviz.ui.widgets import ASSETS, later, per_session, run_pending

_PAGES = {
    "inspect": "search",
    "regressions": "difference",
    "vocabulary": "dictionary",
    "languages": "translate",
    "chat": "forum",
    "train": "model_training",
}
"""Each has a module, `NAME_page`, and an icon."""


def main(launch_paths: Sequence[str]) -> None:
    icon = str(ASSETS / "icon.svg")
    st.set_page_config("tokviz", page_icon=icon, layout="wide", initial_sidebar_state=320)
    st.logo(str(ASSETS / "logo.svg"), icon_image=icon, size="large")
    st.html(f"<style>{(ASSETS / 'app.css').read_text(encoding='utf-8')}{page.style()}</style>")
    with st.sidebar:
        is_new = "shelf" not in st.session_state
        shelf = per_session("shelf", lambda: Shelf(launch_paths, is_shared()))
        if is_new:
            later(session.follow_link, shelf)()
        with st.container():
            run_pending()
        choices = picker.choose(shelf)
    pages = {
        name: st.Page(
            partial(_draw, name, shelf, choices),
            title=name.capitalize(),
            icon=f":material/{symbol}:",
            url_path=name,
        )
        for name, symbol in _PAGES.items()
    }
    current = st.navigation([*pages.values()], position="top")
    name = current.title.lower()
    if (wanted := st.session_state.pop("to_page", name)) != name and wanted in pages:
        st.switch_page(pages[wanted])
    st.session_state.pop("carried", None)
    if st.session_state.get("page") != name:  # Components start anew on each visit.
        st.session_state.update(page=name, visit=st.session_state.get("visit", 0) + 1)
    with st.container():
        share.presentation()
        gallery.lesson(shelf, name)
        if name != "inspect" and not session.own_document().in_browser:
            components.editor(session.own_document(), unseen=True)
        session.note_left_out()
    session.update_link()  # Also now, since a page can take long.
    current.run()
    session.update_link()


def _draw(name: str, shelf: Shelf, choices: dict[str, Choice]) -> None:
    """Only the first page is imported at the start."""
    if name == "inspect":
        inspect_page.draw(shelf, [*choices.values()])
    else:
        sources = {key: choice.source for key, choice in choices.items()}
        import_module(f"tokviz.ui.{name}_page").draw(shelf, sources)
