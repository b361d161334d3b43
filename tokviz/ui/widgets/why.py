"""Why a token came to be: the dialog of the Inspect page, and the details of a piece."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from tokviz.analysis.explain.bpe import Merging
from tokviz.analysis.explain.explanation import Explanation, explain_token
from tokviz.analysis.explain.reasons import Reason
from tokviz.loading.chosen import ChosenTokenizer
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.render.html import explain as explain_html
from tokviz.render.html import fragments
from tokviz.runtime import workers
from tokviz.ui.state import jobs
from tokviz.ui.widgets.common import message


def ask(choice: ChosenTokenizer, text: str, id: int, start: int, specials: bool) -> None:
    job = partial(explain_token, choice.handle, text, id, start, specials, choice.preprocess)
    st.session_state.asked = choice.handle, job


def dialog_if_asked() -> None:
    """On every run until it is dismissed, since a run without it would close it."""
    if asked := st.session_state.get("asked"):
        _dialog(*asked)


def _dismiss() -> None:
    st.session_state.asked = None


@st.dialog("Why this token?", width="large", on_dismiss=_dismiss)
def _dialog(handle: TokenizerHandle, job: Callable[[], Explanation]) -> None:
    explanation = jobs.kept(
        "why", job, "Replaying…", lambda _: run_isolated(job, [handle], workers.LOADING_SIZE)
    )
    if explanation is None:
        return
    if explanation.note:
        message(explanation.note, "note")
    for reason in explanation.reasons:
        draw_reason(reason, explanation.focus)
    if pipeline := explain_html.pipeline(explanation):
        st.html(fragments.titled(f"The pipeline of {handle.name}", pipeline))


def draw_reason(reason: Reason, focus: int | None = None, key: str = "") -> None:
    st.html(explain_html.verdict(reason, focus))
    if isinstance(merging := reason.detail, Merging) and (steps := len(merging.steps)):
        key = f"step-{key}-{hash(reason.word)}"
        done = st.slider("Step through the merges", 0, steps, steps, key=key, width=420)
        st.html(explain_html.forest(merging, done))
