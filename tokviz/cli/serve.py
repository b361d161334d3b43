"""Open the app in a browser."""

import argparse
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence

from tokviz.cli.declaring import argument, flag
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.pools import QUICK

_PORTS = range(8501, 8601)

ARGUMENTS = [
    argument(
        "paths",
        "TOKENIZER_OR_PARENT_DIR",
        "tokenizers to open, or directories whose tokenizers to offer",
        nargs="*",
    ),
    argument("--port", "N", "default: the first free from 8501", type=int),
    argument("--host", "H", "default: 127.0.0.1", default="127.0.0.1"),
    flag("--no-key", "with --host, let guests in without a key"),
    flag("--no-browser", "do not open a browser"),
]


def run(arguments: argparse.Namespace) -> int:
    # The worker starts on another core, while this process imports only what it needs to listen.
    QUICK.warm_up("tokviz.loading.chosen", "tokviz.formats.opening")
    for name in arguments.paths:
        from tokviz.loading.names import locate_as_named

        locate_as_named(name, or_cached=True)
    host = arguments.host
    port = _free_port(host, _PORTS if arguments.port is None else [arguments.port])

    def on_start(url: str) -> None:
        # Not the address with the key: every account can read a program's arguments.
        if not arguments.no_browser and _has_screen():
            threading.Timer(0.3, webbrowser.open, [url]).start()

    from tokviz.ui.server import serve

    serve(arguments.paths, host, port, arguments.no_key, on_start)
    return 0


def _free_port(host: str, ports: Sequence[int]) -> int:
    """Return the first of these ports that can be listened on."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in ports:
        if not 0 < port < 2**16:
            raise TokvizError(f"--port {port}: a port lies between 1 and 65535.")
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            cause = error.strerror
        else:
            return port
    raise TokvizError(f"Cannot listen on {host}, port {ports[0]}: {cause}.")


def _has_screen() -> bool:
    """Tell whether a browser can open. Without a screen, Linux would start one in the terminal."""
    return sys.platform != "linux" or any(map(os.getenv, ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"]))
