"""Write blocks as GitHub's Markdown, for a pull request or a job's summary.

A backslash does not stop GitHub from making a mention, a link or an emoji of some text. So each
word that could be markup goes into a code span, in which nothing is.

>>> print(_text("1. <b>|x costs $5, says @me"))
`1.` `<b>|x` costs `$5,` says `@me`
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from tokviz.render.blocks import (
    Block,
    Chart,
    Code,
    Entry,
    Heading,
    Paragraph,
    Period,
    Report,
    Section,
    Step,
    Struck,
    Table,
    Tokens,
    Verdict,
    Witness,
)
from tokviz.render.text.labels import Cell, show_spaces, visible
from tokviz.runtime.outputs import MARKDOWN

_MAYBE_MARKUP = re.compile(r"[\\`*_~<>\[\]|&$@#]|:\S|www\.|GH-", re.IGNORECASE)
_STARTS_A_BLOCK = re.compile(r"[0-9]+[.)]|[-+=:]+")
_SIGNS = {"good": "✅", "doubtful": "⚠️", "bad": "❌", "neutral": "ℹ️"}
_MOST_ROWS = 30
_BAR_WIDTH = 20


def document(report: Report) -> str:
    parts = [MARKDOWN.start.decode(), f"### {_text(report.title)}", *_parts(report.blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _parts(blocks: Iterable[Block]) -> Iterator[str]:
    """Yield what stands between empty lines. A block that only HTML draws gives nothing."""
    for block in blocks:
        match block:
            case Section(inner, optional=False):
                yield from _parts(inner)
            case Verdict(tone, _, title, detail, more):
                yield f"{_SIGNS[tone]} **{_text(title)}.** {_text(detail)}".rstrip()
                yield from map(_text, more)
            case Heading(text, about):
                yield from (f"#### {_text(text)}" * bool(text), _text(about))
            case Paragraph(text, style):
                yield "> **Note:** " * (style == "note") + _text(text)
            case Entry(label, text, tone, facts):
                sign = f"{_SIGNS[tone]} " * (tone != "neutral")
                yield f"{sign}**{_text(label, starts_line=False)}:** {_text(text, False)}"
                yield "\n".join(f"- {term}: {_text(value, False)}" for term, value in facts)
            case Table(title, headings, rows, about, numeric) if rows:
                rows, more_rows = block.cut(_MOST_ROWS)
                yield from _parts([Heading(title, about)])
                cells = ([_text(cell, False) for cell in row] for row in (headings, *rows))
                yield from (_table([*cells], numeric), more_rows)
            case Witness(parts):
                yield "\n".join(
                    f"- {_text(name or 'witness')}: {_code(value if name else f'“{value}”')}"
                    for name, value in parts
                )
                sides = [[title, _cells(old), _cells(new)] for title, old, new, _ in block.telling]
                yield _table([["", *block.sides], *sides]) if sides else ""
            case Code(_, lines, is_diff):
                text = "\n".join(map(visible, lines))
                fence = _fence(text, shortest=3)
                yield f"{fence}{'diff' * is_diff}\n{text}\n{fence}"
            case Struck(label, parts):
                shown = (f"~~{_code(text)}~~" if lost else _code(text) for text, lost in parts)
                yield f"- dropped from {_text(label, False)}: {' '.join(shown)}"
            case Tokens(_, runs) if runs:
                lines = [f"{r.first:>5}  {r.label}  {r.role}  │{'│'.join(r.pieces)}│" for r in runs]
                yield from _parts([Code("", lines)])
            case Chart(headings, bars) if bars:
                drawn = zip(bars, block.lengths(_BAR_WIDTH), strict=True)
                yield _table(
                    [headings, *([bar.label, f"{'█' * n} {bar.value:,}"] for bar, n in drawn)]
                )
            case Period(names, about, is_unreadable):
                mark = "❌" if is_unreadable else "●"
                yield f"{mark} {_code(names)} {_text(about, False)}".rstrip()
            case Step(Verdict(tone, _, title, detail)):
                yield f"> {_SIGNS[tone]} **{title}.** {_text(detail, False)}"


def _text(text: str, starts_line: bool = True) -> str:
    words = visible(text).strip(" ").split(" ")
    shown = [_code(word) if _MAYBE_MARKUP.search(word) else word for word in words]
    if starts_line and _STARTS_A_BLOCK.fullmatch(shown[0]):
        shown[0] = _code(shown[0])
    return " ".join(shown)


def _code(text: str) -> str:
    text = visible(text)
    padding = " " * (text.strip("` ") != text and bool(text.strip()))
    return f"{_fence(text)}{padding}{text}{padding}{_fence(text)}" if text else ""


def _fence(text: str, shortest: int = 1) -> str:
    """Return a run of backticks that is longer than any in the text."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _cells(cells: Sequence[Cell]) -> str:
    texts = (show_spaces(text) + f" ({reading})" * bool(reading) for text, reading in cells)
    return " ".join(map(_code, filter(None, texts))) or "nothing"


def _table(rows: Sequence[Sequence[str]], numeric: bool = False) -> str:
    """Join cells that are Markdown already. A pipe ends a cell even inside a code span."""
    rule = ["---", *["--:" if numeric else "---"] * (len(rows[0]) - 1)]
    lines = ([cell.replace("|", "\\|") for cell in row] for row in (rows[0], rule, *rows[1:]))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
