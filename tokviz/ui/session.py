"""One Streamlit session: a page load that draws a tab's state, again whenever that changes.

A session holds nothing of the user's. A run draws one snapshot of the store and never waits long.
If it shows something as working, it says when the page is to be drawn again.
"""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import streamlit as st

from tokviz.runtime.errors import SHOWN_ERRORS
from tokviz.ui.state import actions
from tokviz.ui.state.jobs import Job
from tokviz.ui.state.open_tokenizers import Opened
from tokviz.ui.state.state import State, new_id
from tokviz.ui.state.store import Snapshot
from tokviz.ui.state.tab import Tab
from tokviz.ui.state.visitor import Visitor

_PATIENCE_SECONDS = 0.15
"""How long one run waits for jobs, so that a quick one is never shown as working."""
_WITHOUT_PROGRESS_SECONDS = 5
"""How often work that reports no progress is drawn. Each run takes the processor from that work."""
_SERIALS = count(time.time_ns() // 1000)
"""They start from the clock, so that they still rise after a restart of the server."""


@dataclass
class Binding:
    """Ties one Streamlit widget to a value in the store."""

    key: str
    """The widget's key. If the store changes the value, another widget takes this one's place."""
    initial: Any
    value: Any
    """What the widget shows."""
    reported: Any = None
    """What the widget last reported, or would have at first."""
    serial: int = field(default_factory=lambda: next(_SERIALS))
    """Higher for each later binding."""

    def is_change(self, reported: object) -> bool:
        """Record what a widget's callback reports, and tell whether the user changed it.

        Streamlit also calls back for a removed widget whose old value the browser sent once more.
        """
        before, self.reported = self.reported, reported
        return bool(reported != before)


class Session:
    _by_ticket: ClassVar[WeakValueDictionary[str, "Session"]] = WeakValueDictionary()

    def __init__(self) -> None:
        self.ticket = secrets.token_urlsafe(24)
        """Lets this session's page connect to the store."""
        self._by_ticket[self.ticket] = self
        self.tab: Tab
        self.is_attached = False
        self.snapshot = Snapshot(State(), version=0, acknowledged=0)
        """What the current run draws, or the last one drew."""
        self.dialog_is_open = False
        self.downloads: dict[str, Job[bytes]] = {}
        """Those that the browser has not been sent, by file name."""
        self._run: str | None = new_id()
        """The id of the last run, or None during one."""
        self._has_drawn = False
        self._deadline = 0.0
        self._clicks: list[Callable[[], object]] = []
        self._waiting_clicks: dict[str, object] = {}
        """The inputs at each click that waits for its result, by the button's key."""
        self._bindings: dict[str, Binding] = {}
        self._earlier_bindings: dict[str, Binding] = {}
        self._awaited: list[Callable[[], object]] = []
        self._watched: list[Callable[[], object]] = []
        self._progress: dict[Job[Any], object] = {}
        """How far each job had got when it was drawn."""

    @classmethod
    def current(cls) -> "Session":
        if "session" not in st.session_state:
            st.session_state.session = cls()
        session: Session = st.session_state.session
        return session

    @classmethod
    def with_ticket(cls, ticket: str) -> "Session | None":
        return cls._by_ticket.get(ticket)

    def attach(self, tab: Tab) -> None:
        self.dispatch = tab.store.dispatch
        self.tab, self.is_attached = tab, True
        tab.store.redraw()

    # For the pages

    @property
    def state(self) -> State:
        return self.snapshot.state

    @property
    def visitor(self) -> Visitor:
        return self.tab.visitor

    @property
    def shows_only_tokens(self) -> bool:
        """Whether this is a first run that leaves out the widgets, whose scripts load slowly."""
        return not self._has_drawn and self.state.page == "inspect"

    @contextmanager
    def run(self) -> Iterator[None]:
        """Act on the clicks since the last run, and take the snapshot that this one draws."""
        self._run, self._awaited, self._watched, self._progress = None, [], [], {}
        self._deadline = time.monotonic() + _PATIENCE_SECONDS
        self._earlier_bindings, self._bindings = self._bindings, {}
        try:
            try:
                while self._clicks:
                    self._clicks.pop(0)()
            finally:
                self.snapshot = self.tab.store.snapshot
            yield
        finally:
            inputs = self.state.inputs
            self._waiting_clicks = {
                key: then
                for key, then in self._waiting_clicks.items()
                if self._awaited and then == inputs
            }
            self._run, self._has_drawn = new_id(), True
            self.tab.store.on_change()

    @contextmanager
    def reporting(self, place: str) -> Iterator[None]:
        """Clear the error at a place on the page, and show there any that the block raises."""
        self.dispatch(actions.report, place, "")
        try:
            yield
        except SHOWN_ERRORS as error:
            self.dispatch(actions.report, place, str(error))

    def on_click(self, act: Callable[[], object]) -> Callable[[], None]:
        """Return a button's callback. It acts after the widgets that changed with the click."""
        return lambda: self._clicks.append(act)

    def on_click_for_result(self, key: str) -> Callable[[], None]:
        """Return the callback of a button that acts on a result, once `was_clicked` says so.

        A click can also commit a widget, and so outdate the result that its button was drawn for.
        It therefore waits until the button is drawn again, unless the inputs change first.
        """
        return self.on_click(
            lambda: self._waiting_clicks.update({key: self.tab.store.state.inputs})
        )

    def was_clicked(self, key: str) -> bool:
        """Tell, once, whether such a button was clicked with the inputs that this run draws."""
        return self._waiting_clicks.pop(key, None) == self.state.inputs

    def bind(self, name: str, value: object, reported: object = None) -> Binding:
        """Return the binding of a widget that is to show this value."""
        binding = self._bindings.get(name) or self._earlier_bindings.get(name)
        if binding is None or binding.value != value:
            binding = Binding(f"{name}-{new_id()}", value, value, reported)
        self._bindings[name] = binding
        return binding

    @property
    def patience(self) -> float:
        """Return the seconds for which this run may still wait."""
        return max(self._deadline - time.monotonic(), 0)

    def open(self, names: Sequence[str]) -> Opened:
        """Return these tokenizers, as far as they are open after a brief wait."""
        opened = self.visitor.tokenizers.get(self.state, names)
        while opened.loading and self.wait_briefly(opened.loading.values()):
            opened = self.visitor.tokenizers.get(self.state, names)
        return opened

    def wait_briefly(self, jobs: Iterable[Future[Any]]) -> bool:
        """Tell whether the jobs are done. If not, the page is drawn again when one more is."""
        _, running = wait(jobs, self.patience)
        if running:
            self.redraw_when(lambda: any(job.done() for job in running))
        return not running

    def redraw_when(self, condition: Callable[[], object]) -> None:
        """Draw the page again once a quick test holds, and until then every few seconds."""
        self._awaited.append(condition)

    def follow(self, job: Job[Any]) -> None:
        """Draw the page again at the next tick after a job has reported progress."""
        self._progress[job] = job.reached

    def watch(self, has_changed: Callable[[], object]) -> None:
        """Draw the page again once a slow test holds, such as one that looks at files."""
        self._watched.append(has_changed)

    def download(self, name: str, make: Callable[[], bytes | str]) -> None:
        """Make a file in the background, and have the browser save it."""

        def work(_: object) -> bytes:
            try:
                data = make()
            except SHOWN_ERRORS as error:
                self.dispatch(actions.report, name, str(error))
                raise
            return data.encode() if isinstance(data, str) else data

        self.dispatch(actions.report, name, "")
        job = self.downloads[name] = Job(work)
        job.add_done_callback(lambda _: self.tab.store.redraw())

    # For the channel

    def redraw_after(self) -> str | None:
        """Return the last run's id if the page has to be drawn again."""
        run = self._run
        is_behind = self.snapshot.version != self.tab.store.snapshot.version
        return run if is_behind or any(holds() for holds in self._awaited) else None

    def tick(self) -> None:
        self.tab.notice_changed_files()
        self.tab.work_ahead()
        if any(has_changed() for has_changed in self._watched):
            self.tab.store.redraw()
        elif self._awaited and self._run:
            is_due = time.monotonic() > self._deadline + _WITHOUT_PROGRESS_SECONDS
            if is_due or any(job.reached != drawn for job, drawn in [*self._progress.items()]):
                self._awaited = [lambda: True]
            self.tab.store.on_change()

    def finished_downloads(self) -> Iterator[tuple[str, bytes]]:
        """Yield each file once. After an unexpected error, its job stays for the page to raise."""
        for name, job in list(self.downloads.items()):
            if job.done() and job.exception() is None:
                yield name, job.result()
                if self.downloads.get(name) is job:
                    del self.downloads[name]
