"""Search a vocabulary, and open one of its pieces."""

from functools import lru_cache, partial

import pandas as pd
import streamlit as st

from tokviz.analysis.diff.probes.surfaces import texts_containing
from tokviz.analysis.explain.piece import explain_piece
from tokviz.analysis.vocabulary.catalogue import COLUMNS, MODES, Query, catalogue, in_order, search
from tokviz.analysis.vocabulary.embeddings import nearest_neighbours
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.model.readings import with_reading
from tokviz.render import tables
from tokviz.render.blocks import Heading, Paragraph, Table
from tokviz.render.text.labels import character_name, show_spaces
from tokviz.runtime import workers
from tokviz.ui.session import Session
from tokviz.ui.state import actions
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import State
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


def draw(session: Session, opened: Opened) -> None:
    with (toolbar := st.container(horizontal=True, vertical_alignment="bottom", key="controls")):
        name, handle = controls.one_tokenizer(opened)
    frame = result_of("catalogue", "Reading the vocabulary…", read_catalogue, handle)
    if frame is None:
        return
    if frame.empty:
        message("This engine shows only ids. Choose its vocabulary under Options.", "note")
        return
    with toolbar:
        query, order = _query(frame), _order(session.state)
    inputs = handle, query, order
    with st.container(key="results"):
        found = result(
            "search", inputs, "Searching…", lambda _: in_order(search(frame, query), *order)
        )
        if found is None:
            return
        left, right = st.container(key="beside").columns([3, 2], gap="medium")
        with left:
            _table(session, found, len(frame), inputs)
        with right:
            is_open = found["id"] == controls.value_of("piece", -1)
            if len(rows := found if len(found) == 1 else found[is_open]):
                _details(name, handle, rows.iloc[0])
            else:
                st.caption("Click a piece to open it, or a heading to sort by it.")


def _query(frame: pd.DataFrame) -> Query:
    text = controls.text("Search", "search", resets=_PLACE)
    mode = controls.select("As", "search_as", MODES, resets=_PLACE, width=130)
    statuses = _filter("Status", "statuses", frame["status"])
    scripts = _filter("Script", "scripts", frame["script"])
    return Query(text, mode, statuses, scripts, _lengths(max(int(frame["length"].max()), 1)))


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


def _order(state: State) -> tuple[str, bool]:
    """Return the column that the pieces are sorted by, and whether from the highest down."""
    column = state.controls.get("piece_order")
    return column if column in COLUMNS else "id", state.controls.get("piece_descending", False)


def _sort_by(state: State, column: str) -> State:
    """Sort by a column, or the other way round if the pieces are sorted by it."""
    descending = _order(state) == (column, False)
    state = controls.setter_of("piece_order", "id", ["piece_page"])(state, column)
    return actions.set_control(state, "piece_descending", descending or None)


def _table(session: Session, found: pd.DataFrame, total: int, search_inputs: object) -> None:
    pages = max((len(found) - 1) // _PAGE + 1, 1)
    number = min(max(controls.value_of("piece_page", 1), 1), pages)
    rows = found.iloc[(number - 1) * _PAGE : number * _PAGE]
    binding = session.bind("pieces", (search_inputs, number, session.state.entry))

    def select() -> None:
        selection = st.session_state[binding.key]["selection"]
        columns, cells = selection["columns"], selection["cells"]
        id = int(rows["id"].iloc[cells[0][0]]) if cells else None
        if not binding.is_change(columns or id):
            return
        if columns:
            session.dispatch(_sort_by, columns[0])
        else:
            session.dispatch(actions.set_control, "piece", id)

    column, descending = _order(session.state)
    # A table whose columns can be selected does not sort by itself, which would sort only `rows`.
    st.dataframe(
        tables.readable(rows),
        hide_index=True,
        height=520 if len(rows) > 14 else "content",
        column_order=COLUMNS,
        column_config={column: f"{column} {'↓' if descending else '↑'}"},
        key=binding.key,
        on_select=select,
        selection_mode=["single-cell", "single-column"],
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"{len(found):,} of {total:,} pieces.", width="content")
        if pages > 1:
            setter = controls.setter_of("piece_page", 1)
            paging = controls.bound("piece_page", number, setter, pages)
            st.pagination(pages, default=number, **paging)


def _details(name: str, handle: TokenizerHandle, row: "pd.Series[str]") -> None:
    id, data = int(row["id"]), bytes.fromhex(row["bytes"])
    text = next(iter(texts_containing(data)), "") if data else row["piece"]
    reports.draw([Heading(f"{with_reading(row['piece'], data)}  (id {id}, {row['status']})")])
    job = partial(explain_piece, handle, id)
    replay = partial(run_isolated, job, [handle], workers.LOADING_SIZE, True)
    if explanation := result("piece", (handle, id), "Replaying…", lambda _: replay()):
        if explanation.note:
            message(explanation.note, "note")
        if explanation.text not in (text, text.removeprefix(" ")):
            given = f"A text that gives it: “{show_spaces(explanation.text)}”"
            reports.draw([Paragraph(given, "small")])
        for reason in explanation.reasons:
            why.draw_reason(reason, explanation.focus, "piece")
        inspect_button(explanation.text, [name], "piece-inspect")
    odd = [c for c in dict.fromkeys(text) if not (c.isascii() and c.isalnum())]
    headings = ["character" if text == row["text"] else "as in", "code point", "name"]
    rows = [(c, f"U+{ord(c):04X}", character_name(c)) for c in odd[:_MOST_CHARACTERS]]
    reports.draw([Table("", headings, rows, whole=True)])
    if len(odd) > len(rows):
        st.caption(f"… and {len(odd) - len(rows):,} more characters.")
    if weights := weights_picker.picked(handle, READ_WEIGHTS):
        find = partial(nearest_neighbours, handle, weights.path, id)
        near = result("near", (handle, weights, id), "Comparing…", lambda _: find())
        if near:
            st.caption("Nearest neighbours among the embeddings")
            st.dataframe(tables.scored_table(near, "similarity"), hide_index=True)
