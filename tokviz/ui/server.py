"""What Streamlit needs to serve the app, under `tokviz` and under `streamlit run app.py`.

The rest of the app is imported only once the server listens, while the browser loads Streamlit.
"""

import asyncio
import gc
import threading
import tomllib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

import streamlit as st
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket

from tokviz.runtime.processes import treat_hangup_as_termination
from tokviz.runtime.resources import STREAMLIT_CONFIG
from tokviz.ui.access import Access, AccessMiddleware
from tokviz.ui.accounts import is_loopback
from tokviz.ui.addresses import announce

if TYPE_CHECKING:
    from tokviz.ui.state.visitors import Visitors

_USUAL_GC_THRESHOLD = 2000


class Server:
    def __init__(
        self,
        launch_names: Sequence[str],
        without_key: bool = False,
        on_start: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`on_start` is given the app's address, which holds no key."""
        self._access = Access(without_key)
        self.routes = [
            WebSocketRoute("/{base_path:path}_tokviz", self._connect),
            Route("/{base_path:path}_tokviz/drop", self._drop, methods=["POST"]),
        ]
        self.middleware = [Middleware(AccessMiddleware, self._access), Middleware(_without_dialogs)]
        self._launch_names = launch_names
        self._on_start = on_start
        self._visitors: asyncio.Task[Visitors]

    def script(self) -> None:
        import_module("tokviz.ui.app").main()

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        if threading.current_thread() is threading.main_thread():
            treat_hangup_as_termination()
        self._on_start(announce(self._access))
        self._visitors = asyncio.create_task(asyncio.to_thread(self._import_the_app))
        try:
            yield
        finally:
            (await self._visitors).close()

    def _import_the_app(self) -> "Visitors":
        from tokviz.ui.state.visitors import Visitors

        visitors = Visitors(self._launch_names)
        visitors.warm_up()
        import_module("tokviz.ui.app")
        # The command put collecting off. A server's garbage can hold whole texts, so it must not.
        gc.freeze()
        gc.set_threshold(_USUAL_GC_THRESHOLD)
        return visitors

    async def _connect(self, socket: WebSocket) -> None:
        visitors = await self._visitors
        from tokviz.ui import channel

        await channel.serve(socket, visitors, self._access)

    async def _drop(self, request: Request) -> Response:
        await self._visitors
        from tokviz.ui import channel

        return await channel.receive_drop(request)


def _without_dialogs(app: ASGIApp) -> ASGIApp:
    """Turn off Streamlit's dialog for a lost connection, which takes the focus from the editor.

    Only its host's configuration can. The app has a mark of its own for a lost connection.
    """

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path", "").endswith("/_stcore/host-config"):
            config = {"allowedOrigins": [], "blockErrorDialogs": True}
            await JSONResponse(config)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return answer


def serve(
    paths: Sequence[str], host: str, port: int, without_key: bool, on_start: Callable[[str], None]
) -> None:
    """Run the app with the settings that `streamlit run app.py` has."""
    config = dict(_flatten(tomllib.loads(STREAMLIT_CONFIG.read_text(encoding="utf-8"))))
    config["server.address"], config["server.port"] = host, port
    # Visitors from other machines may know this one by any name.
    config["server.allowedHosts"] += [host if is_loopback(host) else "*"]
    # Streamlit's greeting asks an outside service for this machine's public address.
    config["logger.hideWelcomeMessage"] = True
    server = Server(paths, without_key, on_start)
    parts = {name: getattr(server, name) for name in ("routes", "middleware", "lifespan")}
    st.App(server.script, **parts).run(config=config)


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
