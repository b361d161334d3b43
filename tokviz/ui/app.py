"""The frame around the pages."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from tokviz.render import page
from tokviz.ui import (
    chat_page,
    gallery,
    inspect_page,
    languages_page,
    picker,
    regressions_page,
    session,
    share,
    train_page,
    vocabulary_page,
)
from tokviz.ui.sharing import is_shared
from tokviz.ui.shelf import Shelf
from tokviz.ui.widgets import ASSETS, later, per_session, run_pending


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
    sources = {name: choice.source for name, choice in choices.items()}
    entries = [
        ("Inspect", "search", partial(inspect_page.draw, shelf, [*choices.values()])),
        ("Regressions", "difference", partial(regressions_page.draw, shelf)),
        ("Vocabulary", "dictionary", partial(vocabulary_page.draw, sources)),
        ("Languages", "translate", partial(languages_page.draw, shelf, sources)),
        ("Chat", "forum", partial(chat_page.draw, shelf, sources)),
        ("Train", "model_training", partial(train_page.draw, shelf)),
    ]
    pages = {
        title.lower(): st.Page(
            draw, title=title, icon=f":material/{symbol}:", url_path=title.lower()
        )
        for title, symbol, draw in entries
    }
    current = st.navigation([*pages.values()], position="top")
    name = current.title.lower()
    if (wanted := st.session_state.pop("to_page", name)) != name and wanted in pages:
        st.switch_page(pages[wanted])
    if st.session_state.get("page") != name:  # Components start anew on each visit.
        st.session_state.update(page=name, visit=st.session_state.get("visit", 0) + 1)
    with st.container():
        share.presentation()
        gallery.lesson(name)
    current.run()
    session.update_link()
