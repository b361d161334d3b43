"""Print a `PieceList`, for `tokviz vocab`."""

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

from tokviz.analysis.vocabulary.listing import PieceList
from tokviz.model.piece import Piece
from tokviz.model.readings import with_signs
from tokviz.render.terminal.blocks import line, print_notices
from tokviz.render.text.labels import show_spaces, visible
from tokviz.runtime.wording import counted

_HEADINGS = ("id", "kind", "piece", "text", "bytes")
_MOST_PIECES = 100
_WIDEST_COLUMN = 24
"""A longer cell is printed whole, and pushes the rest of its line to the right."""


def print_pieces(console: Console, found: PieceList, whole: bool = False) -> None:
    """Print how many pieces were found, and the first of them or, if `whole`, all."""
    count = counted(found.total, "piece")
    if len(found.pieces) < found.total:
        count = f"{len(found.pieces):,} of {count}"
    line(console, (visible(found.tokenizer), "bold"), f": {count}.")
    print_notices(console, found.notices)
    shown = found.pieces if whole else found.pieces[:_MOST_PIECES]
    if shown:
        heading, *rows = _aligned([_HEADINGS, *map(_cells, shown)])
        line(console, Text(heading, "dim"))
        console.print(Segments(Segment(f"{row}\n") for row in rows), crop=False)
    if rest := len(found.pieces) - len(shown):
        line(console, Text(f"… and {rest:,} more; --all or --json lists all.", "dim"))


def _cells(piece: Piece) -> tuple[str, ...]:
    text = "" if piece.partial else visible(with_signs(piece.surface.decode()))
    spelling = show_spaces(visible(piece.spelling))
    return str(piece.id), piece.kind.value, spelling, text, piece.bytes.hex(" ")


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    """Pad the cells into columns. Rich's own table is too slow for a whole vocabulary."""
    id_width, *widths = (
        min(max(map(cell_len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)
    )
    lines = []
    for id, *cells in rows:
        padded = (c + " " * (width - cell_len(c)) for c, width in zip(cells, widths, strict=True))
        lines.append("  ".join([id.rjust(id_width), *padded]).rstrip(" "))
    return lines
