"""Read what `connection.js` sends from the browser: a hello, and then numbered actions.

The browser keeps each action until the server acknowledges its number, and sends it again after
a lost connection. The store applies each number once.
"""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.ui.state import actions, dropping, receiving, sharing, workspace
from tokviz.ui.state.state import PAGES, TEXT_BOXES, Question
from tokviz.ui.state.tab import Tab
from tokviz.ui.state.visitors import Hello


def read_hello(message: Mapping[str, Any]) -> Hello:
    known = {key: value for key, value in message.items() if isinstance(value, str)}
    return Hello(**{"page_load": ""} | {key: known[key] for key in Hello._fields if key in known})


def receive(tab: Tab, message: Mapping[str, Any]) -> None:
    """Apply one numbered action. One that makes no sense is acknowledged, and does nothing."""
    if isinstance(number := message.get("number"), int):
        tab.store.receive(number, _action(tab, message))


def receive_drop(tab: Tab, body: bytes) -> dict[str, int]:
    """Act on a pasted text, or on files. If they come without data, return how much to send."""
    end = 4 + int.from_bytes(body[:4], "little")
    try:
        header = json.loads(body[4:end])
    except (ValueError, RecursionError):
        return {}
    match header:
        case {"text": str(text)}:
            tab.dispatch_later("Opening…", partial(dropping.open_text, tab.visitor, text), "page")
        case {"sizes": dict(sizes), "hasData": bool(has_data), "stay": bool(stay)} if all(
            isinstance(size, int) and size >= 0 for size in sizes.values()
        ):
            place = "sidebar" if stay else "page"
            if has_data:
                data = memoryview(body)[end:]
                opening = partial(dropping.open_files, tab.visitor, sizes, data, stay)
                tab.dispatch_later("Opening the upload…", opening, place)
                return {}
            try:
                return receiving.wanted(sizes)
            except TokvizError as error:
                tab.store.dispatch(actions.report, place, str(error))
    return {}


def _action(tab: Tab, message: Mapping[str, Any]) -> actions.Action:
    match message:
        case {
            "type": "edit_text",
            "revision": str(revision),
            "from": int(start),
            "to": int(end),
            "insert": str(insert),
        } if 0 <= start <= end:
            return lambda state: actions.edit_text(state, revision, start, end, insert)
        case {"value": str(value)} if len(value) > limits.TEXT_BYTES:
            pass
        case {"type": "edit_message", "id": str(id), "value": str(value)}:
            return partial(actions.edit_message, id=id, content=value)
        case {"type": "set_control", "id": "edit_text", "value": str(value)}:
            return partial(actions.set_control, name="edit_text", value=value)  # Even if empty.
        case {"type": "set_control", "id": str(name), "value": str(value)} if name in TEXT_BOXES:
            return partial(actions.set_control, name=name, value=value or None)
        case {"type": "set_view", "changes": dict(changes)}:
            reset = {key: None for key, value in changes.items() if value is None}
            return partial(actions.set_view, changes=reset | workspace.valid_view(changes))
        case {"type": "ask", "token": [str(name), int(start), int(id), int(repeat)]}:
            return partial(actions.ask, question=Question(name, id, max(start, 0), max(repeat, 0)))
        case {"type": "go_to", "page": "lint", "tokenizer": str(name)}:
            tab.forget_failures()
            return partial(actions.show, page="lint", controls={"vocabulary_of": name})
        case {"type": "go_to", "page": str(page)} if page in PAGES:
            tab.forget_failures()
            return partial(actions.go_to, page=page)
        case {"type": "return_to", "entry": str(entry), "page": str(page), "query": str(query)}:
            if entry == tab.store.state.entry or entry in tab.store.state.history:
                return partial(actions.return_to, entry=entry)
            return sharing.follow_link(tab.visitor, page, query)  # The entry was forgotten.
    return lambda state: state
