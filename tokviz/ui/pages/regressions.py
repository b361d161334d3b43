"""The Regressions page: where two tokenizers differ, and why."""

from dataclasses import replace
from functools import partial

import streamlit as st

from tokviz.analysis.diff import diffing
from tokviz.analysis.diff.pasted_ids import against_pasted
from tokviz.analysis.diff.result import Diff
from tokviz.corpus.reading import Progress
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.ids import parse_ids
from tokviz.loading.isolation import run_isolated
from tokviz.loading.loader import with_unique_names
from tokviz.render import tables
from tokviz.render.html import diff as diff_html
from tokviz.render.web import token_view
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError
from tokviz.ui.pages.inspect import page as inspect_page
from tokviz.ui.state import jobs
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.widgets import components, corpus_picker
from tokviz.ui.widgets.common import download, lasting, message, per_session

_EXAMPLE = ["demo:bpe", "demo:regressed"]
_MOST_ROWS = 50_000


def draw(tokenizer_list: TokenizerList, _: dict[str, TokenizerHandle]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom", key="controls"):
        names = _choose(tokenizer_list)
        picked = corpus_picker.pick(tokenizer_list, "diff_corpus")
    if names == _EXAMPLE:
        st.caption(
            "An example: `demo:regressed` is `demo:bpe` with four slips. "
            "Add your own tokenizers in the sidebar, then choose them here."
        )
    try:
        old, new = with_unique_names([tokenizer_list.open(name) for name in names])
    except TokvizError as error:
        message(str(error))
        return

    def compare(progress: Progress) -> Diff:
        return diffing.diff(old, new, replace(picked.corpus, progress=progress) if picked else None)

    result = jobs.kept("diff", (old, new, picked and picked.key), "Comparing…", compare)
    if result is None:
        return
    st.html(diff_html.verdict(result))
    titles = ["Causes", "Vocabulary diff", "Ids from another engine"]
    causes, vocabulary, pasted = st.tabs(titles, key="diff_tab", on_change="rerun")
    if causes.open:
        with causes:
            _causes(result, names)
    if vocabulary.open:
        with vocabulary:
            _vocabulary(old, new)
    if pasted.open:
        with pasted:
            _pasted(old, new)


def _choose(tokenizer_list: TokenizerList) -> list[str]:
    """At first the sidebar's first two, if the user chose those."""
    chosen = st.session_state.chosen
    own = len(chosen) > 1 and (tokenizer_list.launched or chosen != tokenizer_list.first_choice)
    if (
        chosen[: len(tokenizer_list.first_choice)] == tokenizer_list.first_choice
        and not tokenizer_list.launched
    ):
        chosen = chosen[-2:]
    names = []
    for side, default in zip(("Old", "New"), chosen[:2] if own else _EXAMPLE, strict=True):
        per_session(side, partial(str, default))
        names.append(
            st.selectbox(
                side,
                [*tokenizer_list.labels],
                format_func=tokenizer_list.labels.__getitem__,
                **lasting(side),
            )
        )
    st.session_state.compared = names
    return names


def _causes(result: Diff, names: list[str]) -> None:
    for number, cause in enumerate(result.causes, 1):
        with st.container(border=True):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.html(diff_html.heading(number, cause))
                inspect_page.open_button(cause.witness, names, f"inspect-{number}")
            if packed := diff_html.drawn(cause):
                components.tokens(packed, f"witness-{number}")
            st.html(diff_html.evidence(cause))
    if rest := diff_html.unexercised(result) + diff_html.groups(result):
        st.html(rest)
    report = partial(diff_html.report, result)
    download("Download the report", report, "diff.html", "One HTML file that works offline.")


def _vocabulary(old: TokenizerHandle, new: TokenizerHandle) -> None:
    job = partial(
        run_isolated,
        partial(diffing.vocabularies, old, new),
        [old, new],
        workers.LOADING_SIZE,
        True,
    )
    frame = jobs.kept(
        "vocabulary_diff",
        (old, new),
        "Reading the vocabularies…",
        lambda _: tables.vocabulary_diff(job()),
    )
    if frame is None:
        return
    if frame.empty:
        st.caption("Both have the same pieces, with the same ids.")
        return
    counts = frame["change"].value_counts()
    with st.container(horizontal=True, vertical_alignment="center"):
        query = st.text_input(
            "Filter", placeholder="Filter by text or id", live=True, label_visibility="collapsed"
        )
        kinds = st.pills(
            "Change",
            [*counts.index],
            selection_mode="multi",
            format_func=lambda kind: f"{counts[kind]:,} {kind}",
            label_visibility="collapsed",
        )
    shown = tables.filtered(frame[frame["change"].isin(kinds)] if kinds else frame, query)
    st.dataframe(shown.head(_MOST_ROWS), hide_index=True)
    st.caption(f"{min(len(shown), _MOST_ROWS):,} of {len(frame):,} pieces.")


def _pasted(old: TokenizerHandle, new: TokenizerHandle) -> None:
    left, right = st.columns(2)
    text = left.text_area("Text", **lasting("engine_text"))
    ids = right.text_area(
        "The ids that another engine gave for it",
        placeholder="72 101 108 or [72, 101, 108]",
        **lasting("engine_ids"),
    )
    if not ids.strip():
        st.caption("Paste a text and its ids, to see where they depart from each tokenizer's.")
        return
    for side, handle in (("old", old), ("new", new)):
        try:
            job = partial(against_pasted, handle, text, parse_ids(ids))
            sentence, results = run_isolated(job, [handle], len(text), slow=True)
        except TokvizError as error:
            message(str(error))
            return
        message(f"{handle.name}: {sentence}", "note")
        components.tokens(token_view.pack(results, compact=True), f"pasted-{side}")
