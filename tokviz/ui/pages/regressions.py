"""The Regressions page: where two tokenizers differ, and why."""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from tokviz.analysis.diff import diffing
from tokviz.analysis.diff.pasted_ids import against_pasted
from tokviz.analysis.diff.result import Diff
from tokviz.corpus.reading import Progress
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.ids import parse_ids
from tokviz.loading.isolation import run_isolated
from tokviz.loading.loader import with_unique_names
from tokviz.model.tokenization import Tokenization
from tokviz.render import tables
from tokviz.render.blocks import Heading, notes
from tokviz.render.reports import diff as diff_report
from tokviz.render.web import token_view
from tokviz.runtime import workers
from tokviz.ui.session import Session
from tokviz.ui.sidebar import picker
from tokviz.ui.state import actions, other_files
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import State
from tokviz.ui.state.tokenizer_list import FIRST_DEMOS, file_name
from tokviz.ui.widgets import components, controls, corpus_picker, reports, timeline
from tokviz.ui.widgets.common import (
    are_ready,
    inspect_button,
    message,
    result,
    table,
)

_EXAMPLE = ("demo:bpe", "demo:regressed")


def draw(session: Session, _: Opened) -> None:
    names = session.state.compared or _first_pair(session.state)
    if not session.state.compared:
        session.dispatch(lambda state: actions.compare(state, *(state.compared or names)))
    with st.container(horizontal=True, vertical_alignment="bottom", key="controls"):
        _choose(session, names)
        timeline.box(session)
        corpus_picker.draw(session, "diff_corpus")
    with st.container(key="messages-timeline"):
        has_timeline = timeline.draw(session)
    if has_timeline and names == _EXAMPLE:
        return
    with st.container(key="messages"):
        if names == _EXAMPLE:
            st.caption(
                "An example: `demo:regressed` is `demo:bpe` with four slips. "
                "Add your own tokenizers in the sidebar, then choose them here."
            )
        opened = session.open(names)
        picker.explain_failures(session, opened, "regressions")
        if opened.failed or not are_ready(opened):
            return
    old, new = with_unique_names([opened.handles[name] for name in names])
    with st.container(key="results"):
        reports.draw([Heading(f"{old.name} → {new.name}")] if has_timeline else [])
        diff = _compare(session, old, new)
        reports.draw([diff_report.verdict(diff), *notes(diff.notices)] if diff else [])
    titles = ["Causes", "Vocabulary diff", "Ids from another engine"]
    title, tab = controls.tabs("diff_tab", titles)
    with tab:
        if title == "Ids from another engine":
            _pasted(old, new)
        elif title == "Vocabulary diff":
            _vocabulary(old, new)
        elif diff:
            with st.container(key="results-causes"):
                _causes(diff, {name: opened.handles[name] for name in names})


def _first_pair(state: State) -> tuple[str, str]:
    """Return the sidebar's first two, or the last two if they were added to the first demos."""
    chosen = list(state.tokenizers)
    if len(chosen) < 2 or chosen == FIRST_DEMOS:
        return _EXAMPLE
    old, new = chosen[-2:] if chosen[: len(FIRST_DEMOS)] == FIRST_DEMOS else chosen[:2]
    return old, new


def _choose(session: Session, names: tuple[str, ...]) -> None:
    def set_old(state: State, name: str) -> State:
        return actions.compare(state, name, (state.compared or names)[1])

    def set_new(state: State, name: str) -> State:
        return actions.compare(state, (state.compared or names)[0], name)

    tokenizer_list = session.visitor.tokenizer_list
    labels = {name: tokenizer_list.label(name) for name in [*tokenizer_list.labels, *names]}
    controls.choice("Old", "old", labels, names[0], set_old)
    controls.choice("New", "new", labels, names[1], set_new)


