"""The causes of a diff, each with its witness."""

from collections.abc import Sequence

import streamlit as st

from tokviz.analysis.diff.result import Diff
from tokviz.render.html import diff as diff_html
from tokviz.ui.widgets import components
from tokviz.ui.widgets.common import html, inspect_button


def draw(diff: Diff, names: Sequence[str] = ()) -> None:
    """Show them. With the two tokenizers' `names` in the list, a witness opens in Inspect."""
    for number, cause in enumerate(diff.causes, 1):
        with st.container(border=True):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                html(diff_html.heading(number, cause))
                if names and cause.inspect_text is not None:
                    inspect_button(cause.inspect_text, names, f"inspect-{number}", alone=True)
            if packed := diff_html.drawn(cause):
                components.tokens(packed, f"witness-{number}")
            html(diff_html.evidence(cause))
