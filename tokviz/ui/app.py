"""The frame around the pages."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module

import streamlit as st

from tokviz.loading.chosen import ChosenTokenizer
from tokviz.render.html import app as app_html
from tokviz.ui.access import is_shared
from tokviz.ui.pages.inspect import page as inspect_page
from tokviz.ui.sidebar import picker, share_menu
from tokviz.ui.state import session
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.widgets import components, examples
from tokviz.ui.widgets.common import ASSETS, later, per_session, run_pending

_PAGES = {
    "inspect": ("inspect.page", "search"),
    "regressions": ("regressions", "difference"),
    "vocabulary": ("vocabulary.page", "dictionary"),
    "languages": ("languages", "translate"),
    "chat": ("chat.page", "forum"),
    "train": ("train", "model_training"),
}
"""Each page's module under `tokviz.ui.pages`, and its icon."""


def main(launch_paths: Sequence[str]) -> None:
    icon = str(ASSETS / "icon.svg")
    st.set_page_config("tokviz", page_icon=icon, layout="wide", initial_sidebar_state=320)
    st.logo(str(ASSETS / "logo.svg"), icon_image=icon, size="large")
    st.html(app_html.stylesheet(ASSETS / "app.css"))
    with st.sidebar:
        is_new = "tokenizer_list" not in st.session_state
        tokenizer_list = per_session(
            "tokenizer_list", lambda: TokenizerList(launch_paths, is_shared())
        )
        if is_new:
            later(session.follow_link, tokenizer_list)()
        with st.container():
            run_pending()
        choices = picker.choose(tokenizer_list)
    pages = {
        name: st.Page(
            partial(_draw, name, tokenizer_list, choices),
            title=name.capitalize(),
            icon=f":material/{symbol}:",
            url_path=name,
        )
        for name, (_, symbol) in _PAGES.items()
    }
    current = st.navigation([*pages.values()], position="top")
    name = current.title.lower()
    if (wanted := st.session_state.pop("to_page", name)) != name and wanted in pages:
        st.switch_page(pages[wanted])
    st.session_state.pop("carried", None)
    if st.session_state.get("page") != name:  # Components start anew on each visit.
        st.session_state.update(page=name, visit=st.session_state.get("visit", 0) + 1)
    with st.container():
        share_menu.presentation()
        examples.lesson(tokenizer_list, name)
        if name != "inspect" and not session.editor_text().in_browser:
            components.editor(session.editor_text(), unseen=True)
        session.note_left_out()
    session.update_link()  # Also now, since a page can take long.
    current.run()
    session.update_link()


def _draw(name: str, tokenizer_list: TokenizerList, choices: dict[str, ChosenTokenizer]) -> None:
    """Only the first page is imported at the start."""
    if name == "inspect":
        inspect_page.draw(tokenizer_list, [*choices.values()])
    else:
        handles = {key: choice.handle for key, choice in choices.items()}
        import_module(f"tokviz.ui.pages.{_PAGES[name][0]}").draw(tokenizer_list, handles)
