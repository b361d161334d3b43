"""The frame around the pages."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from tokviz.render import page
from tokviz.ui import inspect_page, picker, regressions_page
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
    inspect = st.Page(
        partial(inspect_page.draw, choices),
        title="Inspect",
        icon=":material/search:",
        url_path="inspect",
        default=True,
    )
    regressions = st.Page(
        partial(regressions_page.draw, shelf),
        title="Regressions",
        icon=":material/difference:",
        url_path="regressions",
    )
    current = st.navigation([inspect, regressions], position="top")
    if st.session_state.pop("to_inspect", False):
        st.switch_page(inspect)
    current.run()
