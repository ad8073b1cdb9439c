"""What the page's server refuses."""

import http.client
import json
import re

import psutil
import pytest
from support.catalogue import contents, served
from support.commands import refusal

from pairsight.catalogue.web import uploads


@pytest.fixture
def ask(store, serve):
    """Sends a path as it is written, where a library would tidy it."""
    host = serve(store).removeprefix("http://")

    def send(path, body=None, method=None, token="secret", **headers):
        connection = http.client.HTTPConnection(host)
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body), "application/json"
        path += f"{'&' if '?' in path else '?'}token={token}" * bool(token)
        connection.request(method or ("POST" if body else "GET"), path, body, headers)
        answer = connection.getresponse()
        return answer.status, answer.read()

    return send


def naming(store):
    seen = store.row("sightings", 5)
    return {"kind": "name", "sighting": 5, "revision": seen["revision"], "text": "p00"}


def test_nothing_is_answered_without_the_token(ask, store):
    before = contents(store)
    for path in (
        "/",
        "/static/main.js",
        "/crops/1",
        "/photos/1",
        "/api/status",
        "/exports/pairs.csv",
    ):
        assert [ask(path, token=token)[0] for token in ("", "secreT", "secret")] == [403, 403, 200]
    assert ask("/api/decide", naming(store), token="")[0] == 403 and contents(store) == before


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.invalid"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.invalid"},
        {"Host": "127.0.0.1.other.invalid:80", "Origin": "http://127.0.0.1.other.invalid:80"},
    ],
)
def test_another_origin_or_host_is_refused_though_it_has_the_token(ask, store, headers):
    before = contents(store)
    assert ask("/api/decide", naming(store), **headers)[0] == ask("/", **headers)[0] == 403
    assert contents(store) == before


def test_no_path_leads_outside_the_catalogue(ask, store, tmp_path):
    (tmp_path / "private.txt").write_text("private words")
    store.update("crops", 1, {"file": "../private.txt"})
    store.update("photos", 1, {"path": bytes(tmp_path / "private.txt")})
    for path in (
        *("/../private.txt", "/static/../../private.txt", "/static/..%2fapp.py", "/crops/1"),
        *("/crops/..%2f..%2fprivate.txt", "/photos/1", "/exports/..%2fcatalogue.sqlite"),
        *("/catalogue.sqlite", f"/static/{tmp_path}/private.txt", "/openapi.json", "/crops/-1"),
    ):
        status, content = ask(path)
        assert 400 <= status < 500 and b"private words" not in content, path


def test_uploads_stay_inside_and_have_a_limit(ask, store, tmp_path, monkeypatch):
    put = lambda name, batch="0" * 16: ask(f"/api/uploads/{batch}?name={name}", b"x" * 9, "PUT")[0]  # noqa: E731
    assert put("../../../a.jpg") == 200 and put("list.csv") == put("a.jpg", "x") == 400
    assert [*tmp_path.rglob("a.jpg")] == [store.folder / "photos" / ("0" * 16) / "a.jpg"]
    monkeypatch.setattr(uploads, "MOST_PHOTO", 8)
    assert put("b.jpg") == 413 and not [*tmp_path.rglob("b.jpg")]


def test_a_decision_sent_twice_or_without_its_revision_is_refused(ask, store):
    body = naming(store)
    assert ask("/api/decide", body | {"revision": None})[0] == 422
    assert [ask("/api/decide", body)[0] for _ in range(2)] == [200, 409]
    assert store.value("SELECT count(*) FROM decisions WHERE sighting = 5") == 1


@pytest.mark.slow
def test_the_command_listens_on_loopback_alone(store):
    assert "every network" in refusal("catalogue", "serve", "lions", "--host", "0.0.0.0")
    with served("serve", "lions") as address:
        port = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/\?token=[\w-]{32}", address)[1]
        (server,) = (own for own in psutil.Process().children() if "serve" in own.cmdline())
        assert [own.laddr for own in server.net_connections()] == [("127.0.0.1", int(port))]
