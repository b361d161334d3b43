"""The pages, in the order and the groups of the navigation."""

from typing import NamedTuple


class Page(NamedTuple):
    group: str
    module: str
    """It has a function `draw(session, opened)`."""
    purpose: str


def _page(group: str, module: str, purpose: str) -> Page:
    return Page(group, f"tokviz.ui.pages.{module}", purpose)


PAGES = {
    "inspect": _page(
        "Explore", "inspect.page", "See how each tokenizer cuts a text, byte for byte."
    ),
    "vocabulary": _page(
        "Explore", "vocabulary.page", "Search the pieces, and compare vocabularies."
    ),
    "chat": _page("Explore", "chat.page", "See what each chat template makes of a conversation."),
    "regressions": _page("Check", "regressions", "Find where two tokenizers differ, and why."),
    "lint": _page("Check", "lint", "Check one tokenizer for known faults."),
    "data": _page("Check", "data", "See what a model will really learn from its training data."),
    "languages": _page("Measure", "languages", "Compare what each language costs in tokens."),
    "edit": _page("Build", "edit", "Fix or extend a tokenizer, and see what that changes."),
    "train": _page("Build", "train", "Train a tokenizer on a corpus."),
}
"""By address. `state.CONTROLS` lists what each page's link holds."""
