"""Print the addresses of the app when it starts: the owner's, and if it is shared the guests'."""

import os
import socket
import stat
import sys
from contextlib import suppress
from urllib.parse import quote

import streamlit as st

from tokviz.runtime.errors import TokvizError
from tokviz.ui.access import Access

_EVERY_INTERFACE = (None, "", "0.0.0.0", "::")


def announce(access: Access) -> str:
    """Print the addresses, and return the owner's without its key."""
    host = st.get_option("server.address")
    is_everywhere = host in _EVERY_INTERFACE
    own = _address("localhost" if is_everywhere else host)
    lines = [f"tokviz is running at {own}?key={access.owner_key}  (Ctrl-C stops it)"]
    if access.is_shared:
        key = f"?key={quote(access.guest_key, safe='')}" if access.guest_key else ""
        guests = _address(socket.gethostname() if is_everywhere else host)
        lines.append(f"Keep that address to yourself. Guests open {guests}{key}")
    with suppress(TokvizError, OSError):  # The app needs no standard output.
        _make_log_private()
        print(*lines, sep="\n", flush=True)
    return own


def _address(host: str) -> str:
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    name = f"[{host}]" if ":" in host else host
    base = st.get_option("server.baseUrlPath").strip("/")
    return f"{scheme}://{name}:{st.get_option('server.port')}/{base}{'/' * bool(base)}"


def _make_log_private() -> None:
    """If standard output is a file, such as a job's log, keep other accounts from its key."""
    mode = os.fstat(1).st_mode
    if sys.platform != "win32" and stat.S_ISREG(mode):
        os.fchmod(1, stat.S_IMODE(mode) & 0o700)
