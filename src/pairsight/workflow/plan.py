"""The jobs of a config. Each gets a frozen file, named after all that decides its result."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from snakemake.iocontainers import Wildcards

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.settings import weight_files
from pairsight.config.loading import Config, parse_config
from pairsight.config.yamlfile import read_yaml
from pairsight.core.settings import RunSettings
from pairsight.errors import UserError
from pairsight.files import file_digest, to_json, value_digest, write_text
from pairsight.plugins import load_plugins
from pairsight.progress import start_logging
from pairsight.workflow import housekeeping, keys
from pairsight.workflow.inputs import dataset_digest, files_digest
from pairsight.workflow.job import Job
from pairsight.workflow.paths import STATE, Paths
from pairsight.workflow.resources import prepare_for_jobs
from pairsight.workflow.revisions import code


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
        return keys.dataset_key(self.digests[name], self.config.datasets[name].task)

    def weights_key(self, run: str) -> str | None:
        settings = self.config.runs[run].settings
        if not (starting := settings.starting_weights()):
            return None
        for backbone, weights in starting.items():
            if not (weights.path or weights.url or get_backbone(backbone).weights):
                raise UserError(
                    f"runs.{run}: {backbone} has no ImageNet weights. Set `weights: none`."
                )
        earlier, path = self.config.weights_run(run), settings.weights.path
        own = [weights for weights in starting.values() if not earlier or weights.path != path]
        content = files_digest([file for weights in own for file in weight_files(weights)])
        if earlier:
            content = self.training_key(earlier) + content * bool(own)
        key = keys.weights_key(settings, content)
        self._weights[key] = run
        return key

    def training_key(self, name: str) -> str:
        if name not in self._training_keys:
            run = self.config.runs[name]
            mining = run.settings.mining_run()
            self._training_keys[name] = keys.training_key(
                run.task.name,
                run.settings,
                self.dataset_key(run.settings.dataset),
                self.weights_key(name),
                mining and self.training_key(mining),
                self._plugin_code,
            )
        return self._training_keys[name]

    def evaluation_key(self, name: str, dataset: str | None) -> str:
        run = self.config.runs[name]
        return value_digest(
            [
                [self.training_key(other) for other in (name, *run.settings.evaluation_runs())],
                self.dataset_key(dataset or run.settings.dataset),
                run.settings.evaluation.keyed(exclude={"datasets"}),
                code("evaluation", run.task.name),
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

    def jobs(self) -> list[Job]:
        runs = {name: Wildcards(fromdict={"run": name}) for name in self.config.runs}
        files = [self.ingest_job(Wildcards(fromdict={"dataset": name})) for name in self.digests]
        files += [self.weights_job(Wildcards(fromdict={"key": key})) for key in list(self._weights)]
        files += [self.mine_job(run) for run in runs.values() if self.settings(run).mining_run()]
        files += map(self.train_job, runs.values())
        for run, dataset in self.evaluations():
            wildcards = Wildcards(fromdict={"run": run, "dataset": dataset})
            files += [self.check_job(wildcards), self.evaluate_job(wildcards)]
        return [Job(Path(file), Path()) for file in (*files, self.report_job())]

    def _job(self, kind: str, name: str, key: object, **content: object) -> str:
        """Snakemake reruns a job when this path changes, not when the rest of `content` does.

        That has the rule's `outputs`, a small file first, and the small files among its `inputs`.
        """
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

    def _run_job(
        self,
        kind: str,
        name: str,
        key: object,
        outputs: str,
        inputs: list[Path],
        other: str | None = None,
        **content: object,
    ) -> str:
        """A job that reads a dataset, and writes the named `outputs` into the run's folder."""
        run = self.config.runs[name]
        return self._job(
            kind,
            name,
            key,
            task=run.task.name,
            settings=run.settings.model_dump(mode="json"),
            other_dataset=other,
            training_key=self.training_key(name),
            weights_run=self.config.weights_run(name),
            outputs=[self.paths.evaluation(name, other) / file for file in outputs.split()],
            inputs=[self.paths.dataset(other or run.settings.dataset) / "manifest.json", *inputs],
            **content,
        )

    def _models(self, *runs: str | None) -> list[Path]:
        return [self.paths.run(run) / "trained.json" for run in runs if run]

    def ingest_job(self, wildcards: Wildcards) -> str:
        name, key = wildcards.dataset, self.dataset_key(wildcards.dataset)
        return self._job(
            *("ingest", name, key),
            settings=self.config.datasets[name].model_dump(mode="json"),
            digest=self.digests[name],
            dataset_key=key,
            outputs=[self.paths.dataset(name) / file for file in ("manifest.json", "shards")],
            inputs=[],
        )

    def weights_job(self, wildcards: Wildcards) -> str:
        """Named after the weights, since the runs that share them come and go."""
        run, file = (
            self.config.runs[self._weights[wildcards.key]],
            self.paths.weights(wildcards.key),
        )
        return self._job(
            *("weights", wildcards.key, None),
            task=run.task.name,
            settings=run.settings.model_dump(mode="json"),
            outputs=[file.with_suffix(".json"), file],
            inputs=self._models(self.weights_run(wildcards)),
        )

    def check_job(self, wildcards: Wildcards) -> str:
        """Training waits for this job, so no evaluation setting may enter its key."""
        dataset = wildcards.get("dataset")
        key = [self.training_key(wildcards.run), dataset and [dataset, self.dataset_key(dataset)]]
        return self._run_job("check", wildcards.run, key, "plan.json", [], dataset)

    def mine_job(self, wildcards: Wildcards) -> str:
        name, inputs = wildcards.run, self._models(self.settings(wildcards).mining_run())
        outputs = "mined.json mined.npz mined.csv"
        return self._run_job("mine", name, self.training_key(name), outputs, inputs)

    def train_job(self, wildcards: Wildcards) -> str:
        name, folder = wildcards.run, self.paths.run(wildcards.run)
        key, weights = self.training_key(name), self.weights_key(name)
        inputs = [folder / "plan.json"]
        inputs += [self.paths.weights(weights).with_suffix(".json")] if weights else []
        inputs += [folder / "mined.json"] if self.settings(wildcards).mining_run() else []
        return self._run_job(
            *("train", name, key, "trained.json model history.csv", inputs),
            weights=weights,
            plugin_code=self._plugin_code,
            runs=self._training_keys,
        )

    def evaluate_job(self, wildcards: Wildcards) -> str:
        name, dataset = wildcards.run, wildcards.get("dataset")
        key = [self.evaluation_key(name, dataset), dataset]
        inputs = self._models(name, *self.settings(wildcards).evaluation_runs())
        inputs.append(self.paths.evaluation(name, dataset) / "plan.json")
        outputs = "metrics.json scores.csv details"
        weights = self.weights_key(name)
        return self._run_job("evaluate", name, key, outputs, inputs, dataset, weights=weights)

    def report_job(self, _: Wildcards | None = None) -> str:
        runs, paths, evaluations = self.config.runs, self.paths, self.evaluations()
        entries = [
            {
                "run": run,
                "group": runs[run].group,
                "dataset": other or runs[run].settings.dataset,
                "other_dataset": other,
            }
            | ({"split_of": runs[run].split_of} if runs[run].split_of and not other else {})
            for run, other in evaluations
        ]
        key = [
            {"entries": entries, "settings": self.config.report.keyed()},
            [self.evaluation_key(*evaluation) for evaluation in evaluations],
            code("report"),
        ]
        return self._job(
            *("report", "all", key),
            entries=entries,
            settings=self.config.report.model_dump(),
            outputs=[paths.report, paths.summary / "metrics.json", paths.summary / "curves.csv"],
            inputs=[paths.evaluation(*evaluation) / "metrics.json" for evaluation in evaluations],
        )

    def settings(self, wildcards: Wildcards) -> RunSettings:
        return self.config.runs[wildcards.run].settings

    def weights_run(self, wildcards: Wildcards) -> str | None:
        """The run whose model the `weights` job converts, if it is one of this config."""
        return self.config.weights_run(self._weights[wildcards.key])


def load_plan(values: Mapping[str, Any], files: Sequence[str | Path]) -> Plan:
    """The plan of Snakemake's merged config. A user's mistake ends the call with its message."""
    start_logging()
    prepare_for_jobs()
    try:
        try:
            config = parse_config(values)
        except UserError as error:
            raise UserError(f"{', '.join(map(os.path.relpath, files))}: {error}") from None
        plan = Plan(config)
        housekeeping.prepare(plan.paths, plan.jobs())
        return plan
    except UserError as error:
        raise SystemExit(f"Error: {error}") from None


def check_yaml(files: Sequence[str | Path]) -> None:
    """Snakemake's own reader gives no line numbers, and lets a repeated key pass."""
    try:
        for file in files:
            read_yaml(Path(os.path.relpath(file)))
    except UserError as error:
        raise SystemExit(f"Error: {error}") from None
