"""Start the app with the settings that `streamlit run app.py` has."""

import ipaddress
import tomllib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import streamlit as st

from tokviz.core.resources import STREAMLIT_CONFIG


def serve(paths: Sequence[str], host: str, port: int | None, open_browser: bool) -> None:
    from tokviz.ui.app import main  # The app asks this module whether it is shared.

    config = dict(_flatten(tomllib.loads(STREAMLIT_CONFIG.read_text(encoding="utf-8"))))
    config["server.address"] = host
    # Visitors from other machines may know this one by any name.
    config["server.allowedHosts"] += [host if is_loopback(host) else "*"]
    if port:
        config["server.port"] = port
    if not open_browser:
        config["server.headless"] = True
    st.App(partial(main, paths)).run(config=config)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
