"""Tokenizations in a terminal."""

from collections.abc import Callable, Iterator, Sequence
from heapq import merge
from typing import TYPE_CHECKING

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table
from rich.text import Text

from tokviz.analysis.diff.disagreements import Comparison, compare
from tokviz.model.readings import reading, with_signs
from tokviz.model.tokenization import Tokenization
from tokviz.render.terminal.blocks import line, plain_table, print_notices
from tokviz.render.text.labels import piece_label, piece_statuses, round_trip_detail, visible
from tokviz.runtime.wording import counted

if TYPE_CHECKING:
    from tokviz.analysis.explain.surprisal import Surprisal

_TINTS = [Style.parse(f"black on color({number})") for number in (153, 223, 151, 230, 182)]
_SCALE = [Style.parse(f"black on color({number})") for number in (255, 230, 222, 215, 209)]
_SPECIAL = Style.parse("bold bright_white on color(239)")
_LOST = Style.parse("bold bright_white on color(124)")
_DIM = Style.parse("dim")
_MOST_ROWS = 100
_MOST_LOSSES = 20
_MOST_TOKENS, _MOST_DECODED = 1000, 10_000
_TOKENS_OF_LONG = 200
"""Of a text with more than `_MOST_TOKENS`, so many are printed before its summary."""
_THE_REST = "To get them, add --all, --json or --html FILE."


def print_results(
    console: Console,
    results: Sequence[Tokenization],
    from_ids: bool = False,
    whole: bool = False,
    print_more: Callable[[int], None] = lambda _: None,
) -> None:
    """Print each result, and where they disagree. `print_more` adds to the one at a place."""
    for number, result in enumerate(results):
        console.line(min(number, 1))
        _print_result(console, result, len(result.spans) if whole else _MOST_TOKENS)
        if from_ids:
            _print_decoded(console, result, len(result.decoded) if whole else _MOST_DECODED)
        else:
            _print_round_trip(console, result)
        print_more(number)
    if len(results) > 1 and not from_ids:
        console.line()
        _print_comparison(console, compare(results), results[0].text)


def _print_result(console: Console, result: Tokenization, most: int) -> None:
    counts = result.counts
    about = f"  {result.format}, {result.vocab_size:,} ids"
    line(console, (visible(result.name), "bold"), (about, _DIM))
    print_notices(console, result.notices)
    is_long = counts.tokens > most
    console.print(Segments(_stream(result, _TOKENS_OF_LONG if is_long else most)), crop=False)
    if is_long:
        rest = f"… and {counts.tokens - _TOKENS_OF_LONG:,} more tokens. {_THE_REST}"
        line(console, Text(rest, _DIM))
    elif counts.tokens:
        console.print(_table(result))
        if counts.tokens > _MOST_ROWS:
            line(console, Text(f"… {counts.tokens - _MOST_ROWS:,} more; --json lists all.", _DIM))
    for loss in _losses(result):
        line(console, loss)
    size = f"{counted(counts.tokens, 'token')}, {counts.bytes_per_token or 0:.2f} bytes per token"
    line(console, f"{size}, {counts.byte_fallback:,} byte fallback, {counts.unknown:,} unknown.")


def _print_round_trip(console: Console, result: Tokenization) -> None:
    if result.round_trip:
        line(console, Text("Round-trips.", "green"))
    else:
        detail = round_trip_detail(result).replace("\u2068", "").replace("\u2069", "")
        line(console, Text(f"Does not round-trip. {detail}", "red"))


def _print_decoded(console: Console, result: Tokenization, most: int) -> None:
    lines = "\n".join(map(visible, result.decoded[:most].split("\n")))
    line(console, ("Decoded: ", "bold"), lines)
    if (rest := len(result.decoded) - most) > 0:
        line(console, (f"… and {rest:,} more characters. {_THE_REST}", _DIM))


