"""The downloads of the Inspect page and of the Share menu.

Each is made from the state at the moment of the click, and waits for that state's tokens. So it
never holds an earlier text's, or an excerpt's.
"""

from collections.abc import Callable
from concurrent.futures import CancelledError, wait
from contextlib import suppress

from tokviz.render.html import page
from tokviz.runtime.errors import TokvizError
from tokviz.ui.state import sharing, tokenizing
from tokviz.ui.state.state import State
from tokviz.ui.state.tab import Tab
from tokviz.ui.state.tokenizing import Request, Tokens


def tokens_csv(tab: Tab, state: State) -> bytes:
    from tokviz.render import tables  # pandas is slow to import.

    return tables.token_csv(list(tokens_of(tab, state).results.values()))


def tokens_html(tab: Tab, state: State) -> str:
    results = tokens_of(tab, state).results
    view = dict(state.view)
    if (pin := view.pop("pin", None)) and pin[0] in results:
        view["pin"] = [list(results).index(pin[0]), *pin[1:]]  # A report has only lane numbers.
    return page.tokens_report(list(results.values()), state=view)


def ids_json(tab: Tab, state: State) -> str:
    results = tokens_of(tab, state).results
    return str(results.get(state.controls.get("tab_of", ""), next(iter(results.values()))).ids)


def workspace_file(tab: Tab, state: State) -> str:
    return sharing.to_file(state, tab.visitor)


BY_FILE_NAME: dict[str, Callable[[Tab, State], bytes | str]] = {
    "tokens.csv": tokens_csv,
    "tokens.html": tokens_html,
    "ids.json": ids_json,
    "workspace.tokviz": workspace_file,
}


def tokens_of(tab: Tab, state: State) -> Tokens:
    """Wait for the tokens of a state's whole text."""
    while (opened := tab.chosen(state)).loading:
        wait(opened.loading.values())
    request = Request.of(state, opened)
    tokens: Tokens | None = None
    if job := tab.results.find(tokenizing.SLOT, request):
        with suppress(CancelledError):  # The user has typed on since the click.
            tokens = job.result()
    tokens = tokens or tokenizing.tokenize(request)
    if not tokens.results:
        raise TokvizError(next(iter(tokens.errors), "Choose a tokenizer in the sidebar first."))
    return tokens
