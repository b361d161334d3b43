"""A vocabulary as a table to search."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tokviz.analysis.scripts import script_of
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.piece import Piece, PieceKind
from tokviz.runtime.errors import TokvizError

if TYPE_CHECKING:
    import pandas as pd

MODES = ("text", "regex", "id", "hex bytes")


class Query(NamedTuple):
    text: str = ""
    mode: str = MODES[0]
    statuses: Sequence[str] = ()
    scripts: Sequence[str] = ()
    lengths: tuple[int, int] | None = None


def catalogue(handle: TokenizerHandle) -> "pd.DataFrame":
    """A row per piece. Its `length` is in bytes."""
    import pandas as pd  # Slow to import, and the command line rarely needs it.

    pieces = handle.backend.pieces
    texts = [piece.surface.decode(errors="replace") for piece in pieces]
    statuses = [_status(piece, text) for piece, text in zip(pieces, texts, strict=True)]
    columns = {
        "id": pd.Series([piece.id for piece in pieces], dtype="int64"),
        "piece": pd.Series([piece.spelling for piece in pieces], dtype="str"),
        "text": pd.Series(texts, dtype="str"),
        "bytes": pd.Series([piece.bytes.hex(" ") for piece in pieces], dtype="str"),
        "length": pd.Series([len(piece.bytes) for piece in pieces], dtype="int64"),
        "status": pd.Categorical(statuses),
        "script": pd.Categorical([*map(_script, statuses, texts)]),
    }
    return pd.DataFrame(columns)


def search(frame: "pd.DataFrame", query: Query) -> "pd.DataFrame":
    if query.statuses:
        frame = frame[frame["status"].isin(query.statuses)]
    if query.scripts:
        frame = frame[frame["script"].isin(query.scripts)]
    if query.lengths:
        frame = frame[frame["length"].between(*query.lengths)]
    if not query.text:
        return frame
    if query.mode == "id":
        return frame[_ids(frame["id"], query.text)]
    if query.mode == "hex bytes":
        return frame[frame["bytes"].str.contains(_hex(query.text), regex=False)]
    return frame[_matches(frame["text"], query) | _matches(frame["piece"], query)]


def script_shares(frames: Mapping[str, "pd.DataFrame"], most: int = 12) -> "pd.DataFrame":
    """A row per tokenizer and script, with the rare scripts as one."""
    rows = _counted(frames, "script")
    common = rows.groupby("script")["share"].max().nlargest(most).index
    rows["script"] = rows["script"].where(rows["script"].isin(common), "all others")
    return rows.groupby(["tokenizer", "script"], as_index=False, sort=False).sum()


def length_shares(frames: Mapping[str, "pd.DataFrame"], longest: int = 24) -> "pd.DataFrame":
    """Longer pieces count as that long."""
    clipped = {
        name: frame[frame["length"] > 0].assign(
            length=lambda own: own["length"].clip(upper=longest)
        )
        for name, frame in frames.items()
    }
    return _counted(clipped, "length")


def overlaps(frames: Mapping[str, "pd.DataFrame"]) -> "pd.DataFrame":
    """For each two tokenizers, the share of the first's pieces whose bytes the second has."""
    import pandas as pd

    sets = {name: set(frame["bytes"].tolist()) - {""} for name, frame in frames.items()}
    rows = [
        (name, other, len(own & theirs), len(own & theirs) / max(len(own), 1))
        for name, own in sets.items()
        for other, theirs in sets.items()
    ]
    return pd.DataFrame(rows, columns=["tokenizer", "other", "pieces", "share"])


def _counted(frames: Mapping[str, "pd.DataFrame"], column: str) -> "pd.DataFrame":
    import pandas as pd

    rows = [
        (name, value, count, count / len(frame))
        for name, frame in frames.items()
        for value, count in frame[column].value_counts().items()
    ]
    return pd.DataFrame(rows, columns=["tokenizer", column, "pieces", "share"])


def _status(piece: Piece, text: str) -> str:
    if piece.kind is PieceKind.NORMAL:
        return "partial" if "\ufffd" in text and piece.partial else "normal"
    return piece.kind.value.replace("_", " ")


def _script(status: str, text: str) -> str:
    if status in ("normal", "added"):
        return script_of(text)
    return "special" if status in ("special", "unknown") else "raw bytes"


def _matches(column: "pd.Series[str]", query: Query) -> "pd.Series[bool]":
    """Arrow's regexes cannot backtrack, so no pattern can stall the page."""
    import pandas as pd
    from pyarrow import ArrowInvalid, array, compute, string

    values = array(column, string())
    try:
        if query.mode == "regex":
            found = compute.match_substring_regex(values, query.text)
        else:
            found = compute.match_substring(values, query.text, ignore_case=True)
    except (ArrowInvalid, UnicodeError) as error:
        raise TokvizError(f"{str(error).rstrip('.')}. Look-arounds are not supported.") from error
    return pd.Series(found.to_numpy(zero_copy_only=False), column.index, dtype=bool)


def _ids(ids: "pd.Series[int]", text: str) -> "pd.Series[bool]":
    found = ids < 0
    for part in text.replace(",", " ").replace("–", "-").strip("[] ").split():
        low, _, high = part.partition("-")
        if not all(n.isascii() and n.isdigit() and len(n) < 18 for n in (low, high or low)):
            raise TokvizError(f"{part[:20]!r} is not an id. Write ids or ranges, as in 7 100-120.")
        found |= ids.between(int(low), int(high or low))
    return found


def _hex(text: str) -> str:
    digits = text.lower().replace("0x", "").replace("\\x", "").translate(dict.fromkeys(b"<>,:", ""))
    try:
        return bytes.fromhex(digits).hex(" ")
    except ValueError as error:
        raise TokvizError("Write each byte as two hex digits, as in e2 82.") from error
