"""Small pieces that the pages share.

Streamlit reads labels, captions and alerts as Markdown, so users' text never goes through them.
"""

import html
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

import streamlit as st

from tokviz.render.labels import visible

ASSETS = Path(__file__).with_name("assets")

T = TypeVar("T")
Tone = Literal["error", "note"]


def escape(text: str) -> str:
    return html.escape(visible(text))


def message(text: str, tone: Tone = "error") -> None:
    st.html(message_html(text, tone))


def message_html(text: str, tone: Tone) -> str:
    role = "alert" if tone == "error" else "note"
    return f'<p class="tokviz-{tone}" role="{role}">{escape(text)}</p>'


def per_session(key: str, create: Callable[[], T]) -> T:
    if key not in st.session_state:
        st.session_state[key] = create()
    value: T = st.session_state[key]
    return value
