"""The WebSocket between a page and its store. `assets/connection.js` is the other end.

Only a page with a Streamlit session's ticket may connect, so Streamlit's check of the host guards
this socket too. The visitor's role is decided here, once for each connection. What is dropped on
the page can be too large for a WebSocket, and is posted with the same ticket.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from tokviz.runtime import limits
from tokviz.ui.access import Access
from tokviz.ui.session import Session
from tokviz.ui.state import protocol
from tokviz.ui.state.tab import Tab
from tokviz.ui.state.updates import Update, Updates
from tokviz.ui.state.visitors import Visitors, scan_hub_cache

_TICK_SECONDS = 1
"""How often files are checked for changes, and a running job's progress is drawn."""


async def serve(socket: WebSocket, visitors: Visitors, access: Access) -> None:
    session = Session.with_ticket(socket.query_params.get("ticket", ""))
    if session is None:
        await socket.close()
        return
    await socket.accept()
    try:
        hello = protocol.read_hello(await socket.receive_json())
        role = await access.role(socket, hello.owner_key)
        tab, resumed = await asyncio.to_thread(visitors.connect, hello, role)
        try:
            session.attach(tab)
            await _send(socket, _welcome(tab, resumed, has_text=bool(hello.revision)))
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(_receive_actions(socket, tab))
                tasks.create_task(_send_updates(socket, session, Updates(tab, hello.revision)))
                tasks.create_task(_tick(session, visitors))
        finally:
            visitors.disconnect(tab)
    except* WebSocketDisconnect:
        pass  # The page has gone.


async def receive_drop(request: Request) -> Response:
    """Take what `assets/drop.js` posts: the size of a JSON header, that header, and data."""
    session = Session.with_ticket(request.query_params.get("ticket", ""))
    size = request.headers.get("content-length", "")
    if not (session and session.is_attached and size.isdecimal()):
        return Response(status_code=403)
    if int(size) > limits.UPLOAD_BYTES + limits.TEXT_BYTES:
        return Response(status_code=413)
    try:
        body = await request.body()
    except ClientDisconnect:
        return Response(status_code=400)
    return JSONResponse(await asyncio.to_thread(protocol.receive_drop, session.tab, body))


def _welcome(tab: Tab, resumed: bool, has_text: bool) -> Update:
    earlier = [] if has_text else [text.value for text in tab.store.state.earlier_texts]
    keys = {"visitor": tab.visitor.key, "tab": tab.key}
    return Update({"type": "welcome", **keys, "resumed": resumed, "earlier": earlier})


async def _receive_actions(socket: WebSocket, tab: Tab) -> None:
    while True:
        await asyncio.to_thread(protocol.receive, tab, await socket.receive_json())


async def _send_updates(socket: WebSocket, session: Session, updates: Updates) -> None:
    changed, loop = asyncio.Event(), asyncio.get_running_loop()
    session.tab.store.on_change = partial(_wake, loop, changed)
    while True:
        changed.clear()
        for update in updates.poll(redraw_after=session.redraw_after()):
            await _send(socket, update)
        for name, data in session.finished_downloads():
            await _send(socket, Update({"type": "download", "name": name}, data))
        await changed.wait()


def _wake(loop: asyncio.AbstractEventLoop, event: asyncio.Event) -> None:
    with suppress(RuntimeError):  # A job can end after the server has stopped.
        loop.call_soon_threadsafe(event.set)


async def _tick(session: Session, visitors: Visitors) -> None:
    await asyncio.sleep(_TICK_SECONDS)
    scan_hub_cache(session.tab.visitor)  # Not at once, which would delay the first tokens.
    while True:
        await asyncio.to_thread(session.tick)
        await asyncio.to_thread(visitors.tidy, time.monotonic())
        await asyncio.sleep(_TICK_SECONDS)


async def _send(socket: WebSocket, update: Update) -> None:
    if socket.client_state is not WebSocketState.CONNECTED:
        raise WebSocketDisconnect
    await socket.send_bytes(update.encode())
