"""Find the tab that a page belongs to when it connects, and forget tabs that are long gone."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tokviz.loading.names import settled
from tokviz.ui.state import actions, exports, sharing
from tokviz.ui.state.jobs import Job
from tokviz.ui.state.roles import Role
from tokviz.ui.state.state import State, Text
from tokviz.ui.state.tab import Tab
from tokviz.ui.state.tokenizer_list import FIRST_DEMOS
from tokviz.ui.state.visitor import Visitor

RESULTS_SECONDS = 10 * 60
"""How long a closed tab's results are kept. They can be computed again."""
GUEST_SECONDS = 24 * 3600
"""How long a guest's closed tab is kept. Their uploads go with their last tab."""
_MOST_CLOSED_TABS = 20
"""For each visitor."""
_MOST_ABSENT_VISITORS = 500


class Hello(NamedTuple):
    """What a page says when it connects. A string is empty where the browser has none."""

    page_load: str
    """An id that lasts until the page is loaded again."""
    owner_key: str = ""
    visitor: str = ""
    tab: str = ""
    page: str = ""
    query: str = ""
    entry: str = ""
    """The id of the history entry that the browser is at."""
    text: str | None = None
    """The editor's text, which the browser keeps in case the server has lost it."""
    text_entry: str = ""
    """The history entry that the browser was at when it saved that text."""
    text_revision: str = ""
    """That of the text which it saved."""
    revision: str = ""
    """That of the text in the editor, if the page has one already."""


class Visitors:
    def __init__(self, launch_names: Sequence[str]) -> None:
        self._launch_names = [*map(settled, launch_names)]
        self._tabs: dict[str, Tab] = {}
        self._lock = threading.Lock()

    def warm_up(self) -> None:
        """Open and run the first tokenizers in the background, while the browser is loading."""

        def work(_: object) -> None:
            visitor = Visitor(self._launch_names, Role.OWNER)
            tab = Tab(visitor, _first_state(visitor))
            exports.ids_json(tab, tab.store.state)

        Job(work)  # A page shows any error when it meets it again.

    def connect(self, hello: Hello, role: Role) -> tuple[Tab, bool]:
        """Return the page's tab, and whether this is a page that only lost its connection.

        For a newly loaded page, the tab shows its history entry or else its link. The keys in a
        hello find only tabs and visitors of the connection's own role.
        """
        with self._lock:
            tabs = {key: tab for key, tab in self._tabs.items() if tab.visitor.role is role}
            known = tabs.get(hello.tab)
            if known and known.page_load == hello.page_load:
                known.connections += 1
                return known, True
            visitors = {tab.visitor.key: tab.visitor for tab in tabs.values()}
        visitor = known.visitor if known else visitors.get(hello.visitor)
        if visitor:
            visitor.tokenizer_list.scan_launch_names()
            visitor.tokenizers.forget_missing()
        else:
            visitor = Visitor(self._launch_names, role)

        with self._lock:
            if known is None:
                tab = Tab(visitor, _first_state(visitor))
            else:  # A tab that is still connected has been duplicated, with its key.
                tab = Tab(visitor, known.store.state) if known.connections else known
            tab.connections += 1
            tab.page_load = hello.page_load
            self._tabs[tab.key] = tab
        tab.store.restart_numbering()
        tab.forget_failures()
        _show_address(tab, hello, is_new=known is None)
        return tab, False

    def disconnect(self, tab: Tab) -> None:
        with self._lock:
            tab.connections -= 1
            tab.last_seen = time.monotonic()

    def tidy(self, now: float) -> None:
        """Free what closed tabs hold. The owner's last tab is never dropped."""
        with self._lock:
            by_visitor: dict[Visitor, list[Tab]] = {}
            for tab in sorted(self._tabs.values(), key=lambda tab: -tab.last_seen):
                by_visitor.setdefault(tab.visitor, []).append(tab)
            absent = 0
            for visitor, tabs in by_visitor.items():
                closed = [tab for tab in tabs if not tab.connections]
                absent += len(closed) == len(tabs)
                crowded = len(closed) == len(tabs) and absent > _MOST_ABSENT_VISITORS
                for place, tab in enumerate(closed):
                    age = now - tab.last_seen
                    if age > RESULTS_SECONDS:
                        tab.results.clear()
                    if place >= _MOST_CLOSED_TABS or (
                        not visitor.is_owner and (crowded or age > GUEST_SECONDS)
                    ):
                        del self._tabs[tab.key]
                if not any(tab.key in self._tabs for tab in tabs):
                    visitor.remove_uploads()

    def close(self) -> None:
        """Delete every visitor's files, as the server stops."""
        with self._lock:
            for tab in self._tabs.values():
                tab.visitor.uploads.clear()


def scan_hub_cache(visitor: Visitor) -> None:
    """List the Hub cache in the background, since its library is slow to import."""
    scan = Job(lambda _: visitor.tokenizer_list.scan_hub_cache())
    scan.add_done_callback(lambda _: visitor.redraw())


def _first_state(visitor: Visitor) -> State:
    return actions.choose_tokenizers(State(), visitor.tokenizer_list.launched or FIRST_DEMOS)


def _show_address(tab: Tab, hello: Hello, is_new: bool) -> None:
    store = tab.store
    if hello.text is not None and is_new:
        store.dispatch(lambda state: replace(state, text=Text(hello.text or "", edited=True)))
    elif hello.text is not None and hello.text_entry == store.state.entry:
        store.dispatch(actions.take_saved_text, hello.text, hello.revision or hello.text_revision)

    if hello.entry == store.state.entry or hello.entry in store.state.history:
        store.dispatch(actions.return_to, hello.entry)
        return
    before = store.state
    store.dispatch(sharing.follow_link(tab.visitor, hello.page, hello.query))
    if is_new and hello.text is not None and hello.entry and hello.entry == hello.text_entry:
        # The server was restarted. The browser's text is newer than its link's, and whole.
        text = replace(before.text, revision=hello.revision or before.text.revision)
        store.dispatch(
            lambda state: replace(
                state,
                text=text,
                earlier_texts=(),
                left_out=tuple(part for part in state.left_out if part != "text"),
            )
        )
