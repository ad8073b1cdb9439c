"""The rules, and the files that a new project starts with. They are the repository's own."""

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
    raise UserError(
        "This needs the workflow's files, which the light install lacks. Install all of Pairsight."
    )


HOME = _home()
RULES = str(HOME / "workflow" / "Snakefile")
IMPORTED = ("workflow/Snakefile", "workflow/rules/*", "workflow/report/*.rst", "envs/*")
"""A project reads these from the package, so that an upgrade needs no copying."""


def environment(name: str) -> str:
    """The conda environment `cpu` or `gpu`: the project's own if it has one."""
    own = Path("envs", f"{name}.yaml")
    return str(own.absolute() if own.exists() else HOME / own)


def template_files() -> dict[str, Path]:
    """Each file that a project holds, by its path there."""
    found = (path for name in SHIPPED for path in (HOME / name, *(HOME / name).rglob("*")))
    files = {path.relative_to(HOME): path for path in sorted(found) if path.is_file()}
    return {
        name.as_posix(): path
        for name, path in files.items()
        if not any(map(name.match, (*IMPORTED, "__pycache__/*")))
    }
