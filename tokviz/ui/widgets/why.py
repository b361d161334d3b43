"""Why a token came to be: the dialog of the Inspect page, and the details of a piece."""

from functools import partial

import numpy as np
import streamlit as st

from tokviz.analysis.explain.explanation import Explanation
from tokviz.analysis.explain.reasons import Reason
from tokviz.analysis.explain.shown import explainer
from tokviz.loading.chosen import ChosenTokenizer
from tokviz.loading.isolation import run_isolated
from tokviz.render.blocks import Heading
from tokviz.render.html import explain as explain_html
from tokviz.render.text.explain import options_note
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError
from tokviz.ui.session import Session
from tokviz.ui.state import actions, exports
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import Question, State
from tokviz.ui.state.tab import Tab
from tokviz.ui.state.tokenizing import Request
from tokviz.ui.widgets import reports
from tokviz.ui.widgets.common import message, result


def dialog_if_asked(session: Session, opened: Opened) -> None:
    """Draw the dialog on every run until it is dismissed."""
    state, question = session.state, session.state.question
    if question is None or (choice := opened.ready.get(question.tokenizer)) is None:
        return

    @st.dialog(
        "Why this token?", width="large", on_dismiss=partial(session.dispatch, actions.ask, None)
    )
    def dialog() -> None:
        inputs = Request.of(state, opened), question
        explain = partial(_explain, session.tab, state, choice, question)
        explanation = result("why", inputs, "Replaying…", lambda _: explain())
        if explanation is None:
            return
        if explanation.note:
            message(explanation.note, "note")
        for number, reason in enumerate(explanation.reasons):
            draw_reason(reason, explanation.focus, f"why-{number}")
        if pipeline := explain_html.pipeline(explanation):
            if note := options_note(choice.options):
                message(note, "note")
            reports.draw([Heading(f"The pipeline of {choice.handle.name}")])
            st.html(pipeline)

    session.dialog_is_open = True
    dialog()


def _explain(tab: Tab, state: State, choice: ChosenTokenizer, question: Question) -> Explanation:
    tokens, name = exports.tokens_of(tab, state), question.tokenizer
    if (shown := tokens.results.get(name)) is None:
        raise TokvizError(" ".join(tokens.errors))
    places = np.flatnonzero(
        (shown.spans.ids == question.id) & (shown.spans.start == question.start)
    )
    if question.repeat >= len(places):  # It was an excerpt's.
        raise TokvizError("The whole text does not have this token. Choose one again.")
    outcome = shown, tokens.fields.get(name)
    job = explainer(choice, outcome, int(places[question.repeat]), state.specials)
    return run_isolated(job, [choice.handle], workers.LOADING_SIZE + len(shown.text), slow=True)


def draw_reason(reason: Reason, focus: int | None, key: str) -> None:
    st.html(explain_html.verdict(reason, focus))
    if reason.merging and (steps := len(reason.merging.steps)):
        key = Session.current().bind(f"step-{key}", (reason.word, steps)).key
        done = st.slider("Step through the merges", 0, steps, steps, key=key, width=420)
        st.html(explain_html.forest(reason, done))
