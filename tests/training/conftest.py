import functools

import pytest
from support import engine
from support.cases import MODULES


@pytest.fixture(scope="session")
def get_case(tmp_path_factory):
    """(task, run) of `support.cases` as the (dataset folder, run keys) that scenarios take."""

    @functools.cache
    def dataset(task):
        folder = tmp_path_factory.mktemp(task)
        engine.ingested(folder / "ingested", **{"task": task} | MODULES[task].dataset(folder))
        return folder / "ingested"

    # Tracing dominates these tests, and grows with layers times replicas.
    shallow = {"reid": {"endpoint": "stage1"}}
    return lambda task, run: (dataset(task), MODULES[task].RUNS[run] | shallow.get(task, {}))
