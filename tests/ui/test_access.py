"""Who the app's owner is. A stranger is a relay to the test's own server, under another user id."""

import http.client
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.browser import TOKVIZ, Inspector, free_port, link, wait_until, wait_until_healthy
from tests.processes import heed_signals
from tokviz.runtime.resources import DEMOS
from tokviz.ui import accounts
from tokviz.ui.state.corpora import corpora_under
from tokviz.ui.state.roles import Role
from tokviz.ui.state.visitors import Hello, Visitors

RELAY = """
import encodings.idna, os, socket, sys, threading
os.setuid(int(sys.argv[2]))
def pump(source, target):
    try:
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        pass
with socket.create_server(("127.0.0.1", 0)) as listener:
    print(listener.getsockname()[1], flush=True)
    while True:
        ends = listener.accept()[0], socket.create_connection(("127.0.0.1", int(sys.argv[1])))
        for pair in (ends, ends[::-1]):
            threading.Thread(target=pump, args=pair, daemon=True).start()
"""
NOBODY = 65534
ADD_BOX = "Path or Hub name"


@contextmanager
def relay(port, user=NOBODY):
    if os.geteuid():
        pytest.skip("only root can run a relay under another user id")
    words = [sys.executable, "-c", RELAY, str(port), str(user)]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


class App:
    """A running app, a stranger's way to it, and the keys that it printed."""

    def __init__(self, process, url, stranger, log):
        self.process, self.url, self.stranger, self.log = process, url, stranger, log
        self.keys = re.findall(r"\?key=(\S+)", log.read_text())


@contextmanager
def running(folder, *words, **variables):
    port, log = free_port(), folder / "log"
    command = [*TOKVIZ, *map(str, words), "--port", str(port), "--no-browser"]
    environment = os.environ | {"TMPDIR": str(folder)} | variables
    with relay(port) as stranger, log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=environment, preexec_fn=heed_signals
        )
        try:
            wait_until_healthy(url := f"http://127.0.0.1:{port}", process)
            yield App(process, url, stranger, log)
        finally:
            process.terminate()
            process.wait(30)
    assert "Traceback" not in log.read_text()


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    folder = shutil.copytree(DEMOS / "chat", tmp_path_factory.mktemp("home") / "run")
    (folder / "train.jsonl").write_text('{"text": "a private sentence"}\n')
    (folder / "README.md").write_text("Private notes")
    return folder


@pytest.fixture(scope="module")
def local(private, tmp_path_factory):
    with running(tmp_path_factory.mktemp("local"), private) as app:
        yield app


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    with running(folder, "--host", "0.0.0.0", TOKVIZ_KEY="our team&key") as app:
        yield app


def request(url, method="GET", **headers):
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.netloc)) as connection:
        connection.request(method, f"{parts.path}?{parts.query}".rstrip("?"), headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode(errors="replace")


def is_owner(inspector):
    guest = inspector.sidebar.get_by_text("You are a guest")
    expect(guest.or_(inspector.page.get_by_label(ADD_BOX))).to_be_visible()
    return not guest.count()


def test_another_account_is_a_guest_and_the_owner_needs_no_key(browser, local, private):
    data = {"data_corpus": str(private / "train.jsonl")}
    with Inspector(browser, link(local.url, "data", controls=data), on_inspect=False) as owner:
        assert is_owner(owner)
        expect(owner.page.locator(".st-key-row")).to_contain_text("private")
    address = link(local.stranger, "data", controls=data, t=[str(private), str(DEMOS / "bpe")])
    with Inspector(browser, address, on_inspect=False) as guest:
        assert not is_owner(guest)
        expect(guest.page.get_by_text("does not offer that corpus")).to_be_visible()
        expect(guest.sidebar.get_by_role("alert")).to_contain_text("a guest can open only")
        guest.go("Train")
        expect(guest.button("Train")).to_be_visible()
        expect(guest.page.get_by_label("Directory")).to_have_count(0)
        expect(guest.page.get_by_role("button", name="Well-known")).to_have_count(0)


def test_the_owners_own_tunnel_needs_no_key(browser, local):
    with relay(urlsplit(local.url).port, os.geteuid()) as tunnel, Inspector(browser, tunnel) as own:
        assert is_owner(own)


def test_the_printed_key_makes_the_owner_and_leaves_the_address(browser, local):
    (key,) = local.keys
    assert local.log.stat().st_mode & 0o077 == 0
    with closing(browser.new_context()) as context:
        with Inspector(context, f"{local.stranger}/?t=bytes&key={key}&text=kept") as owner:
            assert is_owner(owner)
            assert (owner.painted_text(), key in owner.page.url) == ("kept", False)
        assert key not in str(context.cookies())  # Other ports of this host would be sent it.
        with Inspector(context, f"{local.stranger}/?key=stale") as later:
            assert is_owner(later)


def test_a_shared_app_needs_the_guests_key(browser, shared):
    owners, guests = shared.keys
    assert guests == "our%20team%26key"
    with closing(browser.new_context()) as context:
        page = context.new_page()
        for query in ("", "?key=wrong"):
            assert page.goto(f"{shared.stranger}/lint{query}").status == 403
            expect(page.get_by_role("heading")).to_have_text("This app needs a key")
        with Inspector(context, f"{shared.stranger}/?key={guests}") as guest:
            assert (is_owner(guest), "key" in guest.page.url) == (False, False)
            guest.upload(DEMOS / "char")
            expect(guest.lanes.last).to_have_text("char")
        with Inspector(context, f"{shared.stranger}/?key={owners}") as owner:
            assert is_owner(owner)
    with Inspector(browser, shared.url) as owner:
        assert is_owner(owner)


@pytest.mark.slow
def test_nothing_but_static_files_is_served_without_the_key(shared):
    assert request(f"{shared.stranger}/_stcore/health")[0] == 200
    paths = {"/": "GET", "/media/a.svg": "GET", "/_stcore/upload_file/a/b": "PUT"}
    paths |= {"/_stcore/metrics": "GET", "/static/../media/a.svg": "GET"}
    for path, method in paths.items():
        status, _, text = request(shared.stranger + path, method)
        assert (status, "needs a key" in text) == (403, True)
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"{shared.stranger.replace('http', 'ws')}/_stcore/stream", proxy=None)
    with connect(f"{shared.url.replace('http', 'ws')}/_stcore/stream", proxy=None) as own:
        assert own.response.status_code == 101


