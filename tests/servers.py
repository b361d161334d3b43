"""Start the real llama-server and the real Ollama on loopback, and mocks of other servers."""

import json
import os
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import urllib3

from tests import slow
from tests.processes import free_port

_INSTALLED = Path(__file__).parents[1] / ".venv"
_STARTING_SECONDS = 120


def program(name, environment):
    slow.require_mark(name)
    found = shutil.which(name, path=_INSTALLED / environment / "bin") or shutil.which(name)
    if found is None:
        pytest.skip(f"`make engines` installs {name}")
    return found


@contextmanager
def llama_server(file, *flags):
    """Serve a GGUF file that has weights, and yield the address."""
    port = free_port()
    words = [program("llama-server", "llama"), "-m", file, "--host", "127.0.0.1", "--port", port]
    words += ["--offline", "--no-webui", "--no-warmup", "--fit", "off", "--threads", 1, *flags]
    with _running(words, port, "/health", Path(file).with_suffix(f".{port}.log")) as address:
        yield address


@contextmanager
def ollama(home):
    """Yield Ollama's address, and a function that creates a model from a Modelfile's lines."""
    port, binary = free_port(), program("ollama", "ollama")
    settings = {"HOME": str(home), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    environment = {"PATH": os.environ["PATH"], **settings}

    def create(name, *lines):
        (home / "Modelfile").write_text("\n".join(lines), encoding="utf-8")
        words = [binary, "create", name, "-f", home / "Modelfile"]
        subprocess.run(words, env=environment, check=True, capture_output=True)
        return f"{address}#{name}"

    with _running([binary, "serve"], port, "/", home / "log", environment) as address:
        yield address, create


@contextmanager
def _running(words, port, health, log, environment=None):
    address, deadline = f"http://127.0.0.1:{port}", time.monotonic() + _STARTING_SECONDS
    with log.open("wb") as output:
        process = subprocess.Popen(
            [*map(str, words)], env=environment, stdout=output, stderr=output, process_group=0
        )
    try:
        while not _is_up(address + health):
            assert process.poll() is None, log.read_text(errors="replace")[-2000:]
            assert time.monotonic() < deadline, "The server did not start."
            time.sleep(0.02)
        yield address
    finally:
        # llama-server's handler of SIGTERM can deadlock, and Ollama has children.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _is_up(address):
    try:
        return urllib3.request("GET", address, retries=False, timeout=10).status == 200
    except urllib3.exceptions.HTTPError:
        return False


@contextmanager
def mock(answer):
    """Serve `answer(path, body)`, which returns a status, a body and perhaps headers.

    Yield the address, and the list of requests so far, each as its path, headers and body.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1  # Headers and body go out together, or each answer waits for a delayed ACK.
        disable_nagle_algorithm = True

        def do_POST(self):
            data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = json.loads(data) if data else None
            requests.append((self.path, self.headers, body))
            status, content, *headers = answer(self.path, body)
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": len(content)} | dict(*headers)).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # A client that has given up is no fault here.
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
