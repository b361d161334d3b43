"""Print the results of `tokviz convert`."""

from rich.console import Console
from rich.text import Text

from tokviz.building.written import Written
from tokviz.render.terminal.common import line
from tokviz.render.terminal.diff import print_diff
from tokviz.render.text import written as written_text
from tokviz.render.text.labels import visible


def print_written(console: Console, result: Written) -> None:
    """Print the files, and then how they compare with the source."""
    line(console, Text(visible(written_text.files(result))))
    console.line()
    print_diff(console, result)
