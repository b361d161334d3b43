"""The Languages page: what each language pays in each tokenizer."""

from dataclasses import replace
from functools import partial

import streamlit as st

from tokviz.analysis.stats.result import CELL_METRICS, PERCENTILES, Stats
from tokviz.analysis.stats.stats import stats
from tokviz.corpus.reading import Progress
from tokviz.loading.handle import TokenizerHandle
from tokviz.render.blocks import Heading
from tokviz.render.charts import stats as stats_charts
from tokviz.render.csv_output import stats_csv
from tokviz.render.json_output import to_json
from tokviz.render.reports import stats as stats_report
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import listing
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.corpora import SAMPLES
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.widgets import controls, corpus_picker, reports
from tokviz.ui.widgets.common import are_ready, download, message, result


def draw(session: Session, opened: Opened) -> None:
    row = st.container(horizontal=True, vertical_alignment="bottom", key="controls")
    with row:
        corpus_picker.draw(session, "stats_corpus", SAMPLES)
    with st.container(key="results"):
        measured = _measure(session, opened) if are_ready(opened) else None
        if measured is None:
            return
        with row:
            metric = _metric(measured)
        reports.draw(stats_report.summary(measured))
        with st.container(key="messages"):
            _reference(measured, row)
            _notices(session, measured, opened.handles)
        _heat_map(session, measured, metric, opened.handles)
        if metric in PERCENTILES:
            reports.draw([stats_report.lengths(measured)])
        reports.draw([stats_report.by_tokenizer(measured)])
        _charts(measured)
        _ratios(measured)
        with st.container(horizontal=True):
            download("CSV", "stats.csv", "Every metric.", partial(stats_csv, measured))
            download("JSON", "stats.json", "Every metric.", lambda: to_json(measured.to_dict()))
            reports.offer("stats.html", partial(stats_report.report, measured), "Report")


def _measure(session: Session, opened: Opened) -> Stats | None:
    picked = corpus_picker.watched(session, "stats_corpus", SAMPLES)
    assert picked
    handles, reference = list(opened.handles.values()), session.state.controls.get("reference")

    def measure(progress: Progress) -> Stats:
        corpus = partial(replace, picked.corpus, progress=progress)
        try:
            return stats(handles, corpus(), reference)
        except TokvizError:
            if reference is None:
                raise
        return stats(handles, corpus(), None)  # The reference may be a group of another corpus.

    return result("stats", (handles, picked.key, reference), "Counting…", measure)


def _metric(measured: Stats) -> str:
    keys = [key for key in CELL_METRICS if key != "premium" or measured.reference]
    titles = {key: CELL_METRICS[key].title for key in keys}
    return controls.select(
        "Metric", "metric", titles, stats_report.default_metric(measured), width=210
    )


def _reference(measured: Stats, row: "st.delta_generator.DeltaGenerator") -> None:
    wanted = controls.value_of("reference", measured.reference)
    if measured.reference:
        labels = stats_report.labelled_groups(measured)
        with row:
            setter = controls.setter_of("reference")
            controls.choice("Reference", "reference", labels, measured.reference, setter, width=220)
    if wanted != measured.reference:
        message(f"{wanted} cannot be the reference of this corpus.", "note")


def _notices(session: Session, measured: Stats, handles: dict[str, TokenizerHandle]) -> None:
    reports.notices(measured.notices, *handles.values())
    uploads = {handle.name: session.visitor.uploads.find(name) for name, handle in handles.items()}
    if made_here := [title for title, upload in uploads.items() if upload and upload.title]:
        learners = listing(made_here, 6)
        message(
            f"If pieces of {learners} were learned from this corpus, the figures flatter.", "note"
        )


def _heat_map(
    session: Session, measured: Stats, metric: str, handles: dict[str, TokenizerHandle]
) -> None:
    binding = session.bind("heat", session.state.entry)

    def open_cell() -> None:
        cells = st.session_state[binding.key]["selection"].get(stats_charts.SELECTION)
        if binding.is_change(cells) and cells:
            cell = cells[0]
            texts = measured.costliest.get((cell["tokenizer"], cell["group"]), [])
            names = sorted(handles, key=lambda name: handles[name].name != cell["tokenizer"])
            session.dispatch(actions.inspect, "\n".join(texts), names)

    grid = stats_report.by_group(measured, metric)
    click = "Click a cell to inspect its costliest sentences."
    about = " ".join([grid.about, *stats_report.lossy_legend(measured), click])
    reports.draw([Heading(grid.title, about)])
    st.altair_chart(
        stats_charts.heat_map(measured, metric),
        height=80 + 26 * len(grid.rows),
        key=binding.key,
        on_select=open_cell,
        alt=f"{grid.title}, by tokenizer and group",
    )


def _charts(measured: Stats) -> None:
    left, right = st.columns(2, gap="large")
    if measured.reference:
        height = 270 + 20 * len(measured.rows) // len(measured.tokenizers)
        left.altair_chart(stats_charts.premiums(measured), height=height, alt="Premiums by group")
    place = right if measured.reference else left
    chart = stats_charts.frequencies(measured)
    place.altair_chart(chart, height=420, alt="Token frequency by rank")


def _ratios(measured: Stats) -> None:
    reports.draw([stats_report.by_condition(measured)])
    names = stats_report.tokenizer_names(measured)
    if len(names) > 1:
        below = controls.select("Compare the others with", "ratios_to", names, width=320)
        pairs = [(name, below) for name in names if name != below]
        reports.draw([stats_report.ratios(measured, pairs)])
