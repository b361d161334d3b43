"""The token table, on the page and as CSV."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tokviz.core.tokenization import Tokenization
from tokviz.encoding.yaml_fields import Field
from tokviz.render.labels import piece_label, visible

_FORMULA = r"^(?=[\t\r\n]|\s*[=+\-@＝＋－＠])"


def token_table(result: Tokenization) -> pd.DataFrame:
    """`to_frame`, with a readable form of each piece and spaces between its bytes."""
    pieces, index = result.layout.pieces, result.layout.index
    frame = result.to_frame()
    frame.insert(2, "shown", np.array([piece_label(p) for p in pieces], object)[index])
    return frame.assign(bytes=np.array([p.bytes.hex(" ") for p in pieces], object)[index])


def field_table(fields: Sequence[Field]) -> pd.DataFrame:
    """A row per YAML key and value, the cut and replaced ones first."""
    rows = [field._replace(text=visible(field.text[:300])) for field in fields]
    return pd.DataFrame(sorted(rows, key=lambda row: row.outcome == "whole"), columns=Field._fields)


def token_csv(results: Sequence[Tokenization]) -> bytes:
    """An apostrophe keeps a spreadsheet from running a cell, and a BOM tells it the encoding."""
    tables = [token_table(result).drop(columns="shown") for result in results]
    keys, levels = [result.name for result in results], ["tokenizer", "position"]
    frame = pd.concat(tables, keys=keys, names=levels).reset_index()
    for column in ("tokenizer", "piece"):
        frame[column] = frame[column].astype(object).str.replace(_FORMULA, "'", regex=True)
    return frame.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")
