"""Converting a project of Pairsight 0.1, which holds its own copy of the rules."""

import hashlib
import re
import shutil
from pathlib import Path
from typing import Any

from pairsight.errors import UserError
from pairsight.files import write_text
from pairsight.project.creation import about_kept, check_folder, write_copy
from pairsight.project.template import template_files

COPIES = {
    "Snakefile": "1308fe904eafcdd4",
    "dvc.yaml": "8db9309b75770662 54547301e5c0b706",
    ".gitignore": "af0eeb52ee654b92 463a7fafff9ed207",
    ".dvcignore": "c95d05bb3ed820f7 72428968f767e84d",
    "envs/cpu.txt": "154c81262b25e126",
    "envs/cpu.yaml": "45ea4f32f9a9012e",
    "envs/dev.txt": "17e4a9571e48225d f5b2070b2c0c3f73",
    "envs/gpu.txt": "66155bf7f10d3fd7 a0336cd593053b3b",
    "envs/gpu.yaml": "bf241c72e0b873dd 7f41e61f53839ab6",
    "envs/pairsight.def": "49b9e205f3ea375d",
    "workflow/Snakefile": "885bf6d04af0ea8f",
    "workflow/report/metrics.rst": "c6435b841c49e489",
    "workflow/report/report.rst": "3c5dca22e475c453",
    "workflow/report/workflow.rst": "c4af6e3c69da15e8",
    "workflow/rules/common.smk": "422bedbe50462442",
    "workflow/rules/evaluate.smk": "c1c691ded122cb2a",
    "workflow/rules/prepare.smk": "3a10e99f1ac48f72",
    "workflow/rules/train.smk": "ccf76992a810afce",
}
"""The digests of what 0.1 wrote, which tell an edited file."""
GENERATED = ("config/README.md", "workflow/schemas/config.schema.json")
RULES = "all|default|ingest|weights|check|mine|train|evaluate|report"
OWN_BLOCK = rf"(?m)^(?:(?:rule|checkpoint) (?!(?:{RULES}):)\w+:|include: .*)\n(?:[ \t].*\n|\n)*"
SET_ASIDE = "workflow/before-upgrade"


def _edited(folder: Path, name: str) -> bool:
    """Git may have changed the line ends, which is no edit."""
    content = (folder / name).read_bytes().replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()[:16] not in COPIES[name]


def _own_rules(folder: Path, names: list[str]) -> str:
    """The rules and includes that the user added to these files, for the new Snakefile."""
    blocks = []
    for name in names:
        for block in re.findall(OWN_BLOCK, (folder / name).read_text(encoding="utf-8") + "\n"):
            found = re.match(r"include: *[\"'](.*)[\"']", block)
            target = found and (Path(name).parent / found[1]).as_posix()
            if target not in COPIES:
                blocks.append(f'include: "{target}"' if target else block.strip())
    return "".join(f"\n\n{block}\n" for block in blocks)


def _convert(folder: Path, result: dict[str, Any]) -> None:
    sources, present = template_files(), [name for name in COPIES if (folder / name).is_file()]
    edited = [name for name in present if _edited(folder, name)]
    rules = [name for name in edited if name.endswith(("Snakefile", ".smk"))]
    own, snakefile = _own_rules(folder, rules), sources["Snakefile"].read_text(encoding="utf-8")
    for name in rules:
        write_copy(folder / SET_ASIDE / name, (folder / name).read_bytes(), None)
        result["warnings"].append(
            f"Your edited {name} is now {SET_ASIDE}/{name}. The rules that you added are in the "
            "new Snakefile. Copy there anything else that you need; `use rule ... from "
            "pairsight_rules with:` changes one of Pairsight's."
        )
    result["kept"] += edited
    # An edited environment is used whole, with the pins that it names.
    own_environment = any(name.startswith("envs/") for name in edited)
    names = "\n\nplan, paths = pairsight_rules.plan, pairsight_rules.paths\n" * bool(own)
    write_text(folder / "Snakefile", snakefile + names + own)
    result["written"].append("Snakefile")
    # The first release let DVC link Snakemake's records into its cache. They are not needed.
    shutil.rmtree(folder / ".snakemake/metadata", ignore_errors=True)
    # workflow/Snakefile marks the project as unconverted, so it goes last.
    for name in sorted(set(present) - {"Snakefile"}, key="workflow/Snakefile".__eq__):
        if name in sources and name not in edited:
            write_copy(folder / name, sources[name].read_bytes(), sources[name])
            result["written"].append(name)
        elif name.endswith("ignore"):
            result["warnings"] += about_kept(folder, name, sources[name].read_bytes())
        elif name in sources:
            result["warnings"].append(
                f"{name} is edited. Merge in what you need from {sources[name]}."
            )
        elif name in rules or not (
            name in edited or (own_environment and name.startswith("envs/"))
        ):
            (folder / name).unlink()


def upgrade_project(folder: Path) -> dict[str, Any]:
    if not (folder / "workflow").is_dir() or not (folder / "config").is_dir():
        raise UserError(
            f"{folder} is not a Pairsight project: it lacks workflow/ or config/. Give the "
            "project's folder, or make one with `pairsight init`."
        )
    check_folder(folder, own_config=False)
    result: dict[str, Any] = {"project": str(folder), "written": [], "kept": [], "warnings": []}
    rules = folder / "workflow/Snakefile"
    if rules.is_file() and b"pairsight.workflow.plan" in rules.read_bytes():
        _convert(folder, result)
    for name, source in template_files().items():
        path, content = folder / name, source.read_bytes()
        # An example that the user deleted stays deleted.
        absent = not (path.exists() or name.startswith("config/"))
        if absent or (name in GENERATED and path.is_file() and path.read_bytes() != content):
            write_copy(path, content, source)
            result["written"].append(name)
    return result
