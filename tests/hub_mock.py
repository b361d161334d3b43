"""A Hugging Face Hub on this machine, with one repository, for tokviz to run against."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPOSITORY = "owner/model"


class Hub(ThreadingHTTPServer):
    """`commits` has the files of each commit, the oldest first: bytes, or JSON."""

    def __init__(self, commits, cache):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.commits = {
            hashlib.sha1(b"%d" % number).hexdigest(): {
                name: data if isinstance(data, bytes) else json.dumps(data).encode()
                for name, data in files.items()
            }
            for number, files in enumerate(commits)
        }
        self.downloaded = []
        self.lists_commit_trees = True
        self._cache = cache

    def run(self, *words):
        """Run a command in a process that knows no other Hub. Return its status and output."""
        kept = {k: v for k, v in os.environ.items() if not k.upper().startswith("HF_")}
        here = {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}", "HF_HOME": str(self._cache)}
        env = kept | here | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        command = [sys.executable, "-m", "tokviz", *map(str, words)]
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        is_json = "--json" in words and done.returncode < 2
        return done.returncode, json.loads(done.stdout) if is_json else done.stdout + done.stderr


@contextmanager
def hub(commits, cache):
    with Hub(commits, cache) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path).removeprefix("/api/models")
        if not f"{path}/".startswith(f"/{REPOSITORY}/"):
            return self._reply(404, {}, **{"X-Error-Code": "RepoNotFound"})
        kind, revision, name = [*path.split("/", 5)[3:], "", "", ""][:3]
        ids = list(self.server.commits)
        commit = revision if revision in ids else ids[-1]
        files = self.server.commits[commit]
        if kind == "commits":
            about = {"authors": [], "date": "2025-01-02T03:04:05.000Z", "message": ""}
            listed = [{"id": id, "title": f"Save {n}", **about} for n, id in enumerate(ids)]
            return self._reply(200, listed[: ids.index(commit) + 1][::-1])
        if kind == "tree":
            if revision in ids and not self.server.lists_commit_trees:
                return self._reply(404, {})
            entries = [{"path": n, "size": len(d), "oid": _oid(d)} for n, d in files.items()]
            return self._reply(200, [{"type": "file", **entry} for entry in entries])
        if kind != "resolve":
            siblings = [{"rfilename": name} for name in files]
            return self._reply(200, {"id": REPOSITORY, "sha": commit, "siblings": siblings})
        if name not in files:
            return self._reply(404, {}, **{"X-Error-Code": "EntryNotFound"})
        if self.command == "GET":
            self.server.downloaded.append(name)
        return self._reply(200, files[name], ETag=_oid(files[name]), **{"X-Repo-Commit": commit})

    def do_HEAD(self):
        self.do_GET()

    def _reply(self, status, body, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


def _oid(data):
    return hashlib.sha1(data).hexdigest()
