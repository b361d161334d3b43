"""A Hugging Face Hub on this machine, with one repository, for tokviz to run against."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from huggingface_hub import constants, hf_api

REPOSITORY = "owner/model"


class Hub(ThreadingHTTPServer):
    """`commits` has the files of each commit, the oldest first: bytes, or JSON.

    `failure` is what it does to the requests that match the pattern `failing`: a status, "gated",
    "hanging", "html" for a proxy's page, "cut" for half of a body, or "empty" for a listing.
    """

    def __init__(self, commits, cache):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.requests, self.downloaded = {}, [], []
        for files in commits:
            self.commit(files)
        self.failure, self.failing = None, ""
        self.is_a_mirror = False
        """A mirror knows branches, and no commits. It names a file's commit only to a HEAD."""
        self.in_lfs = set()
        self.ranges = "honoured"
        """Or "ignored", "once" for the first request alone, "short" or "shifted"."""
        self.cdn = None
        """Another `Hub` with the same commits, to which a download is redirected."""
        self.tokens, self.sent = [], 0
        """The Authorization header of each request, and the bytes of all bodies."""
        self.closing = threading.Event()
        self._cache = cache

    def commit(self, files):
        self.commits[hashlib.sha1(b"%d" % len(self.commits)).hexdigest()] = {
            name: data if isinstance(data, bytes) else json.dumps(data).encode()
            for name, data in files.items()
        }

    def environment(self):
        """Return the variables for a process that knows no other Hub."""
        kept = {k: v for k, v in os.environ.items() if not k.upper().startswith("HF_")}
        here = {"HF_ENDPOINT": self.address, "HF_HOME": str(self._cache)}
        return kept | here | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}

    def run(self, *words, **variables):
        """Run a command in such a process. Return its status and output."""
        command = [sys.executable, "-m", "tokviz", *map(str, words)]
        env = self.environment() | variables
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        is_json = "--json" in words and done.returncode < 2
        return done.returncode, json.loads(done.stdout) if is_json else done.stdout + done.stderr

    def serve_this_process(self, monkeypatch):
        """Point the client here, which has read its variables already. That saves a start."""
        template = self.address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", self.address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(self._cache / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(hf_api.api, "endpoint", self.address)


@contextmanager
def hub(commits, cache):
    with Hub(commits, cache) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path).removeprefix("/api/models")
        server.requests.append(request := f"{self.command} {path}")
        server.tokens.append(self.headers["Authorization"])
        self.failure = server.failure if re.match(server.failing, request) else None
        kind, revision, name = [*path.split("/", 5)[3:], "", "", ""][:3]
        match self.failure:
            case int(status):
                return self._reply(status, {})
            case "gated" if kind == "resolve":  # The listing of a gated model is public.
                return self._reply(401, {}, **{"X-Error-Code": "GatedRepo"})
            case "hanging":
                return server.closing.wait()
            case "html":
                return self._reply(200, b"<html>Sign in to this network</html>")
            case "empty":
                return self._reply(200, [])
        if not f"{path}/".startswith(f"/{REPOSITORY}/"):
            return self._reply(404, {}, **{"X-Error-Code": "RepoNotFound"})
        ids = list(server.commits)
        known = ["", "main"] if server.is_a_mirror else ["", "main", *ids, *(id[:7] for id in ids)]
        if revision not in known:
            return self._reply(404, {}, **{"X-Error-Code": "RevisionNotFound"})
        commit = next((id for id in ids if revision and id.startswith(revision)), ids[-1])
        files, at = server.commits[commit], {"X-Repo-Commit": commit}
        if kind == "commits":
            about = {"authors": [], "date": "2025-01-02T03:04:05.000Z", "message": ""}
            listed = [{"id": id, "title": f"Save {n}", **about} for n, id in enumerate(ids)]
            return self._reply(200, listed[: ids.index(commit) + 1][::-1])
        if kind == "tree":
            entries = [
                {"type": "file", "path": n, "size": len(d), "oid": _oid(d, n in server.in_lfs)}
                for n, d in files.items()
                if n.startswith(name)
            ]
            return self._reply(200, entries)
        if kind != "resolve":
            siblings = [{"rfilename": name} for name in files]
            return self._reply(200, {"id": REPOSITORY, "sha": commit, "siblings": siblings})
        if name not in files:
            return self._reply(404, {}, **{"X-Error-Code": "EntryNotFound"}, **at)
        data, at["ETag"] = files[name], _oid(files[name])
        if server.cdn and self.command == "GET":
            return self._reply(302, b"", Location=server.cdn.address + self.path, **at)
        if self.command == "GET":
            server.downloaded.append(name)
            at = {} if server.is_a_mirror else at
        wanted = re.fullmatch("bytes=([0-9]+)-([0-9]+)", self.headers["Range"] or "")
        if not wanted or server.ranges == "ignored" or (server.ranges == "once" and int(wanted[1])):
            return self._reply(200, data, **at)
        if (start := int(wanted[1]) + (server.ranges == "shifted")) >= len(data):
            return self._reply(416, b"", **at)
        part = data[start : start + 400_000 if server.ranges == "short" else int(wanted[2]) + 1]
        at["Content-Range"] = f"bytes {start}-{start + len(part) - 1}/{len(data)}"
        return self._reply(206, part, **at)

    def do_HEAD(self):
        self.do_GET()

    def _reply(self, status, body, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            data = data[: len(data) // 2] if self.failure == "cut" else data
            with suppress(ConnectionError):  # The client has all that it needs.
                for start in range(0, len(data), 1 << 16):
                    self.server.sent += self.wfile.write(data[start : start + (1 << 16)])

    def log_message(self, *_):
        pass


@lru_cache(maxsize=16)
def _oid(data, in_lfs=False):
    """Return a file's id in git, which for a file in LFS is that of its pointer."""
    if in_lfs:
        pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n"
        data = (pointer % (hashlib.sha256(data).hexdigest(), len(data))).encode()
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()
