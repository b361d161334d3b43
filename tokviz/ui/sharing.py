"""What visitors may reach once the app listens beyond this machine."""

import ipaddress
from pathlib import Path

import streamlit as st

from tokviz.formats import hub


def is_shared() -> bool:
    return not is_loopback(st.get_option("server.address"))


def shared_roots(path: Path) -> tuple[Path, ...]:
    """What may be read for a path given at launch. A tokenizer's file needs its neighbours, and a
    snapshot in a Hub cache is links to its repository's blobs."""
    directory = path if path.is_dir() else path.parent
    roots = [path, directory]
    if hub.cached_repository(directory):
        roots.append(directory.parent.parent / "blobs")
    return tuple(dict.fromkeys(root.resolve() for root in roots))


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
