"""The Data page: the faults of some training data, and any of its rows token by token."""

from dataclasses import replace
from functools import partial

import streamlit as st

from tokviz.analysis.audit.auditing import audit
from tokviz.analysis.audit.result import Audit
from tokviz.analysis.audit.row_view import ShownSequence, open_row
from tokviz.analysis.audit.tally import Place
from tokviz.analysis.audit.training import ALL, ASSISTANT, COMPLETION, Training
from tokviz.analysis.chat import parsing
from tokviz.corpus.reading import Progress
from tokviz.corpus.shards import DTYPES
from tokviz.loading.handle import TokenizerHandle
from tokviz.render.reports import audit as audit_report
from tokviz.runtime.wording import counted
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.corpora import FAULTY_DATA
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import State
from tokviz.ui.widgets import components, controls, corpus_picker, reports
from tokviz.ui.widgets.common import action_button, are_ready, result

_DATA = "data_corpus"
_PLACE = ("data_file", "data_row", "data_code", "data_token")
_TEMPLATE = ("data_template", "data_variables")
_LOSSES = {
    "": "Not stated",
    ALL: "All tokens",
    ASSISTANT: "The assistant's turns",
    COMPLETION: "The completion",
}
_EXAMPLE_TOKENIZERS = ["demo:instruct", "demo:bpe"]
_EXAMPLE_MAX_LEN = 96
_LARGEST = 2**31 - 1


def draw(session: Session, opened: Opened) -> None:
    is_example = session.state.controls.get(_DATA, FAULTY_DATA) == FAULTY_DATA
    settings_row = st.container(horizontal=True, vertical_alignment="bottom", key="controls")
    with settings_row:
        corpus_picker.draw(session, _DATA, FAULTY_DATA, training_data=True)
        max_len = _max_len(_EXAMPLE_MAX_LEN if is_example else 0)
        loss = controls.select("Loss", "loss", _LOSSES, ASSISTANT * is_example, width=210) or None
        template, settings = _template()
        widths = {"": "From the content", **{name: name for name in DTYPES}}
        dtype = controls.select("Width of bare ids", "dtype", widths, width=200) or None
    with st.container(key="messages"):
        if is_example:
            st.caption(
                "An example: four small files for `demo:instruct`, with every fault. Choose your "
                "own data above, and its tokenizer in the sidebar."
            )
            opened = session.open(_EXAMPLE_TOKENIZERS)
        if not are_ready(opened):
            return
    if is_example:
        handle = opened.handles[_EXAMPLE_TOKENIZERS[0]]
    else:
        with settings_row:
            handle = controls.one_tokenizer(opened, labelled=True)[1]
    candidates = [other for other in opened.handles.values() if other != handle]
    picked = corpus_picker.watched(session, _DATA, FAULTY_DATA)
    assert picked

    variables = parsing.checked_variables(parsing.parse_variables(settings))
    training = Training(max_len, loss, template, variables)

    def work(progress: Progress) -> Audit:
        corpus = replace(picked.corpus, progress=progress)
        return audit(handle, corpus, training, dtype=dtype, candidates=candidates)

    inputs = handle, candidates, picked.key, repr(training), dtype
    with st.container(key="results"):
        if report := result("data", inputs, "Checking every row…", work):
            _report(handle, report, inputs)


def _max_len(default: int) -> int | None:
    value = min(max(controls.value_of("max_len", default), 0), _LARGEST)
    binding = controls.bound("max_len", value, controls.setter_of("max_len", default))
    about = "The length at which the trainer truncates. 0 is none."
    st.number_input("Maximum length", 0, _LARGEST, value, 256, help=about, width=170, **binding)
    return value or None


