"""Decide who may reach the app, and who among them is its owner.

- The owner connects on loopback from the account that started the app, or has the owner's key.
- If the app is shared, that is if it listens beyond loopback, anyone else needs the guests' key.
- A page of another origin is refused, and no such page may frame the app.

An address with `?key=` is answered with a redirect to the same address without it, and a cookie
that admits the browser as a guest. Browsers send a cookie to every port of a host, and so to other
accounts' servers too. `client.js` therefore moves the owner's key out of its cookie at once, into
`localStorage`, and sends it only on the app's own WebSocket.
"""

import asyncio
import hashlib
import hmac
import os
import re
import secrets
from urllib.parse import quote, urlencode, urlsplit

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokviz.ui.accounts import is_from_this_account, is_loopback
from tokviz.ui.state.roles import Role

KEY_VARIABLE = "TOKVIZ_KEY"

_PARAMETER = "key"
_OWNER_COOKIE = "tokviz-owner-key"
_COOKIE_SECONDS = 30 * 86_400
_PORT = re.compile(r":([0-9]+)$")
_PROXY_HEADER = re.compile("forwarded|x-forwarded-.*|x-real-ip|via")
_PUBLIC_PATH = re.compile(r"/(static(/[\w-][\w.-]*)+|_stcore/health|favicon\.\w+)")
"""Streamlit's own files, which tell nothing about this machine."""


class Access:
    """The keys of one run of the app."""

    def __init__(self, without_key: bool = False) -> None:
        """`without_key` opens a shared app to guests who have no key."""
        self.owner_key = secrets.token_urlsafe(24)
        self._guest_key = os.environ.get(KEY_VARIABLE) or secrets.token_urlsafe(24)
        self._admission = hashlib.sha256(os.fsencode(self._guest_key)).hexdigest()
        self._without_key = without_key

    @property
    def is_shared(self) -> bool:
        return not is_loopback(st.get_option("server.address"))

    @property
    def guest_key(self) -> str | None:
        """The key that guests need, if any."""
        return self._guest_key if self.is_shared and not self._without_key else None

    async def role(self, connection: HTTPConnection, key: str) -> Role:
        """Return the role of an admitted connection, whose browser has stored this key."""
        if _equal(key, self.owner_key) or await _is_own_account(connection):
            return Role.OWNER
        return Role.GUEST if self.is_shared else Role.UNINVITED

    async def instead(self, connection: HTTPConnection) -> Response | None:
        """Return the response that a request gets in place of the app's, if it gets one."""
        if not _has_own_origin(connection):
            return PlainTextResponse("tokviz answers only its own pages.", 403)
        key = connection.query_params.get(_PARAMETER)
        if key is not None and connection.scope.get("method") == "GET":
            return self._remember(connection, key)
        if (
            self.guest_key is None
            or _is_public(connection.scope["path"])
            or _equal(connection.cookies.get(_cookie_name(connection), ""), self._admission)
            or await _is_own_account(connection)
        ):
            return None
        from tokviz.render.html.templating import render  # The server listens sooner without it.

        return HTMLResponse(render("page.html", "needs_key"), 403)

    def _remember(self, connection: HTTPConnection, key: str) -> Response:
        """Redirect to the address without its key. It is relative, to hold behind a proxy."""
        query = [pair for pair in connection.query_params.multi_items() if pair[0] != _PARAMETER]
        page = quote(connection.scope["path"].rpartition("/")[2])
        response = RedirectResponse(f"./{page}{'?' * bool(query)}{urlencode(query)}", 303)
        is_owner = _equal(key, self.owner_key)
        if is_owner:
            response.set_cookie(_OWNER_COOKIE, key)
        if self.guest_key and (is_owner or _equal(key, self.guest_key)):
            name = _cookie_name(connection)
            response.set_cookie(name, self._admission, _COOKIE_SECONDS, httponly=True)
        return response


class AccessMiddleware:
    """Puts every request to `Access` first: pages, uploads, media and both WebSockets."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unframed(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.append("Content-Security-Policy", "frame-ancestors 'self'")
            await send(message)

        is_request = scope["type"] != "lifespan"
        response = await self._access.instead(HTTPConnection(scope)) if is_request else None
        if response and scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await (response or self._app)(scope, receive, send_unframed)


async def _is_own_account(connection: HTTPConnection) -> bool:
    """Tell whether this account made the connection for itself.

    A proxy connects for anyone. Another site's page can have its name resolve to 127.0.0.1.
    """
    client, server = connection.scope.get("client"), connection.scope.get("server")
    is_proxied = any(map(_PROXY_HEADER.fullmatch, connection.headers))
    name = _PORT.sub("", connection.headers.get("host", "")).strip("[]")
    is_direct = not is_proxied and (is_loopback(name) or name == "0.0.0.0")
    if not (client and server and is_direct):
        return False
    return await asyncio.to_thread(is_from_this_account, client, server)


def _has_own_origin(connection: HTTPConnection) -> bool:
    """Tell whether no other site's page made the request. Another port is another site."""
    headers = connection.headers
    if (origin := headers.get("origin")) is None:
        return True
    named = [headers.get("host"), headers.get("x-forwarded-host")]
    # The owner can tell Streamlit about a proxy that changes the host's name.
    named += [urlsplit(url).netloc or url for url in st.get_option("server.corsAllowedOrigins")]
    return origin.partition("://")[2] in filter(None, named)


def _is_public(path: str) -> bool:
    base = st.get_option("server.baseUrlPath").strip("/")
    return bool(_PUBLIC_PATH.fullmatch(path.removeprefix(f"/{base}") if base else path))


def _cookie_name(connection: HTTPConnection) -> str:
    """Name the cookie by the port, so that two apps on one host do not replace each other's."""
    port = _PORT.search(connection.headers.get("host", ""))
    return f"tokviz-guest-{port[1] if port else ''}"


def _equal(given: str, secret: str) -> bool:
    return hmac.compare_digest(*(text.encode(errors="replace") for text in (given, secret)))
