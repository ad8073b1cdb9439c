"""Reading and checking a whole config."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from pydantic import Field

from pairsight.config.runs import MAX_RUNS, count_runs, expand_run, resolve_run
from pairsight.config.validation import validated
from pairsight.config.yamlfile import read_yaml
from pairsight.core.settings import RunSettings, TaskSpec
from pairsight.data.settings import DatasetSettings
from pairsight.errors import UserError, suggest
from pairsight.plugins import load_plugins
from pairsight.settings import PathText, Settings
from pairsight.tasks import get_spec

NAME = r"[^\W_][\w.+-]*"


class ReportSettings(Settings):
    title: str = "Pairsight report"
    """The page's heading."""
    pictures: bool = True
    """Whether the report shows images of the data. Turn it off to share it without people."""


class ConfigFile(Settings):
    datasets: dict[str, dict[str, Any]] = Field(min_length=1)
    """Name to dataset."""
    runs: dict[str, dict[str, Any]] = Field(min_length=1)
    """Name to run."""
    results_dir: PathText = "results"
    """Where the outputs go."""
    report: ReportSettings = ReportSettings()
    plugins: list[str] = []
    """Modules to import, which register your own matchers, losses, backbones and tasks."""


@dataclass(frozen=True)
class Run:
    task: TaskSpec
    settings: RunSettings
    group: str
    """The name that this run shares with its other seeds and splits."""
    split_of: str | None = None
    """The dataset of which this run has one of several random splits."""


@dataclass(frozen=True)
class Config:
    datasets: dict[str, DatasetSettings]
    runs: dict[str, Run]
    results_dir: Path
    report: ReportSettings
    plugins: list[str]

    def run_at(self, path: Path | None) -> str | None:
        """The run of this config whose model lies there."""
        folder = path.parent if path and path.name == "model" else path
        if (
            folder
            and folder.name in self.runs
            and folder.parent.resolve() == self.results_dir.resolve()
        ):
            return folder.name
        return None


def _check_name(section: str, name: str) -> None:
    if not re.fullmatch(NAME, name) or name.startswith("report.") or len(name) > 200:
        raise UserError(
            f"{section}: {name!r} cannot name a folder. Use letters, digits and _ . + -, starting "
            "with a letter or a digit."
        )


def parse_dataset(values: Mapping[str, Any], place: str) -> DatasetSettings:
    task = get_spec(str(values.get("task") or "reid"))
    given = {key: value for key, value in values.items() if value is not None}
    dataset = validated(task.dataset_type, given | {"task": task.name}, place)
    if dataset.synthetic and dataset.synthetic not in task.generators:
        advice = suggest(dataset.synthetic, task.generators)
        raise UserError(f"{place}.synthetic: there is no generator '{dataset.synthetic}'. {advice}")
    if dataset.val_fraction + dataset.test_fraction >= 1:
        raise UserError(f"{place}: `val_fraction` and `test_fraction` leave nothing to train on.")
    return dataset


def _check_reference(place: str, name: object, known: Mapping[str, Any], kind: str) -> None:
    if name is None:
        raise UserError(f"{place}: this key is required. Choose from: {', '.join(known)}.")
    if str(name) not in known:
        raise UserError(f"{place}: there is no {kind} '{name}'. {suggest(name, known)}")


def _check_links(config: Config) -> None:
    before = {}
    for name, run in config.runs.items():
        settings, mining = run.settings, run.settings.mining_run()
        same_task = {key: other for key, other in config.runs.items() if other.task is run.task}
        for other in filter(None, [mining, *settings.evaluation_runs()]):
            _check_reference(f"runs.{name}", other, same_task, f"{run.task.name} run")
        try:
            if mining:
                settings.check_miner(config.runs[mining].settings)
        except UserError as error:
            raise UserError(f"runs.{name}: {error}") from None
        datasets = {key: d for key, d in config.datasets.items() if d.task == run.task.name}
        for other in settings.evaluation.datasets:
            _check_reference(
                f"runs.{name}.evaluation.datasets", other, datasets, f"{run.task.name} dataset"
            )
        before[name] = {other for other in (mining, config.run_at(settings.weights.path)) if other}
    try:
        TopologicalSorter(before).prepare()
    except CycleError as error:
        circle = " -> ".join(error.args[1])
        raise UserError(f"runs: these wait for each other: {circle}. Remove one link.") from None


def _add_splits(
    datasets: dict[str, DatasetSettings], name: str, count: object, place: str
) -> list[str]:
    """Add a dataset for each split. Returns what each one adds to the names."""
    if count is None:
        return [""]
    if not isinstance(count, int) or count < 2:
        raise UserError(f"{place}: give a number of splits from 2 up, such as 10, not {count!r}.")
    if own := sorted(datasets[name].sources().keys() - {"train", "val"}):
        raise UserError(
            f"{place}: dataset '{name}' names its own `{own[0]}`, so every split would be the "
            "same. Put all its images in `train`, or use `seeds`."
        )
    splits = {f".split-{number}": datasets[name].split(number) for number in range(1, count + 1)}
    for suffix, dataset in splits.items():
        if datasets.setdefault(name + suffix, dataset) != dataset:
            raise UserError(f"{place}: there is already a dataset '{name}{suffix}'. Rename it.")
    return list(splits)


def parse_config(values: Mapping[str, Any]) -> Config:
    file = validated(ConfigFile, {k: v for k, v in values.items() if v is not None}, "")
    if (count := sum(map(count_runs, file.runs.values()))) > MAX_RUNS:
        raise UserError(
            f"runs: with their grids, seeds and splits, these are {count:,} runs, and the limit is "
            f"{MAX_RUNS:,}. Shorten the lists, or divide the runs among several configs."
        )
    load_plugins(file.plugins)
    datasets, runs = {}, {}
    for name, entry in file.datasets.items():
        _check_name("datasets", name)
        datasets[name] = parse_dataset(entry, f"datasets.{name}")
    for written, entry in file.runs.items():
        for name, group, chosen in expand_run(written, entry):
            place, count = f"runs.{written}", chosen.pop("splits", None)
            _check_reference(f"{place}.dataset", chosen.get("dataset"), datasets, "dataset")
            whole = str(chosen["dataset"])
            task = get_spec(datasets[whole].task)
            for suffix in _add_splits(datasets, whole, count, f"{place}.splits"):
                _check_name("runs", name + suffix)
                if name + suffix in runs:
                    raise UserError(
                        f"runs: two runs come to the name '{name + suffix}'. Rename one."
                    )
                settings = resolve_run(task, chosen | {"dataset": whole + suffix}, place)
                runs[name + suffix] = Run(task, settings, group, whole if suffix else None)
    results_dir = Path(file.results_dir)
    if results_dir.name in ("", "..") or set("{}") & set(file.results_dir):
        raise UserError("results_dir: name a folder of its own, without braces, such as `results`.")
    config = Config(datasets, runs, results_dir, file.report, file.plugins)
    _check_links(config)
    return config


def read_config(path: Path) -> Config:
    values = read_yaml(path)
    try:
        return parse_config(values)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
