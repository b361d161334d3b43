"""Start the app with the settings that `streamlit run app.py` has."""

import threading
import tomllib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any

import streamlit as st

from tokviz.runtime.resources import STREAMLIT_CONFIG
from tokviz.ui.access import is_loopback


def serve(paths: Sequence[str], host: str, port: int, on_start: Callable[[], None]) -> None:
    config = dict(_flatten(tomllib.loads(STREAMLIT_CONFIG.read_text(encoding="utf-8"))))
    config["server.address"], config["server.port"] = host, port
    # Visitors from other machines may know this one by any name.
    config["server.allowedHosts"] += [host if is_loopback(host) else "*"]
    # Streamlit's greeting asks an outside service for this machine's public address.
    config["logger.hideWelcomeMessage"] = True

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        on_start()
        # The pages are imported while the browser loads Streamlit's own scripts.
        threading.Thread(target=import_module, args=["tokviz.ui.app"], daemon=True).start()
        yield

    def script() -> None:
        from tokviz.ui.app import main

        main(paths)

    st.App(script, lifespan=lifespan).run(config=config)


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
