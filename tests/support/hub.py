"""The real Hugging Face for tests that need published weights, and a stand-in on loopback."""

import hashlib
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pairsight.backbones.download import fetch_source, fetch_weights
from pairsight.backbones.hub import DownloadError
from pairsight.backbones.settings import WeightSettings


def _need(fetch):
    """Fills the user's own caches, once. Without the network the test skips, except in CI."""
    try:
        fetch()
    except DownloadError as error:
        (pytest.fail if os.environ.get("PAIRSIGHT_REQUIRE_DOWNLOADS") else pytest.skip)(str(error))


def need_weights(backbone, source="imagenet"):
    _need(lambda: fetch_weights(backbone, WeightSettings(source=source)))


def need_source(source):
    _need(lambda: fetch_source(source))


class _Hub(BaseHTTPRequestHandler):
    """As on the real one, a file's address redirects to the place that holds its bytes."""

    def do_GET(self):
        hub, holder = self.server, self.path.startswith("/bytes/")
        hub.requests.append(f"{self.command} {self.path}")
        body = hub.files.get(self.path.removeprefix("/bytes").replace("/resolve/main", "")[1:])
        fault = hub.faults["bytes" if holder else "headers"]
        if fault == "silent":
            return hub.ended.wait()
        if isinstance(fault, list):
            fault = fault.pop() if fault else None
        if self.headers.get("Authorization") and not holder:
            fault = 401
        if fault or body is None:
            return self.send_error(fault or 404)
        self.send_response(200 if holder else 302)
        self.send_header("Location", f"http://localhost:{hub.server_port}/bytes{self.path}")
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("X-Linked-Etag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Linked-Size", str(len(body)))
        self.send_header("Content-Length", str(len(body) * holder))
        self.end_headers()
        if holder and self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def stand_in_hub():
    """`files` maps OWNER/NAME/FILE to bytes. A fault is a status, a list of them, or "silent"."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as hub:
        hub.files, hub.requests, hub.ended = {}, [], threading.Event()
        hub.faults, hub.url = (
            {"headers": None, "bytes": None},
            f"http://127.0.0.1:{hub.server_port}",
        )
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.ended.set()
            hub.shutdown()