def _compare(session: Session, old: TokenizerHandle, new: TokenizerHandle) -> Diff | None:
    picked = corpus_picker.watched(session, "diff_corpus")

    specs = [old.spec, new.spec]
    stamps = other_files.stamps(specs)
    session.watch(lambda: other_files.stamps(specs) != stamps)
    inputs = (old, new, stamps)
    pair = result("other_files", inputs, "Comparing…", lambda _: other_files.renewed(old, new))
    if pair is None:
        return None

    def compare(progress: Progress) -> Diff:
        corpus = replace(picked.corpus, progress=progress) if picked else None
        return diffing.diff(pair[0], pair[1], corpus)

    return result("diff", (pair, picked and picked.key), "Comparing…", compare)


def _causes(diff: Diff, handles: dict[str, TokenizerHandle]) -> None:
    files = [file_name(name, handle) for name, handle in handles.items()]
    for number, cause in enumerate(diff.causes, 1):
        heading, *evidence = diff_report.cause_blocks(number, cause)
        with st.container(border=True):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                reports.draw([heading])
                if cause.inspect_text is not None:
                    names = files if cause.file_only else [*handles]
                    inspect_button(cause.inspect_text, names, f"inspect-{number}", alone=True)
            reports.draw(evidence, f"witness-{number}")
    reports.draw(diff_report.tables(diff))
    reports.offer("diff.html", partial(diff_report.report, diff))


def _vocabulary(old: TokenizerHandle, new: TokenizerHandle) -> None:
    def read(_: object) -> pd.DataFrame:
        job = partial(diffing.vocabularies, old, new)
        return tables.vocabulary_diff(run_isolated(job, [old, new], workers.LOADING_SIZE, True))

    frame = result("vocabulary_diff", (old, new), "Reading the vocabularies…", read)
    if frame is None:
        return
    if frame.empty:
        st.caption("Both have the same pieces, with the same ids.")
        return
    counts = frame["change"].value_counts().to_dict()
    kinds = [kind for kind in counts if kind in controls.value_of("diff_changes", list[str]())]
    with st.container(horizontal=True, vertical_alignment="center"):
        hidden = {"label_visibility": "collapsed"}
        about = "Filter by text or id"
        query = controls.text("Filter", "diff_filter", placeholder=about, **hidden)
        st.pills(
            "Change",
            list(counts),
            selection_mode="multi",
            default=kinds,
            format_func=lambda kind: f"{counts[kind]:,} {kind}",
            label_visibility="collapsed",
            **controls.bound("diff_changes", kinds, controls.setter_of("diff_changes", []), counts),
        )
    shown = tables.filtered(frame[frame["change"].isin(kinds)] if kinds else frame, query)
    with st.container(key="results-vocabulary"):
        table(shown, hide_index=True)
        st.caption(f"{len(shown):,} of {len(frame):,} pieces.")


def _pasted(old: TokenizerHandle, new: TokenizerHandle) -> None:
    text, ids = controls.value_of("engine_text", ""), controls.value_of("engine_ids", "")
    left, right = st.columns(2)
    with left:
        components.text_box("Text", "set_control", "engine_text", text, "The text")
    with right:
        label = "The ids that another engine gave for it"
        example = f"{label}, such as 72 101 108 or [72, 101, 108]"
        components.text_box(label, "set_control", "engine_ids", ids, example)

    def compare(_: object) -> list[tuple[str, list[Tokenization]]]:
        jobs = [(partial(against_pasted, h, text, parse_ids(ids)), h) for h in (old, new)]
        return [run_isolated(job, [handle], len(text), slow=True) for job, handle in jobs]

    with st.container(key="results-pasted"):
        if not ids.strip():
            st.caption("Paste a text and its ids, to see where they depart from each tokenizer's.")
        elif answers := result("pasted", (old, new, text, ids), "Comparing…", compare):
            for side, handle, answer in zip(("old", "new"), (old, new), answers, strict=True):
                sentence, results = answer
                message(f"{handle.name}: {sentence}", "note")
                components.tokens(token_view.pack(results, compact=True), f"pasted-{side}")
