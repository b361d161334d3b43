"""A stand-in for `client.js`, which drives the store through the real protocol with no browser."""

import json
import struct
import threading
from typing import NamedTuple

from tokviz.ui.state import protocol
from tokviz.ui.state.roles import Role
from tokviz.ui.state.state import new_id
from tokviz.ui.state.updates import Updates

SECONDS = 60


class Painted(NamedTuple):
    serial: int
    text: str
    tokenizers: list[str]
    counts: list[int]
    is_excerpt: bool


class Place(NamedTuple):
    entry: str = ""
    page: str = ""
    query: str = ""


def unpack(update):
    (size,) = struct.unpack_from("<I", update.data)
    header = json.loads(update.data[4 : 4 + size])
    start = 4 + size + -size % 4
    text = update.data[start : start + header["columns"][0][1]].decode()
    counts = [lane["counts"]["tokens"] for lane in header["lanes"]]
    return Painted(update.header["serial"], text, header["keys"], counts, bool(header["excerpt"]))


def utf16_length(text):
    return len(text.encode("utf-16-le")) // 2


class Page:
    """One browser tab. Its actions reach the server only when the test delivers them."""

    def __init__(self, visitors, page="", query="", visitor="", role=Role.OWNER):
        self.visitors, self.role = visitors, role
        self.stored = {"visitor": visitor}
        """The browser's storage, which outlasts a reload."""
        self.history, self.at = [Place("", page, query)], 0
        self.tab = None
        self.load()

    @property
    def state(self):
        return self.tab.store.state

    def load(self):
        """Load the page anew, as a reload does. Actions that were not delivered are gone."""
        self.page_load, self.revision, self.text, self.undo = new_id(), "", None, []
        self.pending, self.number, self.delivered, self.arrival = [], 0, 0, 0
        self.header = self.painted = None
        self.connect()
        self.undo = [text.value for text in self.state.earlier_texts]
        self.poll()

    def connect(self):
        if self.tab:
            self.visitors.disconnect(self.tab)
        hello = {"page_load": self.page_load, "revision": self.revision, **self.stored}
        hello = protocol.read_hello(hello | self.history[self.at]._asdict())
        self.tab, _ = self.visitors.connect(hello, self.role)
        self.stored |= {"visitor": self.tab.visitor.key, "tab": self.tab.key}
        self.updates, self.changed = Updates(self.tab, self.revision), threading.Event()
        self.tab.store.on_change = self.changed.set
        self.delivered = 0  # Whatever is not acknowledged is sent again.

    def send(self, **action):
        self.number += 1
        self.pending.append(action | {"number": self.number})

    def type(self, start, end, insert):
        units = {"from": utf16_length(self.text[:start]), "to": utf16_length(self.text[:end])}
        self.text = self.stored["text"] = self.text[:start] + insert + self.text[end:]
        self.send(type="edit_text", revision=self.revision, insert=insert, **units)

    def travel(self, steps):
        """Press Back or Forward."""
        self.at += steps
        self.send(type="return_to", **self.history[self.at]._asdict())
        self.arrival = self.number

    def deliver(self, count=None):
        for action in [a for a in self.pending if a["number"] > self.delivered][:count]:
            protocol.receive(self.tab, json.loads(json.dumps(action)))
            self.delivered = action["number"]

    def poll(self):
        for update in self.updates.poll():
            if update.header["type"] == "state":
                self.show(update.header)
            else:
                self.painted = unpack(update)

    def show(self, header):
        self.header = header
        self.pending = [a for a in self.pending if a["number"] > header["acknowledged"]]
        if "text" in header:
            self.undo += [] if self.text is None else [self.text]
            self.revision = self.stored["text_revision"] = header["text"]["revision"]
            self.text = self.stored["text"] = header["text"]["value"]
        self.stored["text_entry"] = header["entry"]
        if header["acknowledged"] >= (self.arrival or 0):
            place = Place(header["entry"], header["page"], header["query"])
            if self.arrival is None and place.entry != self.history[self.at].entry:
                self.at += 1
                self.history[self.at :] = [place]
            self.history[self.at], self.arrival = place, None

    @property
    def is_current(self):
        """Tell whether the token view would be shown without the mark of work under way."""
        painted = self.painted
        is_latest = painted and painted.serial == self.header["serial"] and not painted.is_excerpt
        return is_latest and not self.pending

    def sync(self):
        self.deliver()
        self.poll()

    def settle(self):
        """Deliver everything, and on the Inspect page wait for the tokens."""
        self.deliver()
        while True:
            self.changed.clear()
            self.poll()
            if self.state.page != "inspect" or self.is_current:
                return
            assert self.changed.wait(SECONDS), "the tokens never came"
