"""Search a vocabulary, and open one of its pieces."""

from functools import partial

import pandas as pd
import streamlit as st

from tokviz.analysis.diff.probes.targeted import texts_containing
from tokviz.analysis.explain.explanation import explain
from tokviz.analysis.vocabulary import embeddings
from tokviz.analysis.vocabulary.catalogue import MODES, Query, search
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.render import tables
from tokviz.render.html import fragments
from tokviz.render.text.labels import character_name
from tokviz.runtime import workers
from tokviz.ui.pages.inspect import page as inspect_page
from tokviz.ui.state import jobs
from tokviz.ui.widgets import weights_picker, why
from tokviz.ui.widgets.common import lasting, message

READ_WEIGHTS = "Read the embeddings"

_PAGE = 1000
_MOST_CHARACTERS = 24


def draw(name: str, handle: TokenizerHandle, frame: pd.DataFrame) -> None:
    if frame.empty:
        message("This engine shows only ids. Choose its vocabulary under Options.", "note")
        return
    query = _query(frame)
    found = search(frame, query)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        place = st.empty()
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(f"{len(found):,} of {len(frame):,} pieces.")
            pages, state = (len(found) - 1) // _PAGE + 1, hash(repr((name, query)))
            number = st.pagination(pages, key=f"page-{state}") if pages > 1 else 1
        rows = found.iloc[(number - 1) * _PAGE : number * _PAGE]
        clicked = place.dataframe(
            tables.readable(rows),
            hide_index=True,
            height=520 if len(rows) > 14 else "content",
            key=f"pieces-{state}-{number}",
            on_select="rerun",
            selection_mode="single-cell",
        )
    with right:
        cells = clicked["selection"]["cells"]
        if cells or len(rows) == 1:
            _details(name, handle, rows.iloc[cells[0][0] if cells else 0])
        else:
            st.caption("Click a piece to open it.")


def _query(frame: pd.DataFrame) -> Query:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text = st.text_input("Search", live=True, **lasting("search"))
        mode = st.selectbox("As", MODES, width=130, **lasting("search_as"))
        statuses, scripts = (
            st.multiselect(name, frame[name.lower()].cat.categories, placeholder="Any", width=180)
            for name in ("Status", "Script")
        )
        longest = max(int(frame["length"].max()), 1)
        lengths = st.slider("Bytes", 0, longest, (0, longest), width=160)
    return Query(text, mode, statuses, scripts, lengths)


def _details(name: str, handle: TokenizerHandle, row: "pd.Series[str]") -> None:
    id, data = int(row["id"]), bytes.fromhex(row["bytes"])
    text = next(iter(texts_containing(data)), "") if data else row["piece"]
    st.html(fragments.title(f"{row['piece']}  (id {id}, {row['status']})"))
    job = partial(explain, handle, text, specials=False)
    explanation = run_isolated(job, [handle], workers.LOADING_SIZE)
    makers = [reason for reason in explanation.reasons if row["piece"] in reason.pieces]
    if not makers:
        message(explanation.note or "Its text alone gives other pieces.", "note")
    for number, reason in enumerate((makers or explanation.reasons)[:2]):
        why.draw_reason(reason, key=str(number))
    odd = [c for c in dict.fromkeys(text) if not (c.isascii() and c.isalnum())][:_MOST_CHARACTERS]
    headings = ["character" if text == row["text"] else "as in", "code point", "name"]
    if names := fragments.table(headings, [(c, f"U+{ord(c):04X}", character_name(c)) for c in odd]):
        st.html(names)
    inspect_page.open_button(text, [name], "piece-inspect")
    if weights := weights_picker.picked(handle, READ_WEIGHTS):
        inputs = handle, weights, id
        near = jobs.kept(
            "near", inputs, "Comparing…", lambda _: embeddings.nearest_neighbours(*inputs)
        )
        st.caption("Nearest neighbours among the embeddings")
        st.dataframe(tables.scored_table(near or [], "similarity"), hide_index=True)
