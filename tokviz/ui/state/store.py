"""Hold one tab's state, and apply actions to it one at a time."""

import threading
from collections.abc import Callable
from typing import Concatenate, NamedTuple, ParamSpec

from tokviz.ui.state.state import State

P = ParamSpec("P")


class Snapshot(NamedTuple):
    state: State
    version: int
    """Rises whenever the page may have to be drawn again."""
    acknowledged: int
    """The number of the browser's last action that the state includes."""


class Store:
    def __init__(self, state: State) -> None:
        self.snapshot = Snapshot(state, version=1, acknowledged=0)
        self.on_change: Callable[[], None] = lambda: None
        """Called after each change, from any thread. It must not block."""
        self._lock = threading.Lock()

    @property
    def state(self) -> State:
        return self.snapshot.state

    def dispatch(
        self, action: Callable[Concatenate[State, P], State], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Apply an action to the current state."""
        with self._lock:
            state, version, acknowledged = self.snapshot
            changed = action(state, *args, **kwargs).without_old_problems(state)
            self.snapshot = Snapshot(changed, version + 1, acknowledged)
        self.on_change()

    def receive(self, number: int, action: Callable[[State], State]) -> None:
        """Apply an action of the browser's, unless it is one that was sent before."""
        with self._lock:
            state, version, acknowledged = self.snapshot
            if number > acknowledged:
                changed = action(state).without_old_problems(state)
                self.snapshot = Snapshot(changed, version + 1, number)
        self.on_change()

    def restart_numbering(self) -> None:
        """Expect the actions of a newly loaded page, which counts from 1 again."""
        with self._lock:
            self.snapshot = self.snapshot._replace(acknowledged=0)

    def redraw(self) -> None:
        """Have the page drawn again, because a result has come or a file has changed."""
        self.dispatch(lambda state: state)
