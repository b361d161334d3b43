"""Why a token came to be: the dialog of the Inspect page, and the details of a piece."""

from functools import partial

import streamlit as st

from tokviz.core import workers
from tokviz.core.errors import TokvizError
from tokviz.encoding.choice import Choice
from tokviz.explain.explanation import Explanation, explain_token
from tokviz.explain.merging import Merging
from tokviz.explain.reasons import Reason
from tokviz.formats.isolation import run_isolated
from tokviz.render import explain_html, page
from tokviz.ui.widgets import message


def open_dialog(choice: Choice, text: str, id: int, start: int, specials: bool) -> None:
    job = partial(explain_token, choice.source, text, id, start, specials, choice.preprocess)
    try:
        _dialog(choice.source.name, run_isolated(job, [choice.source], workers.LOADING))
    except TokvizError as error:
        message(str(error))


@st.dialog("Why this token?", width="large")
def _dialog(name: str, explanation: Explanation) -> None:
    if explanation.note:
        message(explanation.note, "note")
    for reason in explanation.reasons:
        draw_reason(reason, explanation.focus)
    if pipeline := explain_html.pipeline(explanation):
        st.html(page.titled(f"The pipeline of {name}", pipeline))


def draw_reason(reason: Reason, focus: int | None = None, key: str = "") -> None:
    st.html(explain_html.verdict(reason, focus))
    if isinstance(merging := reason.detail, Merging) and (steps := len(merging.steps)):
        key = f"step-{key}-{hash(reason.word)}"
        done = st.slider("Step through the merges", 0, steps, steps, key=key, width=420)
        st.html(explain_html.forest(merging, done))
