"""Tell whether a loopback connection comes from the account that runs this process."""

import ipaddress
import os
import sys
from contextlib import suppress
from pathlib import Path

Address = tuple[str, int]

_ESTABLISHED = "01"
"""A socket that its program has closed is listed as root's, whoever opened it."""
_ROOTLESS_CONTAINER = Path("/run/.containerenv")
"""Podman forwards every account's connections from a socket of the container's own root."""


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or _unmapped(host or "").is_loopback
    except ValueError:
        return False


def is_from_this_account(client: Address, server: Address) -> bool:
    """Look up who owns the client's socket. False if that is another account, or is not known."""
    if not is_loopback(client[0]):
        return False
    if sys.platform == "linux":
        return not _ROOTLESS_CONTAINER.exists() and by_socket_table(client, server)
    return by_process_table(client, server)


def by_socket_table(client: Address, server: Address) -> bool:
    """Ask Linux, which lists every socket with its user id: an SSH tunnel's too."""
    wanted = _endpoint(*client), _endpoint(*server)
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError), open(table) as lines:  # noqa: PTH123
            for line in lines:
                _, local, remote, state, _, _, _, user, _, inode, *_ = line.split()
                is_open = state == _ESTABLISHED and inode != "0"
                if is_open and (_parse_endpoint(local), _parse_endpoint(remote)) == wanted:
                    return int(user) == os.geteuid()
    return False


def by_process_table(client: Address, server: Address) -> bool:
    """Search this account's processes, which is all that macOS lets a user see."""
    import psutil

    wanted, user = (_endpoint(*client), _endpoint(*server)), psutil.Process().username()
    for process in psutil.process_iter(["username"]):
        with suppress(psutil.Error):
            sockets = process.net_connections("tcp") if process.info["username"] == user else []
            if any(
                (_endpoint(*s.laddr), _endpoint(*s.raddr)) == wanted for s in sockets if s.raddr
            ):
                return True
    return False


def _parse_endpoint(text: str) -> Address:
    """Read `0100007F:2135`, which has an address's 32-bit words in the machine's byte order."""
    address, _, port = text.partition(":")
    words = (int(address[at : at + 8], 16) for at in range(0, len(address), 8))
    return _endpoint(b"".join(word.to_bytes(4, sys.byteorder) for word in words), int(port, 16))


def _endpoint(host: str | bytes, port: int) -> Address:
    return str(_unmapped(host)), port


def _unmapped(host: str | bytes) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Parse an address. A dual-stack socket writes 127.0.0.1 as ::ffff:127.0.0.1."""
    address = ipaddress.ip_address(host)
    return getattr(address, "ipv4_mapped", None) or address