@pytest.mark.slow
@pytest.mark.parametrize("header", [{"X-Forwarded-For": "127.0.0.1"}, {"Host": "rebound.test"}])
def test_the_owners_proxy_or_a_rebound_name_is_not_the_owner(shared, header):
    assert request(f"{shared.url}/")[0] == 200
    assert request(f"{shared.url}/", **header)[0] == 403


@pytest.mark.slow
def test_a_page_on_another_port_can_neither_connect_nor_upload_nor_frame(local):
    with pytest.raises(InvalidStatus, match="403"):
        connect(
            f"{local.url.replace('http', 'ws')}/_stcore/stream", origin=local.stranger, proxy=None
        )
    upload = f"{local.url}/_stcore/upload_file/a/b"
    assert "only its own pages" in request(upload, "PUT", Origin=local.stranger)[2]
    assert request(f"{local.url}/")[1]["Content-Security-Policy"] == "frame-ancestors 'self'"


def test_no_key_opens_it_to_guests_and_a_hangup_removes_their_uploads(browser, tmp_path):
    with running(tmp_path, "--host", "0.0.0.0", "--no-key") as app:
        assert len(app.keys) == 1
        with Inspector(browser, app.stranger) as guest:
            assert not is_owner(guest)
            guest.upload(DEMOS / "char")
            expect(guest.lanes.last).to_have_text("char")
        assert [*tmp_path.glob("tokviz-*")]
        app.process.send_signal(signal.SIGHUP)
        app.process.wait(30)
        assert not [*tmp_path.glob("tokviz-*")]


def test_a_killed_worker_can_be_retried_and_a_reload_forgets_it(browser, local, tmp_path):
    """The template spins, so that its worker is busy when it is killed."""
    loop = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    model = shutil.copytree(DEMOS / "chat", tmp_path / "model")
    (model / "chat_template.jinja").write_text(loop)
    (data := tmp_path / "a.jsonl").write_text('[{"role": "user", "content": "a"}]\n' * 2)
    server = psutil.Process(local.process.pid)

    def kill_the_templates_worker():
        def spinning():
            inner = [p for worker in server.children() for p in worker.children()]
            return [process for process in inner if process.cpu_times().user > 0.5]

        assert wait_until(spinning, 60)
        spinning()[0].kill()

    page = browser.new_page()
    page.goto(link(local.url, "data", t=str(model), controls={"data_corpus": str(data)}))
    retry, failure = page.get_by_role("button", name="Retry"), page.get_by_role("alert")
    for again in (retry.click, page.reload):
        kill_the_templates_worker()
        expect(failure).to_contain_text("stopped from outside")
        expect(failure).not_to_contain_text("model")
        expect(retry).to_be_visible()
        again()
        expect(page.get_by_text("Checking every row")).to_be_visible()
    page.close()


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
@pytest.mark.parametrize("lookup", [accounts.by_socket_table, accounts.by_process_table])
def test_both_ways_to_find_a_connections_account(host, lookup):
    try:
        listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else 2)
    except OSError:
        pytest.skip("this machine has no IPv6")
    with listener:
        server = listener.getsockname()[:2]
        with socket.create_connection(server) as own, listener.accept()[0]:
            client = own.getsockname()[:2]
            assert lookup(client, server)
            own.close()
            assert not lookup(client, server)
        if host == "127.0.0.1":
            with relay(server[1]) as url, socket.create_connection((host, urlsplit(url).port)):
                connection, client = listener.accept()
                with connection:
                    assert not lookup(client, server)


def test_a_guest_cannot_take_over_the_owners_tab_by_its_keys():
    visitors = Visitors([])
    own, _ = visitors.connect(Hello("load"), Role.OWNER)
    tab, resumed = visitors.connect(Hello("load", visitor=own.visitor.key, tab=own.key), Role.GUEST)
    assert (resumed, tab.visitor.is_owner) == (False, False)


def test_an_uninvited_guest_gets_no_private_corpus(private):
    assert "run/train.jsonl" in corpora_under(private, Role.GUEST)
    assert not corpora_under(private, Role.UNINVITED)
