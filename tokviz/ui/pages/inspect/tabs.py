"""Below the token view: counts, the token table, ids, and the way back from ids to text.

pandas and Altair take longer to import than the page to paint, so each tab imports its own.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import streamlit as st

from tokviz.analysis.explain.surprisal import surprisal
from tokviz.loading.chosen import ChosenTokenizer
from tokviz.loading.ids import parse_ids
from tokviz.loading.isolation import run_isolated
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.tokenization import Tokenization
from tokviz.render.web import token_view
from tokviz.runtime.errors import TokvizError
from tokviz.ui.state import jobs
from tokviz.ui.state.tokenizing import Analysis
from tokviz.ui.widgets import components, weights_picker
from tokviz.ui.widgets.common import download, message

# The browser slows down past these. The downloads hold everything.
_MOST_ROWS = 50_000
_MOST_IDS = 20_000


def draw(analysis: Analysis | None, choices: Sequence[ChosenTokenizer]) -> None:
    """`analysis` is None while a long text is being tokenized."""
    if not choices:
        return
    titles = ["Counts", "Token table", "Copy ids", "Decode ids", "YAML fields", "Surprisal"]
    counts, tokens, ids, decode, fields, bits = st.tabs(titles, key="tab", on_change="rerun")
    with decode:
        _decode(choices)
    fills: list[Callable[[Analysis], None]] = [_counts, _tokens, _ids, _fields]
    fills.append(partial(_surprisal, choices))
    for tab, fill in zip((counts, tokens, ids, fields, bits), fills, strict=True):
        if not tab.open:
            continue
        with tab:
            if analysis is None:
                st.caption("Tokenizing the whole text…")
            elif analysis.results:
                fill(analysis)


def _one_of(names: list[str], key: str) -> str:
    return st.selectbox("Tokenizer", names, key=key, label_visibility="collapsed", width=260)


def _one_result(analysis: Analysis, key: str) -> Tokenization:
    by_name = {result.name: result for result in analysis.results}
    return by_name[_one_of(list(by_name), key)]


def _counts(analysis: Analysis) -> None:
    if not st.session_state.get("painted"):  # The chart's scripts would hold the tokens up too.
        return
    if not any(len(result.spans) for result in analysis.results):
        st.caption("No tokens yet. Type above, or load a sample text.")
        return
    from tokviz.render.charts import tokenizers as charts

    height = 100 + 34 * len(analysis.results)
    frame = charts.counts_frame(analysis.results)
    st.vega_lite_chart(frame, charts.counts_chart(), height=height, alt="Tokens per tokenizer")


def _tokens(analysis: Analysis) -> None:
    from tokviz.render import tables

    with st.container(horizontal=True):
        result = _one_result(analysis, "table_of")
        csv = partial(tables.token_csv, analysis.results)
        download("Download CSV", csv, "tokens.csv", "Every token of every chosen tokenizer.")
    st.dataframe(tables.token_table(result).head(_MOST_ROWS))
    if len(result.spans) > _MOST_ROWS:
        st.caption(f"The first {_MOST_ROWS:,} tokens. The CSV has all.")


def _ids(analysis: Analysis) -> None:
    with st.container(horizontal=True):
        result = _one_result(analysis, "ids_of")
        download("Download ids", lambda: str(result.ids), "ids.json", "As a JSON list.")
    if len(result.spans) > _MOST_IDS:
        st.caption(f"{len(result.spans):,} ids are too many to list here. Download them.")
    else:
        height: int | Literal["content"] = 240 if len(result.spans) > 200 else "content"
        st.code(str(result.ids), language=None, wrap_lines=True, height=height)


def _decode(choices: Sequence[ChosenTokenizer]) -> None:
    handles = {choice.handle.name: choice.handle for choice in choices}
    with st.container(horizontal=True):
        handle = handles[_one_of(list(handles), "decoder")]
        pasted = st.text_input(
            "Ids",
            key="pasted_ids",
            live=True,
            placeholder="Paste ids, such as 72 101 108 or [72, 101, 108]",
            label_visibility="collapsed",
        )
    if not pasted.strip() or st.session_state.tab != "Decode ids":
        return
    try:
        job = partial(Tokenizer(handle).inspect_ids, parse_ids(pasted))
        result = run_isolated(job, [handle], len(pasted))
    except TokvizError as error:
        message(str(error))
        return
    components.tokens(token_view.pack([result], decoding=True), "decoded_view")
    for notice in result.notices[len(handle.info.notices) :]:
        message(notice, "note")


def _fields(analysis: Analysis) -> None:
    from tokviz.render import tables

    if not analysis.fields:
        st.caption(
            "Switch on **Read as YAML**, with a tokenizer such as `demo:yaml`, to see which values "
            "the long-value rule cuts or replaces."
        )
        return
    fields = analysis.fields[_one_of(list(analysis.fields), "fields_of")]
    outcomes = [field.outcome for field in fields]
    st.caption(
        f"Of {len(fields):,} keys and values, {outcomes.count('cut'):,} cut and "
        f"{outcomes.count('replaced'):,} replaced. Those come first."
    )
    st.dataframe(tables.field_table(fields), hide_index=True)


def _surprisal(choices: Sequence[ChosenTokenizer], analysis: Analysis) -> None:
    result = _one_result(analysis, "surprisal_of")
    handle = next(choice.handle for choice in choices if choice.handle.name == result.name)
    if (weights := weights_picker.pick(handle, "Score the text")) is None:
        st.caption("Colours each token by how much it surprises a causal language model.")
        return
    inputs = handle, weights, result.text, result.ids
    scores = jobs.kept(
        "surprisal", inputs, "Running the model…", lambda _: surprisal(handle, weights, result)
    )
    if scores:
        about = "Total surprisal over the text's bytes. It compares across tokenizers."
        st.metric("Bits per byte", f"{scores.bits_per_byte or 0:.3f}", help=about)
        components.tokens(token_view.pack_surprisal(result, scores), "surprisal_view")
