"""Print `TokenCounts`, for `tokviz count`."""

from rich.console import Console
from rich.text import Text

from tokviz.analysis.token_counts import TokenCounts
from tokviz.render.terminal.common import line, print_notices
from tokviz.render.text.labels import visible
from tokviz.runtime.wording import counted


def print_counts(console: Console, counts: TokenCounts) -> None:
    """Print a line for each of several files, and then the sum."""
    print_notices(console, counts.notices)
    if len(counts.files) > 1:
        width = len(f"{counts.tokens:,}")
        for file, tokens in counts.files:
            line(console, Text(f"{tokens:>{width},}  {visible(file)}"))
        where = counted(len(counts.files), "file")
    else:
        where = "".join("standard input" if file == "-" else file for file, _ in counts.files)
    about = visible(f" in {where}, by {counts.tokenizer}, without template tokens.")
    line(console, Text.assemble((counted(counts.tokens, "token"), "bold"), about))
