"""Lines, notices and tables, which every command's output uses.

Text from users reaches rich only as `Text`, since rich reads a plain string as markup.
"""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tokviz.render.text.labels import Cell, show_spaces, visible


def line(console: Console, text: Text) -> None:
    """Print a line and leave its wrapping to the terminal, so that it can be copied whole."""
    console.print(text, soft_wrap=True)


def print_notices(console: Console, notices: Sequence[str]) -> None:
    for notice in notices:
        line(console, Text(f"Note: {visible(notice)}", "yellow"))


def cell_text(cell: Cell, quote: bool = False) -> Text:
    """Return a cell's text, with any reading after it in brackets and in another colour."""
    text = Text(f"“{visible(cell.text)}”" if quote else show_spaces(visible(cell.text)))
    if cell.reading:
        text.append(f" ({visible(cell.reading)})", "cyan")
    return text


def plain_table(left: Sequence[str] = (), right: Sequence[str] = ()) -> Table:
    """Start a table without borders, from the headings of its left- and right-aligned columns."""
    table = Table(box=None, header_style="dim", pad_edge=False)
    for heading in left:
        table.add_column(Text(visible(heading)), overflow="fold")
    for heading in right:
        table.add_column(Text(visible(heading)), justify="right", overflow="fold")
    return table
