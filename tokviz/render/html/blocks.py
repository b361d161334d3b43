"""Render blocks, for the app and for reports. `templates/blocks.html` has a macro for each kind."""

import base64
from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup

from tokviz.render.blocks import Block, Section, Tokens
from tokviz.render.html.templating import render

STYLE = Path(__file__).with_name("assets") / "blocks.css"


def fragment(blocks: Iterable[Block]) -> Markup:
    return Markup().join(map(_block, blocks))


def _block(block: Block) -> Markup:
    match block:
        case Section(inner, optional):
            return render("blocks.html", "section", content=fragment(inner), is_framed=not optional)
        case Tokens(packed):
            return render("blocks.html", "tokens", data=base64.b64encode(packed()).decode())
    return render("blocks.html", type(block).__name__.lower(), block=block)
