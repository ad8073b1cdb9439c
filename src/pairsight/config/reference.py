"""The config reference as Markdown. `python -m pairsight.config.reference` prints it."""

import json
from collections.abc import Iterator

from pydantic import BaseModel

from pairsight.config.loading import ConfigFile
from pairsight.config.validation import section_type
from pairsight.core.settings import RunSettings
from pairsight.data.settings import DatasetSettings
from pairsight.tasks import TASKS, get_spec

INTRODUCTION = """\
# Config reference

<!-- Written by `make schema`, from the settings classes. -->

`snakemake` and `dvc repro` read `config/config.yaml`. `snakemake --configfile FILE` reads that
file instead. Paths start at the project's folder. This is a whole config:

```yaml
datasets:
  street:
    train: data/street/pairs.csv
runs:
  baseline:
    dataset: street
    model: embedding
```

`model` names a preset, and the run's other keys override the preset's, which in turn override
the defaults below. A dotted key stands for a section: `augment.flip` is `augment: {flip: ...}`.
`optimizer`, `schedule`, `matcher` and `weights` may also be plain text, as in `optimizer: adam`.
An unknown key is an error.

Three more keys expand a run into several:

| Key | Example | Runs |
|---|---|---|
| `seeds` | `[0, 1, 2]` | `baseline.seed-0` and so on; the report gives their mean and spread |
| `splits` | `10` | `baseline.split-1` and so on, each on its own random split; likewise |
| `grid` | `{width: [32, 64], augment.erase: [0, 0.5]}` | one for each combination |
"""


def _rows(model: type[BaseModel], base: type[BaseModel] | None, prefix: str = "") -> Iterator[str]:
    """The keys that `model` adds to `base`, or gives another default."""
    for key, field in model.model_fields.items():
        above = base.model_fields.get(key) if base else None
        inherited = above is not None and above.default == field.default
        if section := section_type(model, key):
            yield from _rows(section, section_type(base, key) if base else None, f"{prefix}{key}.")
        elif not inherited:
            unset = field.is_required() or field.default in (None, [], {})
            default = "" if unset else f"`{json.dumps(field.default).strip(chr(34))}`"
            meaning = " ".join((field.description or "").split())
            yield f"| `{prefix}{key}` | {default} | {meaning} |"


def _table(title: str, model: type[BaseModel], base: type[BaseModel] | None = None) -> str:
    rows = list(_rows(model, base))
    header = [f"\n## {title}\n", "| Key | Default | Meaning |", "|---|---|---|"]
    return "\n".join([*header, *rows, ""]) if rows else ""


def config_reference() -> str:
    parts = [INTRODUCTION, _table("Top level", ConfigFile)]
    parts += [_table("Datasets", DatasetSettings), _table("Runs", RunSettings)]
    for task in map(get_spec, TASKS):
        parts.append(_table(f"Datasets of `{task.name}`", task.dataset_type, DatasetSettings))
        parts.append(_table(f"Runs of `{task.name}`", task.run_type, RunSettings))
        for kind in task.kinds:
            base = next((k for k in task.kinds if k in kind.__bases__), task.run_type)
            parts.append(_table(f"Runs of `{task.name}` with `{kind.marked_by}`", kind, base))
    return "".join(parts)


if __name__ == "__main__":
    print(config_reference(), end="")
