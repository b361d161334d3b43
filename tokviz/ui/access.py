"""Whether the app listens beyond this machine, so that visitors may reach only so much."""

import ipaddress

import streamlit as st


def is_shared() -> bool:
    return not is_loopback(st.get_option("server.address"))


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
