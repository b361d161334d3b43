"""Fragments that only the app shows: its navigation, messages and the sidebar's cards."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from markupsafe import Markup

from tokviz.loading.chosen import ChosenTokenizer
from tokviz.model.backend import TokenizerInfo
from tokviz.render.html import blocks
from tokviz.render.html.templating import render
from tokviz.render.text.labels import file_size

Tone = Literal["error", "note"]


class Link(NamedTuple):
    """A link of the navigation."""

    group: str
    title: str
    page: str


def stylesheet(*files: Path) -> Markup:
    """Render one style element, with the app's CSS files and the CSS of the blocks."""
    css = "".join(file.read_text(encoding="utf-8") for file in files) + blocks.style()
    return render("app.html", "stylesheet", css=css)


def navigation(links: Iterable[Link], current: str) -> Markup:
    groups = [(group, list(pages)) for group, pages in groupby(links, lambda link: link.group)]
    return render("app.html", "navigation", groups=groups, current=current)


def purpose(title: str, text: str) -> Markup:
    return render("app.html", "purpose", title=title, text=text)


def working(title: str, seconds: int, share: float | None) -> Markup:
    """Render the mark of work under way. `share` is how much is done, if that is known."""
    return render("app.html", "working", title=title, seconds=seconds, share=share)


def bold(text: str) -> Markup:
    return render("app.html", "bold", text=text)


def message(text: str, tone: Tone) -> Markup:
    return render("app.html", "message", text=text, tone=tone)


def cards(choices: Iterable[ChosenTokenizer]) -> Markup:
    """Render a card for each tokenizer, with what it is and the options chosen for it."""
    return Markup().join(_card(choice) for choice in choices)


def _card(choice: ChosenTokenizer) -> Markup:
    handle = choice.handle
    return render(
        "app.html",
        "card",
        name=handle.name,
        info=handle.info,
        roles=_roles(handle.info),
        file=handle.file,
        file_size=file_size(handle.size) if handle.file else None,
        options=option_names(choice),
    )


def _roles(info: TokenizerInfo) -> list[str]:
    ids = {"BOS": info.bos, "EOS": info.eos, "padding": info.pad}
    roles = [f"{role} {id}" for role, id in ids.items() if id is not None]
    if info.chat_template:
        roles.append("chat template")
    return roles


def option_names(choice: ChosenTokenizer) -> list[str]:
    """Name the options that are set, other than the assumptions."""
    options = []
    if choice.bos:
        options.append("BOS")
    if choice.eos:
        options.append("EOS")
    if choice.preprocess:
        options.append(choice.preprocess)
    if choice.max_len:
        options.append(f"at most {choice.max_len:,} tokens")
    return options
