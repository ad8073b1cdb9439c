import shutil
import threading

import pytest
import uvicorn
from support.catalogue import write_month
from support.commands import pairsight

from pairsight.catalogue.store import Store
from pairsight.catalogue.web.app import application


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PAIRSIGHT_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def month(tmp_path_factory, small_model):
    """A folder with `photos/` and `lions/`, a catalogue of 13 individuals in which 32 wait."""
    folder = tmp_path_factory.mktemp("month")
    listed = write_month(folder / "photos")
    pairsight("catalogue", "add", folder / "lions", listed, "--model", small_model)
    return folder


@pytest.fixture
def store(month, tmp_path):
    return Store(shutil.copytree(month / "lions", tmp_path / "lions"))


@pytest.fixture
def serve():
    """`serve(store)` starts the page in this process, with the token `secret`."""
    servers = []

    def start(store):
        app = application(store, "secret", "127.0.0.1")
        config = uvicorn.Config(app, port=0, lifespan="off", ws="none", log_level="warning")
        listener, server = config.bind_socket(), uvicorn.Server(config)
        listener.listen()
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        servers.append((server, thread))
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    yield start
    for server, thread in servers:
        server.should_exit = server.force_exit = True
        thread.join()
