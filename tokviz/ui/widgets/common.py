"""Small pieces that the pages share.

Streamlit reads labels, captions and alerts as Markdown, so users' text never goes through them.
"""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Literal, TypedDict, TypeVar

import streamlit as st

from tokviz.render.html import app as app_html

ASSETS = Path(__file__).parent.parent / "assets"

T = TypeVar("T")


def message(text: str, tone: app_html.Tone = "error") -> None:
    st.html(app_html.message(text, tone))


def per_session(key: str, create: Callable[[], T]) -> T:
    if key not in st.session_state:
        st.session_state[key] = create()
    value: T = st.session_state[key]
    return value


class _Lasting(TypedDict):
    key: str
    persist_state: Literal["session"]


def lasting(key: str) -> _Lasting:
    """Arguments for a widget whose value outlasts its page."""
    return {"key": key, "persist_state": "session"}


def encoding_box(key: str) -> str:
    encodings = ["utf-8", "utf-16", "cp1252", "cp1251", "gb18030", "shift_jis", "euc_kr"]
    return st.selectbox("Encoding", encodings, accept_new_options=True, **lasting(key))


def download(label: str, data: Callable[[], bytes | str], name: str, about: str) -> None:
    st.download_button(label, data, name, help=about, on_click="ignore", icon=":material/download:")


def typed_path(text: str) -> str:
    """File managers copy a path with quotes around it."""
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def later(action: Callable[..., None], *arguments: object) -> Callable[[], None]:
    """A callback for slow work. Any click cuts a run short, and a plain callback is then lost."""
    return lambda: st.session_state.update(pending=partial(action, *arguments))


def set_widgets(values: Mapping[str, object]) -> None:
    """For values that must outlast a switch of page. The switch is a new run, which takes the older
    values from any message that the browser sent meanwhile."""
    st.session_state.update(values)
    st.session_state.setdefault("carried", {}).update(values)


def run_pending() -> None:
    """Before any widget is drawn."""
    st.session_state.update(st.session_state.get("carried", {}))
    if action := st.session_state.get("pending"):
        with st.spinner("Opening…"):
            action()
        del st.session_state.pending
