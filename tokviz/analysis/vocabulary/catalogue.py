"""List a vocabulary as a table, search it, and summarize the tables of several tokenizers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from tokviz.analysis.diff.vocabularies import piece_names
from tokviz.analysis.scripts import script_of
from tokviz.analysis.vocabulary import patterns
from tokviz.analysis.vocabulary.listing import id_range, piece_text
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.piece import Piece, PieceKind
from tokviz.runtime.errors import TokvizError

MODES = ("text", "regex", "id", "hex bytes")
"""The ways to read the text of a query."""
COLUMNS = ("id", "piece", "text", "length", "status", "script", "bytes")
"""The columns of a catalogue that are shown, and that it can be sorted by."""


class Query(NamedTuple):
    """What to search a catalogue for. A piece must match every field that is not empty."""

    text: str = ""
    mode: str = MODES[0]
    statuses: Sequence[str] = ()
    scripts: Sequence[str] = ()
    lengths: tuple[int, int] | None = None
    """The fewest and the most bytes, both included."""


def catalogue(handle: TokenizerHandle) -> pd.DataFrame:
    """Return a table with a row per piece. Its `bytes` are in hex, and `length` counts them.

    The column `key` is for `overlaps`, and not for showing.
    """
    pieces = handle.backend.pieces
    texts = [*map(piece_text, pieces)]
    statuses = [_status(piece, text) for piece, text in zip(pieces, texts, strict=True)]
    columns = {
        "id": pd.Series([piece.id for piece in pieces], dtype="int64"),
        "piece": pd.Series([piece.spelling for piece in pieces], dtype="str"),
        "text": pd.Series(texts, dtype="str"),
        "bytes": pd.Series([piece.bytes.hex(" ") for piece in pieces], dtype="str"),
        "length": pd.Series([len(piece.bytes) for piece in pieces], dtype="int64"),
        "status": pd.Categorical(statuses),
        "script": pd.Categorical(list(map(_script, statuses, texts))),
        "key": pd.Series([*map(bytes.hex, piece_names(handle.backend, False))], dtype="str"),
    }
    return pd.DataFrame(columns)


def search(frame: pd.DataFrame, query: Query) -> pd.DataFrame:
    """Return the rows of a catalogue that match. Text is sought as decoded and as spelled."""
    if query.statuses:
        frame = frame[frame["status"].isin(query.statuses)]
    if query.scripts:
        frame = frame[frame["script"].isin(query.scripts)]
    if query.lengths:
        frame = frame[frame["length"].between(*query.lengths)]
    if not query.text:
        return frame
    if query.mode == "id":
        return frame[_matches_ids(frame["id"], query.text)]
    if query.mode == "hex bytes":
        return frame[frame["bytes"].str.contains(_normalize_hex(query.text), regex=False)]
    if query.mode == "regex":
        found = patterns.matching(query.text, frame["text"].tolist(), frame["piece"].tolist())
        return frame.loc[found]
    return frame.loc[patterns.containing(query.text, frame["text"], frame["piece"])]


def in_order(frame: pd.DataFrame, column: str, descending: bool) -> pd.DataFrame:
    """Sort the rows of a catalogue. Equal ones stay in the order of their ids."""
    return frame.sort_values(column, ascending=not descending, kind="stable")


def script_shares(frames: Mapping[str, pd.DataFrame], most: int = 12) -> pd.DataFrame:
    """Count each catalogue's pieces by script. All but the `most` commonest count as one."""
    rows = _count_by(frames, "script")
    common = rows.groupby("script")["share"].max().nlargest(most).index
    rows["script"] = rows["script"].where(rows["script"].isin(common), "all others")
    return rows.groupby(["tokenizer", "script"], as_index=False, sort=False).sum()


def length_shares(frames: Mapping[str, pd.DataFrame], longest: int = 24) -> pd.DataFrame:
    """Count each catalogue's pieces by length in bytes. Those past `longest` count as that."""
    clipped = {}
    for name, frame in frames.items():
        with_text = frame[frame["length"] > 0]
        clipped[name] = with_text.assign(length=with_text["length"].clip(upper=longest))
    return _count_by(clipped, "length")


def overlaps(frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Count, for each two catalogues, the pieces of the first that the second has too.

    They are matched as `diff` matches them across formats: `▁the`, `Ġthe` and WordPiece's `the`
    are one piece, and `##the` is another.
    """
    contents = {name: set(frame["key"].tolist()) for name, frame in frames.items()}
    rows = []
    for name, pieces in contents.items():
        for other, other_pieces in contents.items():
            shared = len(pieces & other_pieces)
            rows.append((name, other, shared, shared / max(len(pieces), 1)))
    return pd.DataFrame(rows, columns=["tokenizer", "other", "pieces", "share"])


def _count_by(frames: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """Return the number and the share of pieces, for each tokenizer and value of the column."""
    rows = [
        (name, value, count, count / len(frame))
        for name, frame in frames.items()
        for value, count in frame[column].value_counts().items()
    ]
    return pd.DataFrame(rows, columns=["tokenizer", column, "pieces", "share"])


def _status(piece: Piece, text: str) -> str:
    """Return the piece's kind in words, or `partial` if its bytes are not whole characters."""
    if piece.kind is PieceKind.NORMAL:
        # The test of the text is quick, and spares most pieces the other.
        return "partial" if "\ufffd" in text and piece.partial else "normal"
    return piece.kind.value.replace("_", " ")


def _script(status: str, text: str) -> str:
    if status in ("normal", "added"):
        return script_of(text)
    return "special" if status in ("special", "unknown") else "raw bytes"


def _matches_ids(ids: "pd.Series[int]", text: str) -> "pd.Series[bool]":
    """Match a list of ids and ranges, such as `7 100-120` or `[7, 8]`."""
    found = pd.Series(False, ids.index)
    for wanted in map(id_range, text.replace(",", " ").strip("[] ").split()):
        found |= ids.between(wanted[0], wanted[-1])
    return found


def _normalize_hex(text: str) -> str:
    r"""Spell bytes as the catalogue does, however they were typed.

    >>> _normalize_hex(r"<0xE2>\x82:AC")
    'e2 82 ac'
    """
    digits = text.lower()
    for decoration in ("0x", "\\x", "<", ">", ",", ":"):
        digits = digits.replace(decoration, "")
    try:
        return bytes.fromhex(digits).hex(" ")
    except ValueError as error:
        raise TokvizError("Write each byte as two hex digits, as in e2 82.") from error
