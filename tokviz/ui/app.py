"""The frame around the pages."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from tokviz.render import page
from tokviz.ui import (
    chat_page,
    inspect_page,
    languages_page,
    picker,
    regressions_page,
    train_page,
    vocabulary_page,
)
from tokviz.ui.sharing import is_shared
from tokviz.ui.shelf import Shelf
from tokviz.ui.widgets import ASSETS, per_session


def main(launch_paths: Sequence[str]) -> None:
    icon = str(ASSETS / "icon.svg")
    st.set_page_config("tokviz", page_icon=icon, layout="wide", initial_sidebar_state=320)
    st.logo(str(ASSETS / "logo.svg"), icon_image=icon, size="large")
    st.html(f"<style>{(ASSETS / 'app.css').read_text(encoding='utf-8')}{page.style()}</style>")
    with st.sidebar:
        shelf = per_session("shelf", lambda: Shelf(launch_paths, is_shared()))
        choices = picker.choose(shelf)
    sources = {name: choice.source for name, choice in choices.items()}
    entries = [
        ("Inspect", "search", partial(inspect_page.draw, [*choices.values()])),
        ("Regressions", "difference", partial(regressions_page.draw, shelf)),
        ("Vocabulary", "dictionary", partial(vocabulary_page.draw, sources)),
        ("Languages", "translate", partial(languages_page.draw, shelf, sources)),
        ("Chat", "forum", partial(chat_page.draw, shelf, sources)),
        ("Train", "model_training", partial(train_page.draw, shelf)),
    ]
    pages = [
        st.Page(draw, title=title, icon=f":material/{symbol}:", url_path=title.lower())
        for title, symbol, draw in entries
    ]
    current = st.navigation(pages, position="top")
    if st.session_state.pop("to_inspect", False):
        st.switch_page(pages[0])
    current.run()
