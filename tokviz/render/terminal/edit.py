"""Print an `Edit`, for `tokviz edit`."""

from rich.console import Console
from rich.text import Text

from tokviz.building.editing.result import Edit
from tokviz.render.terminal.common import line, plain_table, print_notices
from tokviz.render.terminal.diff import print_diff
from tokviz.render.terminal.lint import print_finding
from tokviz.render.text import edit as edit_text
from tokviz.render.text import written as written_text
from tokviz.render.text.labels import visible

_MOST_TOKENS = 10


def print_edit(console: Console, result: Edit) -> None:
    """Print the files, the new tokens, the comparison with the source, and the findings."""
    line(console, Text(visible(written_text.files(result))))
    line(console, Text(edit_text.tally(result)))
    print_notices(console, result.remarks)
    if result.new_tokens:
        _print_title(console, edit_text.tokens_title(result, _MOST_TOKENS))
        table = plain_table(left=edit_text.TOKEN_COLUMNS)
        for row in edit_text.token_rows(result, _MOST_TOKENS):
            table.add_row(*(Text(visible(cell)) for cell in row))
        console.print(table)
    console.line()
    print_diff(console, result)
    for title, findings in edit_text.finding_groups(result).items():
        _print_title(console, title)
        for listed in findings:
            print_finding(console, *listed)


def _print_title(console: Console, title: str) -> None:
    console.line()
    line(console, Text(title, "bold"))
