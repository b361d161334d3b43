"""Whole pages: one HTML file each, which holds its styles and scripts and so works offline."""

from collections.abc import Mapping, Sequence
from functools import partial

from tokviz.analysis.explain.surprisal import Surprisal
from tokviz.model.tokenization import Tokenization
from tokviz.render.blocks import Report, Tokens, notes
from tokviz.render.html import blocks
from tokviz.render.html.templating import render
from tokviz.render.web import token_view
from tokviz.runtime.resources import asset


def document(report: Report) -> str:
    """Return a report as a page, with the script that draws its token views."""
    html = render(
        "page.html",
        "document",
        title=report.title,
        content=blocks.fragment(report.blocks),
        page_style=asset(blocks.STYLE.with_name("page.css")) + asset(blocks.STYLE),
        view_style=asset(token_view.STYLE),
        script=token_view.script() + asset(blocks.STYLE.with_name("page.js")),
    )
    # Users get a plain string: `Markup` would escape whatever they add to it or replace in it.
    return str(html) + "\n"


def tokens_report(
    results: Sequence[Tokenization],
    surprisal: Surprisal | None = None,
    state: Mapping[str, object] | None = None,
) -> str:
    """Return the page of `tokviz show --html`.

    `surprisal` shades the first result. `state` holds the token view's settings and pinned token.
    """
    if surprisal:
        packers = [partial(token_view.pack_surprisal, results[0], surprisal)]
    elif len({result.text for result in results}) == 1:
        packers = [partial(token_view.pack, results, state=state)]
    else:  # The same ids decode to another text in each tokenizer.
        packers = [partial(token_view.pack, [result], decoding=True) for result in results]
    notices = (f"{result.name}: {notice}" for result in results for notice in result.notices)
    title = " · ".join(result.name for result in results)
    return document(Report(title, [*map(Tokens, packers), *notes(notices)]))


def framed(page: str) -> str:
    """Put a page in an iframe, so that its styles and scripts do not mix with a notebook's."""
    return str(render("page.html", "framed", page=page))
