"""The frame around the pages."""

from collections.abc import Sequence

import streamlit as st

from tokviz.ui import inspect_page, picker
from tokviz.ui.widgets import ASSETS


def main(launch_paths: Sequence[str]) -> None:
    icon = str(ASSETS / "icon.svg")
    st.set_page_config("tokviz", page_icon=icon, layout="wide", initial_sidebar_state=320)
    st.logo(str(ASSETS / "logo.svg"), icon_image=icon, size="large")
    st.html(ASSETS / "app.css")
    with st.sidebar:
        choices = picker.choose(launch_paths)
    inspect_page.draw(choices)
