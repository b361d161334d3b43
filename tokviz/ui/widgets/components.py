"""Mount the two browser components: the editor and the token view."""

from collections.abc import Callable
from functools import cache
from typing import Any

import streamlit as st

from tokviz.render.web import token_view
from tokviz.runtime import limits
from tokviz.ui.state.editor_text import EditorText
from tokviz.ui.widgets.common import ASSETS


def editor(document: EditorText, unseen: bool = False) -> None:
    """Draws the editor, and brings the document up to date with it. One that is `unseen` only
    hands over the text that the browser kept, and keeps the server's."""
    key = "unseen" if unseen else "editor"
    document.apply(st.session_state.get(key, {}).get("edit"))
    script = "".join(map(_asset, ["history.js", "text_buffer.js", "editor.js"]))
    mount = st.components.v2.component("tokviz_editor", js=script, css=_asset("editor.css"))
    data = {**document.for_browser(), "limit": limits.TEXT_BYTES, "unseen": unseen}
    mount(key=key, data=data, on_edit_change=_nothing)


def tokens(packed: bytes, key: str) -> None:
    script = token_view.script() + _asset("view_mount.js")
    mount = st.components.v2.component("tokviz_view", js=script, css=token_view.style())
    mount(
        key=key,
        data=packed,
        on_idle_change=_nothing,
        on_explain_change=_nothing,
        on_state_change=_nothing,
    )


def is_idle(key: str) -> bool:
    """Whether the token view has newly said that it has painted and typing has paused."""
    reports: list[object] = []
    on_report(key, "idle", reports.append)
    return bool(reports)


def on_report(key: str, name: str, act: Callable[[dict[str, Any]], None]) -> None:
    """Acts once on each report of this name from the token view. They are values and not
    triggers, because a trigger is lost when it meets a rerun."""
    report, seen = st.session_state.get(key, {}).get(name), f"{key}-{name}-seen"
    if report is not None and report != st.session_state.get(seen):
        act(report)
        st.session_state[seen] = report


@cache
def _asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def _nothing() -> None:
    """Streamlit reports only the events that have a callback."""
