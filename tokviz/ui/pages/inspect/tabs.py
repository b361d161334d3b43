"""Below the token view: counts, the token table, ids, and the way back from ids to text.

pandas and Altair take longer to import than the page to paint, so each tab imports its own.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal

import streamlit as st

from tokviz.analysis.explain.surprisal import surprisal
from tokviz.loading.ids import parse_ids
from tokviz.loading.isolation import run_isolated
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.tokenization import Tokenization
from tokviz.render.web import token_view
from tokviz.ui.session import Session
from tokviz.ui.state import tokenizing
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.tokenizing import Request, Tokens
from tokviz.ui.widgets import components, controls, weights_picker
from tokviz.ui.widgets.common import download, message, result, retry_button, table, working

_MOST_IDS = 20_000
"""The browser slows down past this. The download holds all."""


def draw(session: Session, opened: Opened) -> Tokens | None:
    """Draw the chosen tab, and return the tokens of the whole text if they are ready."""
    fills: dict[str, Callable[[Tokens], None] | None] = {
        "Counts": _counts,
        "Token table": _table,
        "Copy ids": _ids,
        "Decode ids": None,
        "YAML fields": _fields,
        "Surprisal": partial(_surprisal, opened),
    }
    title, tab = controls.tabs("inspect_tab", list(fills))
    with tab:
        if (fill := fills[title]) is None:
            _decode(opened)
        if (tokens := _tokens(session, opened)) and tokens.results and fill:
            fill(tokens)
    return tokens


def _tokens(session: Session, opened: Opened) -> Tokens | None:
    """Return the tokens of the whole text, if the job that `updates` starts for them is done."""
    request = Request.of(session.state, opened)

    def is_done() -> bool:
        job = session.tab.results.find(tokenizing.SLOT, request)
        return job is not None and job.done()

    job = session.tab.results.wait_for(tokenizing.SLOT, request, session.patience)
    if job and session.wait_briefly([job]) and not job.was_stopped:
        tokens: Tokens = job.result()
        if tokens.is_worth_retrying:
            retry_button("tokens")
        return tokens
    session.redraw_when(is_done)
    working("Tokenizing the whole text…")
    return None


def _one_of(names: dict[str, str]) -> str:
    return controls.select("Tokenizer", "tab_of", names, label_visibility="collapsed", width=260)


def _one_result(tokens: Tokens) -> tuple[str, Tokenization]:
    name = _one_of({name: result.name for name, result in tokens.results.items()})
    return name, tokens.results[name]


def _counts(tokens: Tokens) -> None:
    results = list(tokens.results.values())
    if not any(len(result.spans) for result in results):
        st.caption("No tokens yet. Type above, or load a sample text.")
        return
    from tokviz.render.charts import tokenizers as charts

    frame, height = charts.counts_frame(results), 100 + 34 * len(results)
    st.vega_lite_chart(frame, charts.counts_chart(), height=height, alt="Tokens per tokenizer")


def _table(tokens: Tokens) -> None:
    from tokviz.render import tables

    with st.container(horizontal=True):
        _, tokenization = _one_result(tokens)
        download("Download CSV", "tokens.csv", "Every token of every chosen tokenizer.")
    table(tables.token_table(tokenization))


def _ids(tokens: Tokens) -> None:
    with st.container(horizontal=True):
        _, tokenization = _one_result(tokens)
        download("Download ids", "ids.json", "As a JSON list.")
    count = len(tokenization.spans)
    if count > _MOST_IDS:
        st.caption(f"{count:,} ids are too many to list here. Download them.")
    else:
        height: int | Literal["content"] = 240 if count > 200 else "content"
        st.code(str(tokenization.ids), language=None, wrap_lines=True, height=height)


def _decode(opened: Opened) -> None:
    handles = opened.handles
    with st.container(horizontal=True):
        handle = handles[_one_of({name: handle.name for name, handle in handles.items()})]
        pasted = controls.text(
            "Ids",
            "pasted_ids",
            placeholder="Paste ids, such as 72 101 108 or [72, 101, 108]",
            label_visibility="collapsed",
        )

    def decode(_: object) -> Tokenization:
        job = partial(Tokenizer(handle).inspect_ids, parse_ids(pasted))
        return run_isolated(job, [handle], len(pasted))

    if pasted.strip() and (decoded := result("decoded", (handle, pasted), "Decoding…", decode)):
        components.tokens(token_view.pack([decoded], decoding=True), "decoded_view")
        for notice in decoded.notices[len(handle.info.notices) :]:
            message(notice, "note")


def _fields(tokens: Tokens) -> None:
    from tokviz.render import tables

    if not tokens.fields:
        st.caption(
            "Switch on **Read as YAML**, with a tokenizer such as `demo:yaml`, to see which values "
            "the long-value rule cuts or replaces."
        )
        return
    fields = tokens.fields[_one_of({name: tokens.results[name].name for name in tokens.fields})]
    outcomes = [field.outcome for field in fields]
    st.caption(
        f"Of {len(fields):,} keys and values, {outcomes.count('cut'):,} cut and "
        f"{outcomes.count('replaced'):,} replaced. Those come first."
    )
    st.dataframe(tables.field_table(fields), hide_index=True)


def _surprisal(opened: Opened, tokens: Tokens) -> None:
    name, tokenization = _one_result(tokens)
    handle = opened.handles[name]
    st.caption("Colours each token by how much it surprises a causal language model.")
    if (weights := weights_picker.pick(handle, "Score the text", whole=True)) is None:
        return
    inputs = handle, weights, tokenization.text, tokenization.ids
    score = partial(surprisal, handle, weights.path, tokenization)
    if scores := result("surprisal", inputs, "Running the model…", lambda _: score()):
        about = "Total surprisal over the text's bytes. It compares across tokenizers."
        st.metric("Bits per byte", f"{scores.bits_per_byte or 0:.3f}", help=about)
        components.tokens(token_view.pack_surprisal(tokenization, scores), "surprisal_view")
