"""The socket between a page and its store."""

import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.browser import Inspector, free_port, server

APP = Path(__file__).parents[2] / "app.py"


def test_a_socket_without_a_pages_ticket_is_refused(url):
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"{url.replace('http', 'ws')}/_tokviz?ticket=none", proxy=None)


def test_the_app_works_under_a_base_path(browser):
    port = free_port()
    command = [sys.executable, "-m", "streamlit", "run", APP, "--server.headless=true"]
    command += [f"--server.port={port}", "--server.baseUrlPath=tools/tokviz"]
    with server(command, port, "/tools/tokviz") as url, Inspector(browser, f"{url}/") as inspector:
        inspector.paste("mine")
        inspector.go("Lint")
        assert inspector.page.url.startswith(f"{url}/lint?")
        inspector.page.reload()
        inspector.expect_page("Lint")
        inspector.page.go_back()
        expect(inspector.editor).to_have_value("mine")
