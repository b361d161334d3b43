"""The server's copy of the text.

The browser owns the text: writing it back on each rerun would scramble fast typing. It sends one
splice at a time, and the server sends a text only when the text came from here, as a sample does.
"""

import secrets
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

_TYPED = 200
_ALIVE: "WeakValueDictionary[str, EditorText]" = WeakValueDictionary()
"""By key. A session outlives its page by two minutes, so a reloaded page can ask for its text."""


def _new_revision() -> str:
    return secrets.token_hex(8)


@dataclass
class EditorText:
    text: str
    revision: str = field(default_factory=_new_revision)
    in_browser: bool = False
    untouched: bool = True
    """Still the opening text, so a browser that has one of its own keeps that."""
    linked: bool = False
    """Whether that text came from a link, to which the browser's own yields, except on a reload."""
    focus: int = 0
    """The character at which the text last changed."""
    typed: bool = False
    """Whether that change was small, so that more are likely to follow."""
    _last_edit: str | None = None
    _key: str = field(default_factory=lambda: secrets.token_hex(16))

    def __post_init__(self) -> None:
        _ALIVE[self._key] = self

    def replace(self, text: str) -> None:
        self.text, self.revision, self.focus = text, _new_revision(), 0
        self.in_browser = self.untouched = self.typed = False

    def apply(self, edit: dict[str, Any] | None) -> None:
        """Positions are UTF-16 code units, as in JavaScript. With no base, it replaces all."""
        if not edit or edit["revision"] == self._last_edit:
            return
        self._last_edit = edit["revision"]
        if self.untouched and (earlier := _ALIVE.get(edit.get("resume", ""))):
            self.replace(earlier.text)
        if edit["base"] not in (None, self.revision):
            self.revision, self.in_browser = _new_revision(), False
            return
        units = _to_units(self.text) if edit["base"] else b""
        head, tail = units[: 2 * edit["from"]], units[2 * edit["to"] :]
        text = _from_units(head + _to_units(edit["insert"]) + tail)
        if text != self.text:
            self.typed = max(len(edit["insert"]), edit["to"] - edit["from"]) < _TYPED
            self.text, self.focus = text, len(_from_units(head))
        self.revision, self.in_browser, self.untouched = edit["revision"], True, False

    def for_browser(self) -> dict[str, Any]:
        text = None if self.in_browser else self.text
        opening = {"untouched": self.untouched, "linked": self.linked}
        return {"revision": self.revision, "text": text, "key": self._key, **opening}


def _to_units(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


def _from_units(units: bytes) -> str:
    return units.decode("utf-16-le", "surrogatepass")
