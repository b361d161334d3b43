"""Mount the browser's components. `assets/client.js` has a method for each.

While a component's script is loading, Streamlit can hand it the data of two runs in either order.
So all data has a serial, and the browser ignores any that is older than what it has.
"""

import struct
from functools import cache

import streamlit as st

from tokviz.render.web import token_view
from tokviz.runtime import limits
from tokviz.runtime.resources import asset
from tokviz.ui.session import Session
from tokviz.ui.widgets.common import ASSETS

_SCRIPTS = (
    "text_buffer",
    "editor",
    "connection",
    "address",
    "text_boxes",
    "live_view",
    "uploads",
    "drop",
    "client",
)


def client(ticket: str, is_loaded: bool) -> None:
    """Connect the page to the store. Until it `is_loaded`, send all of the app's JavaScript too."""
    name, script = ("connect", _calling("connect")) if is_loaded else ("client", _script())
    mount = st.components.v2.component(f"tokviz_{name}", js=script)
    # Streamlit passes on only a value that has a callback.
    mount(key="connection", data={"ticket": ticket}, on_rerun_change=lambda: None)


def drawn(version: int) -> None:
    """Tell the browser which version of the store the page now shows."""
    _mount("drawn", "drawn", {"version": version, "serial": _serial("drawn", version)})


def editor() -> None:
    _mount("editor", "editor", css=asset(ASSETS / "editor.css"))


def live_view() -> None:
    """Show the tokens of the editor's text, which the browser gets from the store."""
    _mount("liveView", "view", css=asset(token_view.STYLE) + asset(ASSETS / "live_view.css"))


def tokens(packed: bytes, key: str) -> None:
    serial = struct.pack("<d", _serial(key, packed))
    _mount("fixedView", key, serial + packed, asset(token_view.STYLE))


def text_box(label: str, action: str, id: str, value: str, placeholder: str = "") -> None:
    """Show a box that keeps CR, and that sends each change as the action `protocol` names so."""
    data = {
        "label": label,
        "action": action,
        "id": id,
        "value": value,
        "placeholder": placeholder,
        "acknowledged": Session.current().snapshot.acknowledged,
        "limit": limits.CHAT_BYTES,
    }
    key = f"box-{id}"
    _mount("textBox", key, data | {"serial": _serial(key, data)}, asset(ASSETS / "editor.css"))


def _serial(key: str, data: object) -> int:
    """Return a number that rises whenever this component's data changes."""
    return Session.current().bind(f"component-{key}", data).serial


def _mount(method: str, key: str, data: object = None, css: str | None = None) -> None:
    st.components.v2.component(f"tokviz_{method}", js=_calling(method), css=css)(key=key, data=data)


def _calling(method: str) -> str:
    return f"export default (component) => window.tokviz.{method}(component);\n"


@cache
def _script() -> str:
    start = f"window.tokviz ??= new Client({limits.TEXT_BYTES});\n{_calling('connect')}"
    return "\n".join(
        [token_view.script(), *(asset(ASSETS / f"{name}.js") for name in _SCRIPTS), start]
    )