def _template() -> tuple[str | None, list[str]]:
    """Offer a template and variables of the user's own. The menu's label says which are set."""
    template, variables = (controls.value_of(name, "") for name in _TEMPLATE)
    settings = [line for line in variables.splitlines() if line.strip()]
    in_use = ["own"] if template.strip() else []
    in_use += [counted(len(settings), "variable")] if settings else []
    label = f"Template: {', '.join(in_use)}" if in_use else "Template"
    with st.popover(label, icon=":material/code:", key="data-template"):
        st.caption("A chat template to use instead of the tokenizer's")
        components.text_box("Chat template", "set_control", _TEMPLATE[0], template, "Paste Jinja")
        st.caption("Its variables, one on each line")
        components.text_box(
            "Variables", "set_control", _TEMPLATE[1], variables, "enable_thinking=false"
        )
    return template.replace("\r\n", "\n") if template.strip() else None, settings


def _report(handle: TokenizerHandle, report: Audit, inputs: object) -> None:
    reports.draw([audit_report.verdict(report)])
    left, right = st.columns(2, gap="medium")
    with right, st.container(key="row"):
        shown = _row(handle, report, inputs)
    with left:
        for finding in report.findings:
            with st.container(border=True):
                reports.draw([audit_report.entry(report, finding)])
                # A further click goes on to the next row with this fault.
                rows = finding.rows
                is_open = shown in rows and controls.value_of("data_code", "") == finding.code
                place = rows[(rows.index(shown) + 1) % len(rows) if is_open else 0]
                label = "Show the next" if is_open and place != shown else "Show"
                go = partial(_go_to, place=place, code=finding.code)
                key = f"show-{finding.code}"
                action_button(f"{label}: row {place.row:,}", go, key=key, icon=":material/search:")
        reports.notices(report.notices, handle)
        reports.draw(audit_report.figures(report))
        reports.offer("audit.html", partial(audit_report.report, report))


def _row(handle: TokenizerHandle, report: Audit, inputs: object) -> Place:
    """Show the chosen row, or at first that of the first finding, and return which it is."""
    files = {file.name: file for file in report.files}
    first = report.findings[0].rows[0] if report.findings else Place(report.files[0].name, 1)
    name = controls.value_of("data_file", first.file)
    file = files.get(name, files[first.file])
    number, code = first.row if file.name == first.file else 1, ""
    if name in files:  # Otherwise the row was chosen in other data.
        number, code = controls.value_of("data_row", number), controls.value_of("data_code", "")
    number = min(max(number, 1), file.rows)

    with (place := st.container(horizontal=True, vertical_alignment="bottom")):
        if len(files) > 1:
            controls.select("File", "data_file", [*files], first.file, _PLACE[1:])
        binding = controls.bound(
            "data_row", number, lambda s, n: _go_to(s, Place(file.name, n)), file.rows
        )
        st.number_input(f"Row, of {file.rows:,}", 1, file.rows, number, width=190, **binding)
    token = controls.value_of("data_token", None) if name in files else None
    read = partial(open_row, handle, file, number, code, token)
    key = inputs, file.name, number, code, token
    if view := result("row", key, "Reading the row…", lambda _: read()):
        if parts := [part for part in view.sequences if len(part.labels) < part.length]:
            with place:
                _first_token(
                    max(parts, key=lambda part: part.length), Place(file.name, number), code
                )
        reports.draw(audit_report.row(view), "row_view")
    return Place(file.name, number)


def _first_token(part: ShownSequence, place: Place, code: str) -> None:
    """Offer to move through a row of which only a part is shown."""

    def go(state: State, token: int) -> State:
        return actions.set_control(_go_to(state, place, code or None), "data_token", token - 1)

    first, shown = part.first + 1, len(part.labels)
    with st.container(horizontal=True, vertical_alignment="bottom", width="content", gap="xsmall"):
        binding = controls.bound("data_token", first, go, part.length)
        st.number_input("From token", 1, part.length, first, width=150, **binding)
        earlier, later = partial(go, token=max(first - shown, 1)), partial(go, token=first + shown)
        action_button("Earlier", earlier, disabled=first == 1)
        action_button("Later", later, disabled=part.first + shown == part.length)


def _go_to(state: State, place: Place, code: str | None = None) -> State:
    for control, value in zip(_PLACE, (*place, code, None), strict=True):
        state = actions.set_control(state, control, value)
    return state
