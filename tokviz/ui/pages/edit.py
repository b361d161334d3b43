"""The Edit page: changes to a tokenizer, what they do to a text, and the folder to download."""

import re
from dataclasses import replace
from functools import partial

import streamlit as st

from tokviz.analysis.lint.finding import Lint
from tokviz.analysis.lint.linting import lint
from tokviz.building.editing.request import MOST_NEW_PIECES, ROLES, Changes, Request
from tokviz.corpus.reading import Progress
from tokviz.loading.chosen import ChosenTokenizer
from tokviz.loading.handle import TokenizerHandle
from tokviz.render.reports import edit as edit_report
from tokviz.render.web import token_view
from tokviz.ui.session import Session
from tokviz.ui.state import actions, tokenizing, uploads
from tokviz.ui.state.corpora import SAMPLES
from tokviz.ui.state.editing import Preview
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.widgets import components, controls, corpus_picker, reports
from tokviz.ui.widgets.common import (
    are_ready,
    download,
    message,
    problem,
    result,
    result_button,
    result_of,
    retry_button,
)

_FIRST_TEXT_LENGTH = 5000
_ROLE_LABELS = {"bos": "BOS", "eos": "EOS", "pad": "Padding"}


def draw(session: Session, opened: Opened) -> None:
    if not are_ready(opened):
        return
    left, right = st.container(key="beside").columns([2, 3], gap="medium")
    with left:
        name, source = controls.one_tokenizer(opened)
        with st.container(key="results-fixes"):
            report = result_of("lint", "Checking…", lint, source)
            fix = _fixes(report) if report else []
        changes = _changes(session, source)
    with right:
        with (answer := st.container(key="results")):
            preview = _preview(session, source, changes, fix, report) if report else None
        text = controls.value_of("edit_text", session.state.text.value[:_FIRST_TEXT_LENGTH])
        _box("Text", "edit_text", text, "A text to try the edit on")
        with st.container(key="results-text"):
            counts = _tokens(text, [source, preview.edited] if preview else [source])
        if not preview:
            return
        saving = edit_report.text_saving(*counts) if text and len(counts) == 2 else ""
        verdict, unasked, details = edit_report.on_page(preview.result, saving)
        with answer:
            reports.draw([verdict])
            _buttons(session, name, preview)
            reports.draw(unasked)
        with st.container(key="results-edit"):
            reports.draw(details)


def _fixes(report: Lint) -> list[str]:
    if not report.fixable:
        st.caption("No lint finding has a safe fix.")
        return []
    return controls.several("Fix", "edit_fix", report.fixable, placeholder="Choose findings")


def _changes(session: Session, source: TokenizerHandle) -> Changes:
    tokens = _lines("Tokens to add", "edit_tokens")
    specials = _lines("Special tokens", "edit_specials")
    roles = {}
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        for role in ROLES:
            present = source.info.named_tokens.get(f"{role}_token", "")
            roles[role] = controls.text(_ROLE_LABELS[role], f"edit_{role}", placeholder=present)

    count = min(max(controls.value_of("edit_extend", 0), 0), MOST_NEW_PIECES)
    binding = controls.bound("edit_extend", count, controls.setter_of("edit_extend", 0))
    st.number_input(
        "New pieces", 0, MOST_NEW_PIECES, count, 500, help="Learned from the corpus.", **binding
    )
    corpus_picker.draw(session, "edit_corpus", SAMPLES)
    joins = controls.switch("Join combining marks", "edit_marks", False, st.checkbox)
    corpus_picker.box(session, "Text that must keep its ids", "edit_keep", None)
    return Changes(
        tokens, specials, {r: token for r, token in roles.items() if token}, count, joins
    )


def _lines(label: str, name: str) -> list[str]:
    """Show a text box, and return its lines that are not empty."""
    value = controls.value_of(name, "")
    _box(label, name, value, "One on each line")
    return re.findall("[^\r\n]+", value)


def _box(label: str, name: str, value: str, placeholder: str) -> None:
    with st.container(gap="xxsmall", key=f"lines-{name}"):
        st.markdown(label)
        components.text_box(label, "set_control", name, value, placeholder)


def _preview(
    session: Session, source: TokenizerHandle, changes: Changes, fix: list[str], report: Lint
) -> Preview | None:
    if changes.is_empty and not fix:
        st.caption("Choose an edit. Your text then shows before and after it.")
        return None
    corpus = corpus_picker.watched(session, "edit_corpus", SAMPLES) if changes.learns else None
    keep = corpus_picker.watched(session, "edit_keep")

    def work(progress: Progress) -> Preview:
        corpora = (
            picked and replace(picked.corpus, progress=progress) for picked in (corpus, keep)
        )
        return Preview.of(source, Request(changes, fix, *corpora), report.findings)

    inputs = source, changes, fix, corpus and corpus.key, keep and keep.key
    return result("edit", inputs, "Editing…", work)


def _tokens(text: str, handles: list[TokenizerHandle]) -> list[int]:
    """Show the text's tokens, and return their number for each tokenizer that gave any."""
    choices = tuple((h.name, ChosenTokenizer(h, False, False, None, None)) for h in handles)
    request = tokenizing.Request(text, choices, specials=True, as_yaml=False)
    if tokens := result_of("edit_text", "Tokenizing…", tokenizing.tokenize, request):
        for error in tokens.errors:
            message(error)
        if tokens.is_worth_retrying:
            retry_button("edit-text")
        if tokens.results:
            components.tokens(token_view.pack([*tokens.results.values()], compact=True), "edited")
    return [len(one.ids) for one in tokens.results.values()] if tokens else []


def _buttons(session: Session, name: str, preview: Preview) -> None:
    # A guest is offered a tokenizer, and not its model's code or README.
    with_description = session.visitor.is_owner or name.startswith(uploads.PREFIX)
    with st.container(horizontal=True, vertical_alignment="center"):
        about = "The edited tokenizer and its configs, as a ZIP file."
        zipped = partial(preview.zipped, with_description)
        download("Download", f"{preview.folder.name}.zip", about, zipped, key="edited")
        inspect = partial(_inspect, session, name, preview)
        result_button("Open in Inspect", inspect, "edit-inspect", icon=":material/search:")
    problem(str(preview.folder))


def _inspect(session: Session, source: str, preview: Preview) -> None:
    """Add the edited tokenizer to the visitor's list, and show it beside its source."""
    with session.reporting(str(preview.folder)):  # So an error goes with its edit.
        edited = session.visitor.add_upload(preview.files(), "edited")
        # Until it is typed in, the box shows the start of the text that Inspect has.
        session.dispatch(actions.inspect, session.state.controls.get("edit_text"), [source, edited])
