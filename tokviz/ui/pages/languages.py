"""The Languages page: what each language pays in each tokenizer."""

from dataclasses import replace
from functools import partial

import streamlit as st

from tokviz.analysis.stats.result import CELL_METRICS, Stats
from tokviz.analysis.stats.stats import stats
from tokviz.corpus.reading import Progress
from tokviz.loading.handle import TokenizerHandle
from tokviz.render.charts import stats as stats_charts
from tokviz.render.csv_output import stats_csv
from tokviz.render.html import fragments
from tokviz.render.html import stats as stats_html
from tokviz.render.json_output import to_json
from tokviz.render.text import stats as tables
from tokviz.ui.pages.inspect import page as inspect_page
from tokviz.ui.state import jobs
from tokviz.ui.state.corpora import SAMPLES
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.widgets import corpus_picker
from tokviz.ui.widgets.common import download, lasting


def draw(tokenizer_list: TokenizerList, handles: dict[str, TokenizerHandle]) -> None:
    controls = st.container(horizontal=True, vertical_alignment="bottom", key="controls")
    with controls:
        picked = corpus_picker.pick(tokenizer_list, "stats_corpus", SAMPLES)
    if not handles or not picked:
        st.info("Choose a corpus above." if handles else "Choose a tokenizer in the sidebar.")
        return
    own, reference = [*handles.values()], st.session_state.get("reference")

    def measure(progress: Progress) -> Stats:
        return stats(own, replace(picked.corpus, progress=progress), reference)

    result = jobs.kept("stats", (own, picked.key, reference), "Counting…", measure)
    if result is None and reference:  # It may be a group of another corpus.
        st.session_state.reference = None
        st.rerun()
    if result is None:
        return
    with controls:
        metric = _metric(result)
        if result.reference:
            groups = [*dict.fromkeys(row["group"] for row in result.rows)]
            st.selectbox(
                "Reference",
                groups,
                None,
                placeholder=result.reference,
                width=160,
                **lasting("reference"),
            )
    on_cards = {f"{handle.name}: {notice}" for handle in own for notice in handle.info.notices}
    if notices := [notice for notice in result.notices if notice not in on_cards]:
        st.html(fragments.notices(notices))
    _heat_map(result, metric, handles)
    st.html(stats_html.grid_html(tables.by_tokenizer(result)))
    _charts(result)
    _ratios(result)
    with st.container(horizontal=True):
        download("CSV", partial(stats_csv, result), "stats.csv", "Every metric.")
        download("JSON", lambda: to_json(result.to_dict()), "stats.json", "As from --json.")
        download("Report", partial(stats_html.report, result), "stats.html", "Works offline.")


def _metric(result: Stats) -> str:
    keys = [key for key in CELL_METRICS if key != "premium" or result.reference]
    if st.session_state.get("metric") not in keys:
        st.session_state.metric = tables.default_metric(result)
    return st.selectbox(
        "Metric",
        keys,
        format_func=lambda key: CELL_METRICS[key].title,
        width=210,
        **lasting("metric"),
    )


def _heat_map(result: Stats, metric: str, handles: dict[str, TokenizerHandle]) -> None:
    def open_cell() -> None:
        for cell in st.session_state.heat["selection"].get(stats_charts.SELECTION, [])[:1]:
            texts = result.costliest.get((cell["tokenizer"], cell["group"]), [])
            names = sorted(handles, key=lambda name: handles[name].name != cell["tokenizer"])
            inspect_page.show("\n".join(texts), names)

    grid = tables.by_group(result, metric)
    about = f"{grid.about} Click a cell to inspect its costliest sentences. {tables.MARKS}"
    st.html(stats_html.heading(grid.title, about))
    chart, height = stats_charts.heat_map(result, metric), 40 + 26 * len(grid.rows)
    st.altair_chart(
        chart,
        height=height,
        key="heat",
        on_select=open_cell,
        alt=f"{grid.title}, by tokenizer and group",
    )


def _charts(result: Stats) -> None:
    left, right = st.columns(2, gap="large")
    if result.reference:
        height = 270 + 20 * len(result.rows) // len(result.tokenizers)
        left.altair_chart(stats_charts.premiums(result), height=height, alt="Premiums by group")
    place = right if result.reference else left
    place.altair_chart(stats_charts.frequencies(result), height=420, alt="Token frequency by rank")


def _ratios(result: Stats) -> None:
    if conditions := stats_html.grid_html(tables.by_condition(result)):
        st.html(conditions)
    names = tables.arranged(result)
    if len(names) > 1:
        below = st.selectbox("Compare the others with", names, width=320)
        pairs = [(name, below) for name in names if name != below]
        st.html(stats_html.grid_html(tables.ratios(result, pairs)))
