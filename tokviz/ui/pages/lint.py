"""The Lint page: the known faults of one tokenizer."""

from functools import partial

import streamlit as st

from tokviz.analysis.lint.linting import lint
from tokviz.render.html import app as app_html
from tokviz.render.html import fragments
from tokviz.render.html import lint as lint_html
from tokviz.render.text.lint import tally
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.widgets import controls
from tokviz.ui.widgets.common import action_button, are_ready, inspect_button, notices, result


def draw(_session: Session, opened: Opened) -> None:
    if not are_ready(opened):
        return
    name, handle = controls.one_tokenizer(opened)
    with st.container(key="results"):
        report = result("lint", handle, "Checking…", lambda _: lint(handle))
        if report is None:
            return
        st.html(app_html.bold(tally(report)))
        # The sidebar shows the tokenizer's own notices.
        notices(fragments.notices(report.notices, handle.info.notices))
        for number, finding in enumerate(report.findings):
            with st.container(border=True, horizontal=True, key=f"lint-{number}"):
                notices(lint_html.finding_html(finding))
                if finding.fix:
                    fix = partial(actions.fix, code=finding.code)
                    action_button("Fix", fix, key=f"fix-{number}", icon=":material/build:")
                if finding.inspect_text is not None:
                    inspect_button(finding.inspect_text, [name], f"finding-{number}")
