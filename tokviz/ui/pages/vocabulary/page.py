"""The Vocabulary page: search the pieces, compare vocabularies, and audit embeddings."""

from functools import partial

import pandas as pd
import streamlit as st

from tokviz.analysis.vocabulary import catalogue
from tokviz.analysis.vocabulary.embeddings import NO_REFERENCE, read_embeddings
from tokviz.loading.handle import TokenizerHandle
from tokviz.render import tables
from tokviz.render.blocks import Table
from tokviz.render.charts import tokenizers as charts
from tokviz.ui.pages.vocabulary import pieces_tab
from tokviz.ui.session import Session
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.widgets import controls, reports, weights_picker
from tokviz.ui.widgets.common import are_ready, message, result


def draw(session: Session, opened: Opened) -> None:
    with st.container(key="messages"):
        if not are_ready(opened):
            return
    title, tab = controls.tabs(
        "vocabulary_tab", ["Pieces", "Scripts, lengths and overlap", "Embeddings"]
    )
    with tab:
        if title == "Pieces":
            pieces_tab.draw(session, opened)
        elif title == "Embeddings":
            _embeddings(controls.one_tokenizer(opened)[1])
        else:
            with st.container(key="results"):
                _together(list(opened.handles.values()))


def _together(handles: list[TokenizerHandle]) -> None:
    def count(_: object) -> list[pd.DataFrame]:
        frames = {handle.name: pieces_tab.read_catalogue(handle) for handle in handles}
        counters = catalogue.script_shares, catalogue.length_shares, catalogue.overlaps
        return [counter(frames) for counter in counters]

    counts = result("vocabularies", handles, "Reading the vocabularies…", count)
    if counts is None:
        return
    scripts, lengths, overlaps = counts
    left, right = st.columns(2, gap="large")
    height = min(260 + 90 * len(handles), 640)
    alt = "Share of each vocabulary by"
    left.altair_chart(charts.script_chart(scripts), height=height, alt=f"{alt} script")
    right.altair_chart(charts.length_chart(lengths), height=height, alt=f"{alt} piece length")
    if len(handles) > 1:
        rows = [
            [str(name), *map("{:.1%} ({:,})".format, shared["share"], shared["pieces"])]
            for name, shared in overlaps.groupby("tokenizer", sort=False)
        ]
        headings = ["share of the pieces of", *(f"also in {handle.name}" for handle in handles)]
        reports.draw([Table("Overlap by bytes", headings, rows)])


def _embeddings(handle: TokenizerHandle) -> None:
    st.caption(
        "With a model's weights, this checks the number of rows and lists tokens that may be "
        "under-trained. An opened piece then also shows its nearest neighbours."
    )
    if (weights := weights_picker.pick(handle, pieces_tab.READ_WEIGHTS)) is None:
        return
    read = partial(read_embeddings, handle, weights.path)
    audit = result("audit", (handle, weights), "Reading the embeddings…", lambda _: read())
    if audit is None:
        return
    tie = "tied" if audit.tied else "untied"
    rows = f"{audit.matrix} ({tie}) has {audit.rows:,} rows, and the tokenizer {audit.ids:,} ids."
    message(rows, "error" if audit.rows < audit.ids else "note")
    if audit.indicator is None:
        message(NO_REFERENCE, "note")
        return
    st.caption(
        f"Candidates for under-trained tokens: the lowest 2% by {audit.indicator}, whose median is "
        f"{audit.median:.3f}. The indicators are from Land and Bartolo, *Fishing for Magikarp*."
    )
    st.dataframe(tables.scored_table(audit.candidates, "indicator"), hide_index=True)
