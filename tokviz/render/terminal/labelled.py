"""Print tokens in runs that share a label, such as a role. The label is written out too."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console
from rich.text import Text

from tokviz.model.tokenization import Tokenization
from tokviz.render.terminal.common import line
from tokviz.render.text.labels import piece_label, visible

_STYLES = {"trained": "black on color(151)", "fault": "bold bright_white on color(124)"}
_STYLES |= {"cut": "black on color(230)", "trained, but cut": "black on color(215)"}
_ROLE_STYLES = {"system": "black on color(230)", "user": "black on color(153)"}
_ROLE_STYLES |= {"assistant": "black on color(151)", "tool": "black on color(182)"}


def print_labelled(
    console: Console,
    result: Tokenization,
    labels: Sequence[str],
    roles: Sequence[str | None] = (),
    first: int = 1,
) -> None:
    """Print a line for each run: its first token's number, its label, its role and its pieces."""
    pieces = [piece_label(piece) for piece in result.spans.pieces]
    shown = [pieces[row] for row in result.spans.index.tolist()]
    keys = [*zip(labels, roles or [None] * len(labels), strict=True)]
    label_width = max(map(len, labels), default=0)
    role_width = max((len(role or "") for role in roles), default=0)
    place = 0
    for (label, role), run in groupby(keys):
        count = len([*run])
        head = f"{first + place:>5}  {label:<{label_width}}  {visible(role or ''):<{role_width}} "
        text = Text.assemble((head, "dim"), ("│", "dim"))
        style = _STYLES.get(label) or _ROLE_STYLES.get(role or "", "")
        for piece in shown[place : place + count]:
            text.append(piece, style).append("│", "dim")
        line(console, text)
        place += count
