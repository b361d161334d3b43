"""One browser tab: its store, its results, and the slow actions that it has under way."""

import secrets
import time
from collections.abc import Callable

from tokviz.runtime.errors import SHOWN_ERRORS
from tokviz.ui.state import actions, lint_counts, tokenizing
from tokviz.ui.state.actions import Action
from tokviz.ui.state.jobs import Job, Results
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import State
from tokviz.ui.state.store import Store
from tokviz.ui.state.visitor import Visitor


class Tab:
    def __init__(self, visitor: Visitor, state: State) -> None:
        self.key = secrets.token_urlsafe(24)
        """The browser keeps it for as long as the tab is open, and no link carries it."""
        self.visitor = visitor
        self.store = Store(state)
        self.results = Results(lambda: self.store.on_change())
        self.under_way: dict[Job[None], str] = {}
        """The slow actions that have not finished, with their titles."""
        self.page_load = ""
        """The id of the page load whose actions the store is counting."""
        self.tries = 0
        """How often failures were forgotten."""
        self._version_seen = 0
        self._warming: Job[tokenizing.Tokens] | None = None
        self.connections = 0
        self.last_seen = time.monotonic()
        with visitor.lock:
            visitor.stores.add(self.store)

    def chosen(self, state: State) -> Opened:
        """Return the sidebar's tokenizers, as far as they are open."""
        return self.visitor.tokenizers.get(state, state.tokenizers)

    def notice_changed_files(self) -> None:
        state = self.store.state
        if self.visitor.tokenizers.forget_changed(state, [*state.tokenizers, *state.compared]):
            self.visitor.redraw()

    def work_ahead(self) -> None:
        """While nothing else runs, prepare for a long text, and then count each card's findings.

        Lint also waits until nothing has happened since the last call.
        """
        state, version, _ = self.store.snapshot
        was_idle, self._version_seen = self._version_seen == version, version
        opened = self.chosen(state)
        if opened.loading or self.under_way or self.results.are_running():
            return
        if state.page == "inspect":
            self._warming = tokenizing.warm_up(opened) or self._warming
        if not was_idle or (self._warming and not self._warming.done()):
            return
        is_whole = self.visitor.tokenizer_list.is_known_whole
        handles = [handle for name, handle in opened.handles.items() if is_whole(name)]
        lint_counts.request(handles, self.store.redraw)

    def forget_failures(self) -> None:
        """Let what failed through no fault of its input run again when it is next asked for."""
        self.results.forget_failures()
        self.visitor.tokenizers.forget_failures()
        self.tries += 1
        self.store.redraw()

    def remove_uploads(self) -> None:
        """Delete the visitor's uploaded and trained files, and stop showing them in this tab."""
        self.store.dispatch(actions.forget_uploads)
        self.visitor.remove_uploads()

    def dispatch_later(
        self,
        title: str,
        prepare: Callable[[], Action],
        place: str = "sidebar",
        on_failure: Action = lambda state: state,
    ) -> Job[None]:
        """Prepare an action in the background, and then apply it. An error is shown at `place`."""

        def work(_: object) -> None:
            try:
                self.store.dispatch(prepare())
            except SHOWN_ERRORS as error:
                problem = str(error)
                self.store.dispatch(lambda state: actions.report(on_failure(state), place, problem))

        def finish(_: object) -> None:
            if job.exception() is None:  # Otherwise it stays, for the page to raise.
                self.under_way.pop(job, None)
            self.visitor.redraw()

        self.store.dispatch(actions.report, place, "")
        job = Job(work)
        self.under_way[job] = title
        job.add_done_callback(finish)
        return job
