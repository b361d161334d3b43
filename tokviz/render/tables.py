"""The token table, on the page and as CSV."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tokviz.analysis.diff.vocabularies import Vocabularies
from tokviz.analysis.vocabulary.embeddings import Scored
from tokviz.loading.rules.yaml_fields import Field
from tokviz.model.tokenization import Tokenization
from tokviz.render.text.labels import piece_label, shortened, spreadsheet_safe, visible


def token_table(result: Tokenization) -> pd.DataFrame:
    """Return `to_frame`, with a readable form of each piece and spaces between its bytes."""
    pieces, index = result.spans.pieces, result.spans.index
    frame = result.to_frame()
    frame.insert(2, "shown", np.array([piece_label(p) for p in pieces], object)[index])
    return frame.assign(bytes=np.array([p.bytes.hex(" ") for p in pieces], object)[index])


def field_table(fields: Sequence[Field]) -> pd.DataFrame:
    """List the YAML keys and values, the cut and replaced ones first."""
    rows = [field._replace(text=visible(shortened(field.text))) for field in fields]
    return pd.DataFrame(sorted(rows, key=lambda row: row.outcome == "whole"), columns=Field._fields)


def token_csv(results: Sequence[Tokenization]) -> bytes:
    """Write every token as CSV, with the BOM that tells a spreadsheet the encoding."""
    tables = [token_table(result).drop(columns="shown") for result in results]
    keys, levels = [result.name for result in results], ["tokenizer", "position"]
    frame = pd.concat(tables, keys=keys, names=levels).reset_index()
    for column in ("tokenizer", "piece"):
        frame[column] = frame[column].map(
            {cell: spreadsheet_safe(cell) for cell in frame[column].unique()}
        )
    return frame.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")


def vocabulary_diff(vocabularies: Vocabularies) -> pd.DataFrame:
    """List the pieces that were removed, added or renumbered."""
    rows = []
    for old, new in vocabularies.entries():
        change = "added" if old is None else "removed" if new is None else "renumbered"
        piece = new or old
        assert piece
        ids = (side and side.id for side in (old, new))
        rows.append(
            (change, visible(piece.spelling), piece_label(piece), piece.bytes.hex(" "), *ids)
        )
    frame = pd.DataFrame(rows, columns=["change", "piece", "shown", "bytes", "old id", "new id"])
    return frame.astype({"piece": "str", "shown": "str", "old id": "Int64", "new id": "Int64"})


def filtered(frame: pd.DataFrame, query: str) -> pd.DataFrame:
    """Keep the rows of `vocabulary_diff` that hold the text, or have it as an id."""
    if not query:
        return frame
    found = frame["piece"].str.contains(query, case=False, regex=False)
    found |= frame["shown"].str.contains(query.replace(" ", "␣"), case=False, regex=False)
    if query.isascii() and query.isdigit() and len(query) < 18:
        found |= frame[["old id", "new id"]].eq(int(query)).any(axis=1)
    return frame[found]


def readable(rows: pd.DataFrame) -> pd.DataFrame:
    """Give rows of a vocabulary's catalogue stand-ins for what cannot be seen."""
    texts = [
        "" if status in ("partial", "byte fallback") else visible(text).replace(" ", "␣")
        for text, status in zip(rows["text"].tolist(), rows["status"].tolist(), strict=True)
    ]
    shown = rows.drop(columns="key")
    return shown.assign(piece=[*map(visible, rows["piece"].tolist())], text=texts)


def scored_table(scored: Sequence[Scored], measure: str) -> pd.DataFrame:
    rows = [
        (piece.id, visible(piece.spelling), piece_label(piece), value) for piece, value in scored
    ]
    return pd.DataFrame(rows, columns=["id", "piece", "shown", measure])
