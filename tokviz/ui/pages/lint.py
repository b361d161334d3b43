"""The Lint page: the known faults of one tokenizer."""

from functools import partial

import streamlit as st

from tokviz.render.reports import lint as lint_report
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.lint_counts import lint_and_count
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.tokenizer_list import file_name
from tokviz.ui.widgets import controls, reports
from tokviz.ui.widgets.common import action_button, are_ready, inspect_button, result_of


def draw(_session: Session, opened: Opened) -> None:
    if not are_ready(opened):
        return
    name, handle = controls.one_tokenizer(opened)
    with st.container(key="results"):
        report = result_of("lint", "Checking…", lint_and_count, handle)
        if report is None:
            return
        reports.draw([lint_report.verdict(report)])
        reports.notices(report.notices, handle)
        for number, finding in enumerate(report.findings):
            with st.container(border=True, horizontal=True, key=f"lint-{number}"):
                reports.draw(lint_report.explained(finding))
                if finding.fix:
                    fix = partial(actions.fix, code=finding.code)
                    action_button("Fix", fix, key=f"fix-{number}", icon=":material/build:")
                if finding.inspect_text is not None:
                    lanes = [file_name(name, handle)] * finding.in_file + [name]
                    inspect_button(finding.inspect_text, lanes, f"finding-{number}")
