"""Open the app in a browser."""

import argparse
import socket

from tokviz.core.errors import TokvizError
from tokviz.formats.sources import locate


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="TOKENIZER_OR_PARENT_DIR",
        help="tokenizers to open, or directories whose tokenizers to offer",
    )
    parser.add_argument("--port", type=int, metavar="N", help="default: the first free from 8501")
    parser.add_argument("--host", default="127.0.0.1", metavar="H", help="default: 127.0.0.1")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")


def run(arguments: argparse.Namespace) -> int:
    for name in arguments.paths:
        locate(name)
    _check_address(arguments.host, arguments.port or 0)

    from tokviz.ui.server import serve  # Streamlit is slow to import, and only needed here.

    serve(arguments.paths, arguments.host, arguments.port, open_browser=not arguments.no_browser)
    return 0


def _check_address(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if not 0 <= port < 2**16:
        raise TokvizError(f"--port {port}: a port lies between 1 and 65535.")
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise TokvizError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
