"""Titles, notices and tables, which the app and the reports share."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path

from markupsafe import Markup

from tokviz.render.html.templating import render

ASSETS = Path(__file__).with_name("assets")


@cache
def style() -> str:
    """Return the CSS for these fragments, and for those of each result."""
    return (ASSETS / "fragments.css").read_text(encoding="utf-8")


def notices(texts: Iterable[str], shown: Collection[str] = ()) -> Markup:
    return render("fragments.html", "notices", texts=[text for text in texts if text not in shown])


def small_print(texts: Iterable[str]) -> Markup:
    return render("fragments.html", "small_print", texts=texts)


def more(count: int, where: str) -> Markup:
    """Say that a list has `count` more entries, and `where` they are. Nothing if it has none."""
    return small_print([f"… and {count:,} more. {where}"] if count > 0 else [])


def title(text: str) -> Markup:
    return render("fragments.html", "title", text=text)


def titled(text: str, content: Markup) -> Markup:
    """Put a title above a fragment. An empty fragment stays empty."""
    return render("fragments.html", "titled", text=text, content=content)


def table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], shades: Sequence[Sequence[float]] = ()
) -> Markup:
    """Render a table of texts, or nothing if there are no rows.

    `shades`, if given, has a number from 0 to 1 for each cell, which tints it.
    """
    return render("fragments.html", "table", headings=headings, rows=rows, shades=shades)
