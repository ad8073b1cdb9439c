"""Digests of the code behind each kind of job, so that editing it reruns just those jobs."""

from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from pairsight.files import file_digest, value_digest

PACKAGE = Path(__file__).parents[1]

# What only scores, draws or serves a trained model, or draws a dataset.
AFTER_TRAINING = (
    "tasks/*/evaluation/*",
    "tasks/*/inference/*",
    "tasks/*/synthetic*",
    "data/bootstrap.py",
    "data/drawing.py",
    "training/labelled/scores.py",
    "training/results.py",
    "training/summaries.py",
)


@cache
def _files() -> dict[str, Path]:
    found = (path for pattern in ("*.py", "*.html", "*.css") for path in PACKAGE.rglob(pattern))
    return {path.relative_to(PACKAGE).as_posix(): path for path in sorted(found)}


@cache
def source_digest(*patterns: str, leave_out: tuple[str, ...] = ()) -> str:
    def matches(name: str, among: tuple[str, ...]) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in among)

    chosen = (n for n in _files() if matches(n, patterns) and not matches(n, leave_out))
    return value_digest({name: file_digest(_files()[name]) for name in chosen})


def ingest_code(task: str) -> str:
    return source_digest("data/*", f"tasks/{task}/*", leave_out=AFTER_TRAINING)


def weights_code() -> str:
    return source_digest("backbones/*")


def training_code(task: str) -> str:
    folders = ("data/*", "backbones/*", "training/*", f"tasks/{task}/*")
    # The threshold that a model carries is fitted by the code that also scores pairs.
    calibration = source_digest(f"tasks/{task}/evaluation/verification.py")
    return value_digest([source_digest(*folders, leave_out=AFTER_TRAINING), calibration])


def evaluation_code(task: str) -> str:
    return source_digest("data/*", "training/*", f"tasks/{task}/*")


def report_code() -> str:
    return source_digest("report/*")
