import hashlib
import io
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from backbones.stand_ins import (
    assert_matches_slim,
    build,
    reference,
    slim_values,
    start,
    write_checkpoint,
)

from pairsight.backbones.download import fetch_weights
from pairsight.backbones.settings import WeightSettings
from pairsight.errors import UserError

pytestmark = pytest.mark.usefixtures("cache")
CONTENT = bytes(range(256)) * 400


def archive(name="net.ckpt", content=CONTENT, link=None):
    member = tarfile.TarInfo(name)
    if link:
        member.type, member.linkname = tarfile.SYMTYPE, link
    else:
        member.size = len(content)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=0) as tar:
        tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


GOOD = archive()
TAMPERED = GOOD[:5000] + b"x" + GOOD[5001:]


@pytest.fixture
def server(monkeypatch):
    """Gives its `replies` in turn: bytes, a status, or "drop" for a broken connection."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = served.replies.pop(0)
            if isinstance(reply, int):
                return self.send_error(reply)
            self.send_response(200)
            self.send_header("Content-Length", str(len(GOOD if reply == "drop" else reply)))
            self.end_headers()
            self.wfile.write(GOOD[:1000] if reply == "drop" else reply)

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.url = f"http://127.0.0.1:{served.server_port}/net.tar.gz"
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


def fetch(server, checksum=None, name="inception_v3"):
    """Inception v3 has no published checksum."""
    return fetch_weights(name, WeightSettings(url=server.url, sha256=checksum))


def test_inception_v1_from_a_mirror_matches_tf_slim(server, tmp_path):
    checkpoint = write_checkpoint(tmp_path / "net.ckpt", slim_values("inception_v1"))
    body = archive("inception_v1.ckpt", checkpoint.read_bytes())
    server.replies = [body]
    model = build("inception_v1", list(reference("inception_v1")["endpoints"]), (224, 112))
    start("inception_v1", model, tmp_path, url=server.url, sha256=sha256(body))
    assert_matches_slim("inception_v1", model)


def test_retries_with_progress_and_then_uses_the_cache(server, capsys):
    server.replies = [503, "drop", GOOD, 500]
    for _ in range(2):
        assert fetch(server, sha256(GOOD)).read_bytes() == CONTENT
    assert server.replies == [500]
    printed = capsys.readouterr()
    assert "100%" in printed.err
    assert not printed.out


def test_jobs_that_start_together_download_once(server):
    server.replies = [GOOD] * 4
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: fetch(server).read_bytes(), range(4))) == {CONTENT}
    assert len(server.replies) == 3


@pytest.mark.parametrize("replies", [[503] * 3, [404]])
def test_a_failed_download_names_the_remedy(server, replies):
    server.replies = [*replies, GOOD]
    with pytest.raises(UserError, match=r"(?s)Cannot download.*mirror"):
        fetch(server)
    assert server.replies == [GOOD]


@pytest.mark.parametrize(
    "body, checksum, message",
    [
        pytest.param(GOOD[:-900], sha256(GOOD), "checksum", id="truncated"),
        pytest.param(TAMPERED, sha256(GOOD), "checksum", id="tampered"),
        pytest.param(GOOD[:9000], None, "cut short", id="truncated, no checksum"),
        pytest.param(TAMPERED, None, "damaged", id="tampered, no checksum"),
        pytest.param(archive("../escaped.ckpt"), None, "unsafe", id="escaping"),
        pytest.param(archive(link=".."), None, "unsafe", id="link"),
        pytest.param(archive("README"), None, "does not hold one checkpoint", id="other content"),
        pytest.param(b"<html>Sign in</html>", None, "not a file of weights", id="login page"),
    ],
)
def test_a_bad_archive_is_refused_and_not_cached(server, cache, body, checksum, message):
    server.replies = [body, GOOD]
    with pytest.raises(UserError, match=message):
        fetch(server, checksum)
    assert [path for path in cache.parent.rglob("*") if path.suffix != ".lock"] == [cache]
    assert fetch(server, checksum).read_bytes() == CONTENT


def test_an_absolute_member_is_not_written(server, tmp_path):
    server.replies = [archive(str(tmp_path / "escaped.ckpt"))]
    with pytest.raises(UserError, match="unsafe"):
        fetch(server)
    assert not (tmp_path / "escaped.ckpt").exists()


@pytest.mark.parametrize("name, start", [("inception_v1", "7a620c43"), ("vgg16", "6d6bbae1")])
def test_a_mirror_is_held_to_the_published_checksum(server, name, start):
    server.replies = [GOOD]
    with pytest.raises(UserError, match=f"not {start}"):
        fetch(server, name=name)


def test_a_local_archive_is_checked_if_it_has_the_official_name(tmp_path):
    path = tmp_path / "inception_v1_2016_08_28.tar.gz"
    path.write_bytes(GOOD)
    with pytest.raises(UserError, match="not 7a620c43"):
        fetch_weights("inception_v1", WeightSettings(source=str(path)))
    pinned = WeightSettings(source=str(path), sha256=sha256(GOOD).upper())
    assert fetch_weights("inception_v1", pinned).read_bytes() == CONTENT


def test_an_unusable_cache_names_the_variable(server, cache):
    cache.parent.write_text("a file")
    with pytest.raises(UserError, match="PAIRSIGHT_CACHE"):
        fetch(server)


def test_small_has_no_imagenet_weights():
    with pytest.raises(UserError, match="weights: none"):
        fetch_weights("small", WeightSettings())


def test_a_mirror_may_serve_the_bare_checkpoint(server, tmp_path):
    body = write_checkpoint(tmp_path / "net.ckpt", {"a/weights": 1.0}).read_bytes()
    server.replies = [body]
    assert fetch(server).read_bytes() == body
