"""Draw a report's blocks on a page, and offer the report as a file."""

from collections.abc import Callable, Iterable
from itertools import groupby

from tokviz.loading.handle import TokenizerHandle
from tokviz.render.blocks import Block, Entry, Paragraph, Report, Tokens, notes
from tokviz.render.html import page
from tokviz.render.html.blocks import fragment
from tokviz.runtime.notices import Notice, in_app
from tokviz.ui.widgets import components
from tokviz.ui.widgets.common import download, html


def draw(blocks: Iterable[Block], key: str = "") -> None:
    """Draw blocks in the app's terms. `key` sets their token views apart from the page's others."""
    views = 0
    for is_view, run in groupby(blocks, lambda block: isinstance(block, Tokens)):
        if not is_view:
            html(fragment(map(_in_app, run)))
            continue
        for block in run:
            assert isinstance(block, Tokens)
            components.tokens(block.packed(), f"{key}-{views}" if views else key)
            views += 1


def notices(found: Iterable[Notice], *handles: TokenizerHandle) -> None:
    """Draw a result's notices, but not those that the sidebar shows for these tokenizers."""
    on_cards = [n for h in handles for n in (*h.info.notices, *h.named(h.info.notices))]
    draw(notes(notice for notice in found if notice not in on_cards))


def offer(name: str, report: Callable[[], Report], label: str = "Download the report") -> None:
    download(label, name, "One HTML file that works offline.", lambda: page.document(report()))


def _in_app(block: Block) -> Block:
    if isinstance(block, Entry):
        facts = [(term, in_app(value)) for term, value in block.facts]
        return block._replace(text=in_app(block.text), facts=facts)
    return block._replace(text=in_app(block.text)) if isinstance(block, Paragraph) else block