def print_surprisal(console: Console, result: Tokenization, surprisal: "Surprisal") -> None:
    labels = [piece_label(piece) for piece in result.spans.pieces]
    text = Text()
    for row, bits in zip(result.spans.index.tolist(), surprisal.bits.tolist(), strict=True):
        text.append(labels[row], _SCALE[sum(bits >= edge for edge in (2, 5, 9, 14))])
        text.append(f" {bits:.1f} ", _DIM)
    line(console, text)
    line(console, Text(f"{surprisal.bits_per_byte or 0:.3f} bits per byte.", "bold"))


def _print_comparison(console: Console, comparison: Comparison, text: str) -> None:
    where = ""
    if len(comparison.start):
        start, end = int(comparison.start[0]), int(comparison.end[0])
        where = f"; the first at bytes {start}–{end}: {_excerpt(text.encode(), start, end)}"
    line(console, Text(f"{comparison.summary}{where}", "bold"))


def _stream(result: Tokenization, most: int) -> Iterator[Segment]:
    """Write the first pieces in order, with the text that no token holds in between."""
    spans, data = result.spans, result.text.encode()
    labels = [piece_label(piece) for piece in spans.pieces]
    styles = [{"special": _SPECIAL, "unknown": _LOST}.get(p.kind) for p in spans.pieces]
    tokens = (
        (start, labels[row], styles[row] or _TINTS[number % len(_TINTS)])
        for number, (row, start) in enumerate(
            zip(spans.index[:most].tolist(), spans.start[:most].tolist(), strict=True)
        )
    )
    end = spans.start[most] if most < len(spans) else len(data)
    gaps = (
        (loss.start, f"{loss.kind} {_excerpt(data, loss.start, loss.end)}", _LOST)
        for loss in result.losses
        if loss.kind in ("dropped", "truncated") and loss.start < end
    )
    yield Segment("│", _DIM)
    for _, label, style in merge(tokens, gaps, key=lambda entry: entry[0]):
        yield Segment(label, style)
        yield Segment("│\n│" if label.endswith("↵") else "│", _DIM)
    yield Segment.line()


def _table(result: Tokenization) -> Table:
    table = plain_table()
    table.add_column("id", justify="right", no_wrap=True)
    spans = result.spans
    pieces = [spans.pieces[row] for row in spans.index[:_MOST_ROWS].tolist()]
    # A partial piece has no text. Its hex is in the next column.
    has_text_column = any(not p.partial and reading(p.spelling, p.bytes) for p in pieces)
    for heading in ("piece", *["text"] * has_text_column, "bytes", "span", "status"):
        table.add_column(heading, overflow="fold")
    for number, piece in enumerate(pieces):
        start, end = spans.start[number], spans.end[number]
        status = ", ".join(piece_statuses(piece) + ["inserted"] * int(start == end))
        cells = [str(piece.id), visible(piece.spelling)]
        if has_text_column:
            cells.append("" if piece.partial else visible(with_signs(piece.bytes.decode())))
        cells += [piece.bytes.hex(" "), f"{start}–{end}"]
        table.add_row(*map(Text, cells), Text(status, "yellow"))
    return table


def _losses(result: Tokenization) -> Iterator[Text]:
    data = result.text.encode()
    losses = [loss for loss in result.losses if loss.kind != "separator"]
    for kind, start, end in losses[:_MOST_LOSSES]:
        yield Text.assemble((kind, "red"), f" bytes {start}–{end}: {_excerpt(data, start, end)}")
    if len(losses) > _MOST_LOSSES:
        yield Text(f"… {len(losses) - _MOST_LOSSES:,} more losses; --json lists all.", _DIM)
    separators: Sequence[int] = [b - a for kind, a, b in result.losses if kind == "separator"]
    if separators:
        yield Text(f"separator bytes discarded between words: {sum(separators):,}", _DIM)


def _excerpt(data: bytes, start: int, end: int) -> str:
    text = data[start : min(end, start + 400)].decode(errors="backslashreplace")
    return f"“{visible(text[:40])}{'…' * (len(text) > 40)}”"
