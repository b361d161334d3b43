"""The Vocabulary page: search the pieces, compare vocabularies, and audit one."""

from functools import partial

import pandas as pd
import streamlit as st

from tokviz.analysis.lint.linting import lint
from tokviz.analysis.vocabulary import catalogue, embeddings
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.render import tables
from tokviz.render.charts import tokenizers as charts
from tokviz.render.html import app as app_html
from tokviz.render.html import fragments
from tokviz.render.html import lint as lint_html
from tokviz.render.text.lint import tally
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError
from tokviz.ui.pages.inspect import page as inspect_page
from tokviz.ui.pages.vocabulary import pieces_tab
from tokviz.ui.state import jobs
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.widgets import weights_picker
from tokviz.ui.widgets.common import lasting, message


def draw(_: TokenizerList, handles: dict[str, TokenizerHandle]) -> None:
    if not handles:
        st.info("Choose a tokenizer in the sidebar to see its vocabulary.")
        return
    titles = ["Pieces", "Scripts, lengths and overlap", "Lint", "Embeddings"]
    pieces, together, faults, weights = st.tabs(titles, key="vocabulary_tab", on_change="rerun")
    try:
        if together.open:
            with together:
                _together({handle.name: _catalogue(handle) for handle in handles.values()})
        for tab, fill in ((pieces, _pieces), (faults, _lint), (weights, _embeddings)):
            if tab.open:
                with tab:
                    name = _one_of(handles)
                    fill(name, handles[name])
    except TokvizError as error:
        message(str(error))


def _one_of(handles: dict[str, TokenizerHandle]) -> str:
    return st.selectbox(
        "Tokenizer",
        [*handles],
        format_func=lambda name: handles[name].name,
        label_visibility="collapsed",
        width=320,
        **lasting("vocabulary_of"),
    )


def _catalogue(handle: TokenizerHandle) -> pd.DataFrame:
    return _cached(repr((handle.spec, handle.file_stamps)), handle)


@st.cache_resource(max_entries=8, show_spinner="Reading the vocabulary…")
def _cached(key: str, _handle: TokenizerHandle) -> pd.DataFrame:
    job = partial(catalogue.catalogue, _handle)
    return run_isolated(job, [_handle], workers.LOADING_SIZE, slow=True)


def _pieces(name: str, handle: TokenizerHandle) -> None:
    pieces_tab.draw(name, handle, _catalogue(handle))


def _together(frames: dict[str, pd.DataFrame]) -> None:
    left, right = st.columns(2, gap="large")
    height = min(260 + 90 * len(frames), 640)
    scripts = charts.script_chart(catalogue.script_shares(frames))
    left.altair_chart(scripts, height=height, alt="Share of each vocabulary by script")
    lengths = charts.length_chart(catalogue.length_shares(frames))
    right.altair_chart(lengths, height=height, alt="Share of each vocabulary by piece length")
    if len(frames) > 1:
        shared = catalogue.overlaps(frames).groupby("tokenizer", sort=False)
        rows = [
            [
                str(name),
                *(f"{s:.1%} ({n:,})" for n, s in zip(own["pieces"], own["share"], strict=True)),
            ]
            for name, own in shared
        ]
        grid = fragments.table(
            ["share of the pieces of", *(f"also in {name}" for name in frames)], rows
        )
        st.html(fragments.titled("Overlap by bytes", grid))


def _lint(name: str, handle: TokenizerHandle) -> None:
    result = jobs.kept("lint", handle, "Checking…", lambda _: lint(handle))
    if result is None:
        return
    st.html(app_html.bold(tally(result)))
    for number, finding in enumerate(result.findings):
        with st.container(border=True, horizontal=True, wrap=False):
            st.html(lint_html.finding_html(finding))
            if finding.example:
                inspect_page.open_button(finding.example, [name], f"finding-{number}")


def _embeddings(name: str, handle: TokenizerHandle) -> None:
    if (weights := weights_picker.pick(handle, pieces_tab.READ_WEIGHTS)) is None:
        st.caption(
            "With a model's weights, this checks the number of rows and lists tokens that may be "
            "under-trained. An opened piece then also shows its nearest neighbours."
        )
        return
    inputs = handle, weights
    audit = jobs.kept(
        "audit", inputs, "Reading the embeddings…", lambda _: embeddings.read_embeddings(*inputs)
    )
    if audit is None:
        return
    tie = "tied" if audit.tied else "untied"
    rows = f"{audit.matrix} ({tie}) has {audit.rows:,} rows, and the tokenizer {audit.ids:,} ids."
    message(rows, "error" if audit.rows < audit.ids else "note")
    st.caption(
        f"Candidates for under-trained tokens: the lowest 2% by {audit.indicator}, whose median is "
        f"{audit.median:.3f}. After Land and Bartolo, *Fishing for Magikarp*."
    )
    st.dataframe(tables.scored_table(audit.candidates, "indicator"), hide_index=True)
