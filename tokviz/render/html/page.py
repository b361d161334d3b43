"""Whole pages: one HTML file each, which holds its styles and scripts and so works offline."""

import base64
from collections.abc import Iterable, Mapping, Sequence

from markupsafe import Markup

from tokviz.analysis.explain.surprisal import Surprisal
from tokviz.model.tokenization import Tokenization
from tokviz.render.html import fragments
from tokviz.render.html.templating import render
from tokviz.render.web import token_view


def document(title: str, parts: Iterable[Markup]) -> str:
    """Wrap fragments in a page, with the script that draws its token views."""
    html = render(
        "page.html",
        "document",
        title=title,
        parts=parts,
        page_style=_read_asset("page.css") + fragments.style(),
        view_style=token_view.style(),
        script=token_view.script() + _read_asset("page.js"),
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
        packed = [token_view.pack_surprisal(results[0], surprisal)]
    elif len({result.text for result in results}) == 1:
        packed = [token_view.pack(results, state=state)]
    else:  # The same ids decode to another text in each tokenizer.
        packed = [token_view.pack([result], decoding=True) for result in results]
    views = [view(data) for data in packed]
    notices = [f"{result.name}: {notice}" for result in results for notice in result.notices]
    title = " · ".join(result.name for result in results)
    return document(title, [*views, fragments.notices(notices)])


def framed(page: str) -> str:
    """Put a page in an iframe, so that its styles and scripts do not mix with a notebook's."""
    return str(render("page.html", "framed", page=page))


def section(*parts: Markup) -> Markup:
    """Put a border around some fragments of a page."""
    return render("page.html", "section", parts=parts)


def view(packed: bytes | None) -> Markup:
    """Embed a token view, from the data of `token_view.pack`. With no data, render nothing."""
    return render("page.html", "view", data=base64.b64encode(packed or b"").decode())


def _read_asset(name: str) -> str:
    return (fragments.ASSETS / name).read_text(encoding="utf-8")
