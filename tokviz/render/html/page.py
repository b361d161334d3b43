"""HTML fragments, and one file around them that works offline. All text is escaped here."""

import base64
import html
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from tokviz.analysis.explain.surprisal import Surprisal
from tokviz.model.tokenization import Tokenization
from tokviz.render.text.labels import escape
from tokviz.render.web import token_view

_FOLDER = Path(__file__).with_name("assets")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"


@cache
def style() -> str:
    """For the fragments."""
    return _asset("fragments.css")


def document(title: str, body: Iterable[str]) -> str:
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)} · tokviz</title><style>{_asset('page.css')}{style()}</style>"
        f"</head><body><main><h1>{escape(title)}</h1>{''.join(body)}</main>"
        f'<template id="view-style"><style>{token_view.style()}</style></template>'
        f'<script type="module">{token_view.script()}{_asset("page.js")}</script></body></html>\n'
    )


def tokens_report(
    results: Sequence[Tokenization],
    surprisal: Surprisal | None = None,
    state: Mapping[str, object] | None = None,
) -> str:
    """`state` holds the view's settings and pin."""
    if surprisal:
        views = [token_view.pack_surprisal(results[0], surprisal)]
    elif len({result.text for result in results}) == 1:
        views = [token_view.pack(results, state=state)]
    else:  # The same ids decode to another text in each.
        views = [token_view.pack([result], decoding=True) for result in results]
    notes = notices(f"{own.name}: {notice}" for own in results for notice in own.notices)
    return document(" · ".join(result.name for result in results), [*map(view, views), notes])


def framed(page: str) -> str:
    """For a notebook, whose styles and scripts must not mix with the page's."""
    return (
        f'<iframe title="tokviz" srcdoc="{html.escape(page)}" '
        'style="width: 100%; height: 480px; border: 0; resize: vertical"></iframe>'
    )


def view(packed: bytes | None) -> str:
    return f'<div data-tokens="{base64.b64encode(packed).decode()}"></div>' if packed else ""


def notices(texts: Iterable[str]) -> str:
    return "".join(f'<p class="tv-note" role="note">{escape(text)}</p>' for text in texts)


def title(text: str) -> str:
    return f'<h2 class="tv-title">{escape(text)}</h2>'


def titled(text: str, content: str) -> str:
    """Empty if the content is."""
    return content and title(text) + content


def spaced(text: str) -> str:
    return escape(text).replace(" ", "␣")


def cells(texts: Sequence[str]) -> str:
    """Each in a box, with its spaces to be seen."""
    boxes = (f'<code dir="ltr">{spaced(text)}</code>' for text in texts if text)
    return " ".join(boxes) or "nothing"


def table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], shades: Sequence[Sequence[float]] = ()
) -> str:
    """Empty if there are no rows. A shade between 0 and 1 tints its cell."""

    def cell(row: int, column: int) -> str:
        tint = (
            f' style="background: rgb(230 159 0 / {shades[row][column] / 2:.0%})"' if shades else ""
        )
        return f"<td{tint}><bdi>{escape(rows[row][column])}</bdi></td>"

    body = "".join(
        f"<tr>{''.join(cell(number, column) for column in range(len(row)))}</tr>"
        for number, row in enumerate(rows)
    )
    head = "".join(f'<th scope="col">{escape(heading)}</th>' for heading in headings)
    return body and f'<table class="tv-table"><tr>{head}</tr>{body}</table>'


def _asset(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")
