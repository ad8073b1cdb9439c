"""The files that a new project starts with. They are the repository's own."""

from pathlib import Path

from pairsight.errors import UserError

CONFIG = "config/config.yaml"
SHIPPED = ("Snakefile", "workflow", "envs", "config", "dvc.yaml", ".gitignore", ".dvcignore")
"""pyproject.toml puts each of these in the wheel."""


def _home() -> Path:
    """`shipped/` beside this file in a wheel, or the checkout of an editable install."""
    here = Path(__file__).resolve()
    for folder in (here.with_name("shipped"), here.parents[3]):
        if all((folder / name).exists() for name in SHIPPED):
            return folder
    raise UserError("This copy of Pairsight lacks the workflow's files. Install it again.")


def template_files() -> dict[str, Path]:
    """Each file, by its path in a project."""
    home = _home()
    found = (path for name in SHIPPED for path in (home / name, *(home / name).rglob("*")))
    return {
        path.relative_to(home).as_posix(): path
        for path in sorted(found)
        if path.is_file() and path.parent.name != "__pycache__"
    }
