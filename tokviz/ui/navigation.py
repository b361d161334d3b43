"""The pages, in the order and the groups of the navigation."""

from typing import NamedTuple


class Page(NamedTuple):
    group: str
    module: str
    """Its name under `pages/`. It has a function `draw(session, opened)`."""
    purpose: str


PAGES = {
    "inspect": Page(
        "Explore", "inspect.page", "See how each tokenizer cuts a text, byte for byte."
    ),
    "vocabulary": Page(
        "Explore", "vocabulary.page", "Search the pieces, and compare vocabularies."
    ),
    "chat": Page("Explore", "chat.page", "See what each chat template makes of a conversation."),
    "regressions": Page("Check", "regressions", "Find where two tokenizers differ, and why."),
    "lint": Page("Check", "lint", "Check one tokenizer for known faults."),
    "data": Page("Check", "data", "See what a model will really learn from its training data."),
    "verify": Page("Check", "verify", "Check that what is served works like what was trained."),
    "languages": Page("Measure", "languages", "Compare what each language costs in tokens."),
    "edit": Page("Build", "edit", "Fix or extend a tokenizer, and see what that changes."),
    "train": Page("Build", "train", "Train a tokenizer on a corpus."),
}
"""By address. `state.CONTROLS` lists what each page's link holds."""
