"""Print blocks in a terminal.

Text from users reaches rich only as `Text`, since rich reads a plain string as markup.
"""

from collections.abc import Iterable, Iterator, Sequence

from rich import table
from rich.console import Console
from rich.style import StyleType
from rich.text import Text, TextType

from tokviz.render.blocks import (
    Block,
    Chart,
    Code,
    Entry,
    Heading,
    Paragraph,
    Period,
    Section,
    Step,
    Struck,
    Table,
    Tokens,
    Verdict,
    Witness,
    notes,
)
from tokviz.render.text.labels import Cell, show_spaces, visible

_COLOURS = {"good": "green", "doubtful": "yellow", "bad": "red", "neutral": "default"}
_STYLES = {"plain": "", "strong": "bold", "small": "dim", "note": "yellow"}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "dim"}
_BACKGROUNDS = {"trained": 151, "cut": 230, "trained, but cut": 215}
_BACKGROUNDS |= {"system": 230, "user": 153, "assistant": 151, "tool": 182}
_TINTS = {label: f"black on color({number})" for label, number in _BACKGROUNDS.items()}
_TINTS["fault"] = "bold bright_white on color(124)"
_MOST_ROWS = 30
_BAR_WIDTH = 40


def line(console: Console, *parts: TextType | tuple[str, StyleType]) -> None:
    """Print a line and leave its wrapping to the terminal, so that it can be copied whole."""
    console.print(Text.assemble(*parts), soft_wrap=True)


def print_blocks(console: Console, blocks: Iterable[Block]) -> None:
    for block in blocks:
        match block:
            case Section(inner, optional=False):
                console.line()
                print_blocks(console, inner[1:] if _print_heading(console, inner[0]) else inner)
            case Table(title, headings, rows, about, numeric) if rows:
                console.line(bool(title))
                _print_heading(console, Heading(title, about))
                rows, more = block.cut(_MOST_ROWS)
                grid = plain_table(headings[:1], headings[1:]) if numeric else plain_table(headings)
                for number, row in enumerate(rows):
                    styles = ["red" if "⚠" in cell else "" for cell in row]
                    styles = [_COLOURS[t] for t in block.tones[number]] if block.tones else styles
                    grid.add_row(*map(Text, map(visible, row), styles))
                console.print(grid)
                print_blocks(console, [Paragraph(more, "small")] if more else [])
            case Heading():
                console.line()
                _print_heading(console, block)
            case _:
                for text in _lines(block):
                    line(console, text)


def print_notices(console: Console, notices: Iterable[str]) -> None:
    print_blocks(console, notes(notices))


def _print_heading(console: Console, block: Block) -> bool:
    """Print a block if it is a heading, with no empty line before it, and tell whether it was."""
    if isinstance(block, Heading):
        title = visible(block.text) + ". " * bool(block.text and block.about)
        line(console, (title, "bold"), (visible(block.about), "dim"))
    return isinstance(block, Heading)


def _lines(block: Block) -> Iterator[Text]:
    """Yield the lines of a block. One that only HTML draws has none."""
    match block:
        case Verdict(tone, _, title, detail, more, subject):
            yield from [Text(visible(subject), "dim")] if subject else []
            yield Text.assemble(
                (f"{title}.", f"bold {_COLOURS[tone]}"), f" {visible(detail)}".rstrip()
            )
            yield from (Text(visible(sentence)) for sentence in more)
        case Paragraph(text, style):
            yield Text("Note: " * (style == "note") + visible(text), _STYLES[style])
        case Entry(label, text, tone, facts):
            yield Text.assemble((f"{label}: ", f"bold {_COLOURS[tone]}"), visible(text))
            yield from (_fact(term, Text(visible(value))) for term, value in facts)
        case Witness(parts):
            for number, (name, value) in enumerate(parts):
                shown = f"{name}: {value}" if name else f"“{value}”" if value else "the empty text"
                yield _fact("" if number else "witness", Text(visible(shown)))
            for title, old, new, _ in block.telling:
                names = [f"{name:<{max(map(len, block.sides))}} " for name in block.sides]
                for term, side, cells in zip((title, ""), names, (old, new), strict=True):
                    texts = (cell_text(cell, title not in ("ids", "pieces")) for cell in cells)
                    yield _fact(term, Text(side, "dim"), Text(" ").join(texts) or Text("nothing"))
        case Code(title, lines, is_diff):
            for number, text in enumerate(lines):
                colour = _DIFF_COLOURS.get(text[:1], "") if is_diff else ""
                yield _fact("" if number else title, Text(visible(text), colour))
        case Struck(label, parts):
            # The brackets stay where styles do not, as in a log.
            escaped = ((visible(text), lost) for text, lost in parts)
            struck = ((f"⟦{text}⟧", "red strike") if lost else text for text, lost in escaped)
            yield Text.assemble((f"   dropped from {visible(label)}: ", "dim"), *struck)
        case Tokens(_, runs):
            widths = [
                max(map(len, column)) for column in zip(*(run[1:3] for run in runs), strict=True)
            ]
            for first, label, role, pieces in runs:
                head = f"{first:>5}  {label:<{widths[0]}}  {visible(role):<{widths[1]}} │"
                tint = _TINTS.get(label) or _TINTS.get(role, "")
                marked = (part for piece in pieces for part in ((piece, tint), ("│", "dim")))
                yield Text.assemble((head, "dim"), *marked)
        case Chart(_, bars):
            width = max((len(bar.label) for bar in bars), default=0)
            for (label, size, _), length in zip(bars, block.lengths(_BAR_WIDTH), strict=True):
                count = f" {size:,}" * bool(size)
                yield Text.assemble((f"  {label:>{width}} ", "dim"), ("█" * length, "blue"), count)
        case Period(names, about, is_unreadable):
            mark = ("✗  ", "red") if is_unreadable else "●  "
            yield Text.assemble(mark, (visible(names), "bold"), (f"  {visible(about)}", "dim"))
        case Step(Verdict(tone, _, title, detail)):
            yield Text.assemble(("│  ", "dim"), (f"{title}. ", _COLOURS[tone]), visible(detail))


def _fact(term: str, *value: Text) -> Text:
    return Text.assemble((f"   {term:<12}", "dim"), *value)


def cell_text(cell: Cell, quote: bool = False) -> Text:
    """Return a cell's text, with any reading after it in brackets and in another colour."""
    text = Text(f"“{visible(cell.text)}”" if quote else show_spaces(visible(cell.text)))
    if cell.reading:
        text.append(f" ({visible(cell.reading)})", "cyan")
    return text


def plain_table(left: Sequence[str] = (), right: Sequence[str] = ()) -> table.Table:
    """Start a table without borders, from the headings of its left- and right-aligned columns."""
    grid = table.Table(box=None, header_style="dim", pad_edge=False)
    for heading in left:
        grid.add_column(Text(visible(heading)), overflow="fold")
    for heading in right:
        grid.add_column(Text(visible(heading)), justify="right", overflow="fold")
    return grid
