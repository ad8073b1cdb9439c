"""The jobs of a config. Each gets a frozen file, named after all that decides its result."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.settings import weight_files
from pairsight.config.loading import Config, parse_config, read_yaml
from pairsight.errors import UserError
from pairsight.files import file_digest, to_json, value_digest, write_text
from pairsight.plugins import load_plugins
from pairsight.progress import start_logging
from pairsight.workflow import sources
from pairsight.workflow.inputs import dataset_digest, files_digest
from pairsight.workflow.paths import STATE, Paths


class Plan:
    """Methods that take `wildcards` serve the rules as params functions."""

    def __init__(self, config: Config) -> None:
        self.config, self.paths = config, Paths(config.results_dir)
        self._plugin_code = [file_digest(path) for path in load_plugins(config.plugins)]
        settings = [run.settings for run in config.runs.values()]
        used = {name for s in settings for name in (s.dataset, *s.evaluation.datasets)}
        self.digests = {
            name: dataset_digest(d) for name, d in config.datasets.items() if name in used
        }
        self._weights: dict[str, str] = {}
        self._training_keys: dict[str, str] = {}
        for name in config.runs:
            self.training_key(name)

    def dataset_key(self, name: str) -> str:
        return value_digest(
            [self.digests[name], sources.ingest_code(self.config.datasets[name].task)]
        )

    def weights_key(self, run: str) -> str | None:
        settings = self.config.runs[run].settings
        if settings.weights.source == "none":
            return None
        if earlier := self.config.weights_run(run):
            content = self.training_key(earlier)
        elif (
            settings.weights.path or settings.weights.url or get_backbone(settings.backbone).weights
        ):
            content = files_digest(weight_files(settings.weights))
        else:
            raise UserError(
                f"runs.{run}: {settings.backbone} has no ImageNet weights. Set `weights: none`."
            )
        origin = settings.weights.model_dump(exclude={"exclude", "ignore_missing"})
        key = f"{settings.backbone}-{value_digest([origin, content, sources.weights_code()])}"
        self._weights[key] = run
        return key

    def training_key(self, name: str) -> str:
        if name not in self._training_keys:
            run = self.config.runs[name]
            mining = run.settings.mining_run()
            self._training_keys[name] = value_digest(
                [
                    run.settings.training_key(),
                    self.dataset_key(run.settings.dataset),
                    self.weights_key(name),
                    mining and self.training_key(mining),
                    sources.training_code(run.task.name),
                    self._plugin_code,
                ]
            )
        return self._training_keys[name]

    def evaluation_key(self, name: str, dataset: str | None) -> str:
        run = self.config.runs[name]
        return value_digest(
            [
                [self.training_key(other) for other in (name, *run.settings.evaluation_runs())],
                self.dataset_key(dataset or run.settings.dataset),
                run.settings.evaluation.model_dump(exclude={"datasets"}),
                sources.evaluation_code(run.task.name),
            ]
        )

    def evaluations(self) -> list[tuple[str, str | None]]:
        """Each run on its own dataset (None), and on any others."""
        return [
            (name, dataset)
            for name, run in self.config.runs.items()
            for dataset in dict.fromkeys([None, *run.settings.evaluation.datasets])
            if dataset != run.settings.dataset
        ]

    def _job(self, kind: str, name: str, key: Any, **content: Any) -> str:
        """Snakemake reruns a job when this path changes, not when the rest of `content` does."""
        path = STATE / "jobs" / self.paths.results.name / f"{kind}-{name}-{value_digest(key)}.json"
        shared = {
            "kind": kind,
            "name": name,
            "results": self.paths.results,
            "plugins": self.config.plugins,
        }
        text = to_json(shared | content)
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            write_text(path, text)
        return str(path)

    def _run_job(self, kind: str, name: str, key: Any, **content: Any) -> str:
        run = self.config.runs[name]
        settings = run.settings.model_dump(mode="json")
        return self._job(kind, name, key, task=run.task.name, settings=settings, **content)

    def ingest_job(self, wildcards: Any) -> str:
        name = wildcards.dataset
        settings = self.config.datasets[name].model_dump(mode="json")
        return self._job(
            "ingest", name, self.dataset_key(name), settings=settings, digest=self.digests[name]
        )

    def weights_job(self, wildcards: Any) -> str:
        """Named after the weights, since the runs that share them come and go."""
        run = self.config.runs[self._weights[wildcards.key]]
        settings = run.settings.model_dump(mode="json")
        return self._job("weights", wildcards.key, None, task=run.task.name, settings=settings)

    def check_job(self, wildcards: Any) -> str:
        """Training waits for this job, so no evaluation setting may enter its key."""
        dataset = wildcards.get("dataset")
        key = [self.training_key(wildcards.run), dataset and [dataset, self.dataset_key(dataset)]]
        return self._run_job("check", wildcards.run, key, other_dataset=dataset)

    def mine_job(self, wildcards: Any) -> str:
        return self._run_job("mine", wildcards.run, self.training_key(wildcards.run))

    def train_job(self, wildcards: Any) -> str:
        name, key = wildcards.run, self.training_key(wildcards.run)
        after = [self.config.weights_run(name), self.settings(wildcards).mining_run()]
        content = {"training_key": key, "weights": self.weights_key(name)}
        return self._run_job("train", name, key, after=list(filter(None, after)), **content)

    def evaluate_job(self, wildcards: Any) -> str:
        dataset = wildcards.get("dataset")
        key = [self.evaluation_key(wildcards.run, dataset), dataset]
        return self._run_job("evaluate", wildcards.run, key, other_dataset=dataset)

    def report_job(self, _: Any = None) -> str:
        runs = self.config.runs
        content = {
            "entries": [
                {
                    "run": run,
                    "group": runs[run].group,
                    "dataset": other or runs[run].settings.dataset,
                    "other_dataset": other,
                }
                for run, other in self.evaluations()
            ],
            "settings": self.config.report.model_dump(),
        }
        keys = [self.evaluation_key(*evaluation) for evaluation in self.evaluations()]
        return self._job("report", "all", [content, keys, sources.report_code()], **content)

    def settings(self, wildcards: Any) -> Any:
        return self.config.runs[wildcards.run].settings

    def weights_run(self, wildcards: Any) -> str | None:
        """The run whose model the `weights` job converts, if it is one of this config."""
        return self.config.weights_run(self._weights[wildcards.key])


def load_plan(values: Mapping[str, Any], files: Sequence[str | Path]) -> Plan:
    """The plan of Snakemake's merged config. A user's mistake ends the call with its message."""
    start_logging()
    # Rules start jobs through this file, so that any environment with the dependencies will do.
    os.environ["PAIRSIGHT_JOB"] = str(Path(__file__).with_name("launch.py"))
    path = os.environ.get("PATH", "").split(os.pathsep)
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *path])
    try:
        try:
            config = parse_config(values)
        except UserError as error:
            raise UserError(f"{', '.join(map(os.path.relpath, files))}: {error}") from None
        return Plan(config)
    except UserError as error:
        raise SystemExit(f"Error: {error}") from None


def check_yaml(files: Sequence[str | Path]) -> None:
    """Snakemake's own reader gives no line numbers, and lets a repeated key pass."""
    try:
        for file in files:
            read_yaml(Path(os.path.relpath(file)))
    except UserError as error:
        raise SystemExit(f"Error: {error}") from None
