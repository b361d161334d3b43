"""Work out what one connection has to be sent: the state, and on the Inspect page the tokens.

Each request for tokens gets a serial number. The state says which serial is current, and tokens
say which they answer, so the browser always knows whether what it shows is up to date.
"""

import json
import struct
from collections.abc import Iterator, Mapping
from concurrent.futures import wait
from itertools import count
from typing import Any, NamedTuple

from tokviz.ui.state import sharing, tokenizing
from tokviz.ui.state.jobs import Job
from tokviz.ui.state.state import State, Text
from tokviz.ui.state.tab import Tab
from tokviz.ui.state.tokenizing import Request, Tokens

_TYPING_PAUSE_SECONDS = 0.3
_WHOLE_AT_ONCE = 120_000
"""Characters times tokenizers. The whole of such a paste takes hardly longer than an excerpt."""
_SERIALS = count(1)


class Update(NamedTuple):
    header: Mapping[str, Any]
    data: bytes = b""

    def encode(self) -> bytes:
        """Return the header's size, the header as JSON, and the data."""
        header = json.dumps(self.header).encode()
        return b"".join([struct.pack("<I", len(header)), header, self.data])


class _Wanted(NamedTuple):
    request: Request
    serial: int
    text: Text
    """With the place and the kind of its last change."""
    text_serial: int
    """The serial of the first request with this text."""


def _needs_excerpt(wanted: _Wanted) -> bool:
    request = wanted.request
    is_slow = len(request.text) * len(request.choices) > _WHOLE_AT_ONCE
    return not request.as_yaml and (wanted.text.typing or is_slow)


class Updates:
    def __init__(self, tab: Tab, revision: str = "") -> None:
        """`revision` is that of the text which the browser has."""
        self._tab = tab
        self._revision = revision
        self._sent_state: object = None
        self._wanted: _Wanted | None = None
        self._first_paint: tuple[_Wanted, Job[Tokens]] | None = None
        """The running job for a short text, or for an excerpt of a long one."""
        self._first_paint_serial = 0
        self._whole_serial = 0
        self._tries = tab.tries

    def poll(self, **extra: object) -> list[Update]:
        """Return what is new, and start the jobs that the state needs. This never waits.

        The state comes first, with `extra` added.
        """
        state, version, acknowledged = self._tab.store.snapshot
        header = {
            "type": "state",
            "version": version,
            "acknowledged": acknowledged,
            "entry": state.entry,
            "page": state.page,
            "query": sharing.to_query(state),
            "view": state.view,
            "serial": self._current_serial(state),
            **extra,
        }
        if state.text.revision != self._revision:
            self._revision = state.text.revision
            header["text"] = {"revision": state.text.revision, "value": state.text.value}
        changed = [] if header == self._sent_state else [Update(header)]
        self._sent_state = header
        return [*changed, *(self._tokens() if header["serial"] else ())]

    def _current_serial(self, state: State) -> int:
        """Return the serial of the tokens that the state asks for, or 0 while there are none."""
        if state.page != "inspect":
            return 0
        opened = self._tab.chosen(state)
        if opened.loading:
            return 0
        request = Request.of(state, opened)
        wanted = self._wanted
        if wanted is None or request != wanted.request or self._tries != self._tab.tries:
            self._tries = self._tab.tries
            serial = next(_SERIALS)
            same_text = wanted and wanted.request.text == request.text
            text_serial = wanted.text_serial if wanted and same_text else serial
            wanted = self._wanted = _Wanted(request, serial, state.text, text_serial)
        return wanted.serial

    def _tokens(self) -> Iterator[Update]:
        wanted = self._wanted
        assert wanted
        request = wanted.request
        # While the user types, each result is sent and only then is the next job started.
        if self._first_paint and self._first_paint[1].done():
            (painted, job), self._first_paint = self._first_paint, None
            if painted.serial > self._whole_serial:
                yield from self._update(painted, job, whole=not painted.request.is_long)
        if self._whole_serial == wanted.serial:
            return
        if not request.is_long:
            if self._first_paint is None:
                job = self._request_whole(wanted)
                if job.done():
                    yield from self._update(wanted, job, whole=True)
                else:
                    self._first_paint = wanted, job
            return
        known = self._tab.results.find(tokenizing.SLOT, request)
        is_shown = self._first_paint_serial == wanted.serial or (known and known.done())
        if _needs_excerpt(wanted) and not (self._first_paint or is_shown):
            excerpt = Job(lambda _: tokenizing.tokenize_excerpt(request, wanted.text.focus))
            self._first_paint, self._first_paint_serial = (wanted, excerpt), wanted.serial
            excerpt.add_done_callback(lambda _: self._tab.store.on_change())
        whole = self._request_whole(wanted)
        if whole.done():
            yield from self._update(wanted, whole, whole=True)

    def _request_whole(self, wanted: _Wanted) -> Job[Tokens]:
        running = self._first_paint
        excerpt = [running[1]] if running and running[0].request.is_long else []

        def work(job: Job[Tokens]) -> Tokens:
            wait(excerpt)  # It would take several times as long beside this.
            if wanted.request.is_long and wanted.text.typing:
                job.abandoned.wait(_TYPING_PAUSE_SECONDS)
            return tokenizing.tokenize(wanted.request, job)

        return self._tab.results.request(tokenizing.SLOT, wanted.request, work, keep=1)

    def _update(self, wanted: _Wanted, job: Job[Tokens], whole: bool) -> Iterator[Update]:
        if job.was_stopped:
            return
        if whole:
            self._whole_serial = wanted.serial
        text = wanted.text
        header = {"type": "tokens", "serial": wanted.serial, "text": wanted.text_serial}
        header["focus"] = len(text.value[: text.focus].encode(errors="surrogatepass"))
        if job.exception() is None:  # The page raises any other error.
            yield Update(header, job.result().packed)
