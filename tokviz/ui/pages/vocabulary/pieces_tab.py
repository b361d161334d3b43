"""Search a vocabulary, and open one of its pieces."""

from functools import lru_cache, partial

import pandas as pd
import streamlit as st

from tokviz.analysis.diff.probes.targeted import texts_containing
from tokviz.analysis.explain.explanation import explain
from tokviz.analysis.vocabulary.catalogue import MODES, Query, catalogue, search
from tokviz.analysis.vocabulary.embeddings import nearest_neighbours
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.model.readings import with_reading
from tokviz.render import tables
from tokviz.render.blocks import Heading, Table
from tokviz.render.text.labels import character_name
from tokviz.runtime import workers
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.widgets import controls, reports, weights_picker, why
from tokviz.ui.widgets.common import inspect_button, message, result, result_of

READ_WEIGHTS = "Read the embeddings"

_PAGE = 1000
_MOST_CHARACTERS = 24
_PLACE = ("piece_page", "piece")
"""The controls that a new search resets."""


@lru_cache(maxsize=8)
def read_catalogue(handle: TokenizerHandle) -> pd.DataFrame:
    return run_isolated(partial(catalogue, handle), [handle], workers.LOADING_SIZE, slow=True)


def draw(session: Session, name: str, handle: TokenizerHandle) -> None:
    frame = result_of("catalogue", "Reading the vocabulary…", read_catalogue, handle)
    if frame is None:
        return
    if frame.empty:
        message("This engine shows only ids. Choose its vocabulary under Options.", "note")
        return
    query = _query(frame)
    with st.container(key="results"):
        found = result("search", (handle, query), "Searching…", lambda _: search(frame, query))
        if found is None:
            return
        left, right = st.columns([3, 2], gap="medium")
        with left:
            _table(session, found, len(frame), (handle, query))
        with right:
            is_open = found["id"] == controls.value_of("piece", -1)
            if len(opened := found if len(found) == 1 else found[is_open]):
                _details(name, handle, opened.iloc[0])
            else:
                st.caption("Click a piece to open it.")


def _query(frame: pd.DataFrame) -> Query:
    with st.container(horizontal=True, vertical_alignment="bottom", key="controls"):
        text = controls.text("Search", "search", resets=_PLACE)
        mode = controls.select("As", "search_as", MODES, resets=_PLACE, width=130)
        statuses = _filter("Status", "statuses", frame["status"])
        scripts = _filter("Script", "scripts", frame["script"])
        lengths = _lengths(max(int(frame["length"].max()), 1))
    return Query(text, mode, statuses, scripts, lengths)


def _filter(label: str, control: str, column: "pd.Series[str]") -> list[str]:
    offered = [*column.cat.categories]
    return controls.several(label, control, offered, _PLACE, placeholder="Any", width=180)


def _lengths(longest: int) -> tuple[int, int]:
    match controls.value_of("lengths", list[object]()):
        case [int(low), int(high)] if 0 <= low <= high:
            lengths = min(low, longest), min(high, longest)
        case _:
            lengths = 0, longest
    set_list = controls.setter_of("lengths", [0, longest], _PLACE)
    binding = controls.bound("lengths", lengths, lambda s, pair: set_list(s, [*pair]), longest)
    st.slider("Bytes", 0, longest, lengths, width=160, **binding)
    return lengths


def _table(session: Session, found: pd.DataFrame, total: int, search_inputs: object) -> None:
    pages = max((len(found) - 1) // _PAGE + 1, 1)
    number = min(max(controls.value_of("piece_page", 1), 1), pages)
    rows = found.iloc[(number - 1) * _PAGE : number * _PAGE]
    binding = session.bind("pieces", (search_inputs, number, session.state.entry))

    def open_piece() -> None:
        cells = st.session_state[binding.key]["selection"]["cells"]
        id = int(rows["id"].iloc[cells[0][0]]) if cells else None
        if binding.is_change(id):
            session.dispatch(actions.set_control, "piece", id)

    st.dataframe(
        tables.readable(rows),
        hide_index=True,
        height=520 if len(rows) > 14 else "content",
        key=binding.key,
        on_select=open_piece,
        selection_mode="single-cell",
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"{len(found):,} of {total:,} pieces.")
        if pages > 1:
            setter = controls.setter_of("piece_page", 1)
            paging = controls.bound("piece_page", number, setter, pages)
            st.pagination(pages, default=number, **paging)


def _details(name: str, handle: TokenizerHandle, row: "pd.Series[str]") -> None:
    id, data = int(row["id"]), bytes.fromhex(row["bytes"])
    text = next(iter(texts_containing(data)), "") if data else row["piece"]
    reports.draw([Heading(f"{with_reading(row['piece'], data)}  (id {id}, {row['status']})")])
    job = partial(explain, handle, text, specials=False)
    replay = partial(run_isolated, job, [handle], workers.LOADING_SIZE, True)
    if explanation := result("piece", (handle, text), "Replaying…", lambda _: replay()):
        makers = [reason for reason in explanation.reasons if row["piece"] in reason.pieces]
        if not makers:
            message(explanation.note or "Its text alone gives other pieces.", "note")
        reasons = makers or explanation.reasons
        for number, reason in enumerate(reasons[:2]):
            why.draw_reason(reason, None, str(number))
        if len(reasons) > 2:
            st.caption(f"… and {len(reasons) - 2:,} more. Open it in Inspect to see each.")
    odd = [c for c in dict.fromkeys(text) if not (c.isascii() and c.isalnum())]
    headings = ["character" if text == row["text"] else "as in", "code point", "name"]
    rows = [(c, f"U+{ord(c):04X}", character_name(c)) for c in odd[:_MOST_CHARACTERS]]
    reports.draw([Table("", headings, rows, whole=True)])
    if len(odd) > len(rows):
        st.caption(f"… and {len(odd) - len(rows):,} more characters.")
    inspect_button(text, [name], "piece-inspect")
    if weights := weights_picker.picked(handle, READ_WEIGHTS):
        near = result_of("near", "Comparing…", nearest_neighbours, handle, weights, id)
        if near:
            st.caption("Nearest neighbours among the embeddings")
            st.dataframe(tables.scored_table(near, "similarity"), hide_index=True)
